"""What can go wrong with the state, and what to tell its owner."""

from pathlib import Path

from askwhen.errors import InputError


class CommitFailed(Exception):
    """Nothing of the transaction is on disk. It may be tried again."""


class Damaged(Exception):
    """Stored bytes are not what was written."""


def damage_report(folder: Path, problem: object) -> InputError:
    return InputError(
        f"{folder}: the state is damaged ({problem!s:.300}). Nothing has been reset. Move this folder aside; then put "
        "a copy made by `askwhen backup` in its place, or start without one to begin with no state"
    )
