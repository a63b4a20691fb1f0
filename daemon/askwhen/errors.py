"""Errors that are the input's fault. Anything else that is raised is a bug."""


class InputError(ValueError):
    """A user's mistake. The message names the file, the line or key, and the fix."""


class Rejected(InputError):
    """A bad message. `reason` comes from a small fixed set, because it becomes a metric label."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
