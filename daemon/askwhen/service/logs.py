"""Logs: readable on a terminal, JSON otherwise, and never a flood."""

import logging
import sys
import time
from collections import Counter
from contextlib import suppress
from typing import Any

import structlog

from askwhen.text import printable

_THROTTLE_S = 10.0


def _printable(logger: Any, method: str, event: dict[str, Any]) -> dict[str, Any]:
    return event | {"event": printable(event["event"])}


class _Stderr:
    """A log on a full disk or a closed pipe must not stop the daemon."""

    def _write(self, line: str) -> None:
        with suppress(OSError):
            print(line, file=sys.stderr, flush=True)

    debug = info = warning = error = critical = _write


def configure_logs(level: str) -> None:
    processors: list[Any] = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso")]
    if sys.stderr.isatty():
        plain = structlog.dev.plain_traceback  # the rich one shows local variables, and so secrets
        renderers: list[Any] = [
            _printable,
            structlog.dev.ConsoleRenderer(exception_formatter=plain, repr_native_str=True),
        ]
    else:
        renderers = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    structlog.configure(
        [*processors, *renderers],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *names: _Stderr(),
    )
    handler = logging.StreamHandler()
    unwrap = structlog.stdlib.ProcessorFormatter.remove_processors_meta
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processors=[unwrap, *renderers], foreign_pre_chain=processors)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


class Throttle:
    """Lets each kind of message through `burst` times in ten seconds."""

    def __init__(self) -> None:
        self._calm_at: dict[str, float] = {}
        self._counts: Counter[str] = Counter()

    def allows(self, kind: str, amount: int = 1, burst: int = 1) -> int:
        """0, or how many there have been since the last that was let through."""
        self._counts[kind] += amount
        now = time.monotonic()
        calm_at = max(now, self._calm_at.get(kind, now))
        if calm_at > now + _THROTTLE_S * (1 - 1 / burst):
            return 0
        self._calm_at[kind] = calm_at + _THROTTLE_S / burst
        return self._counts.pop(kind)
