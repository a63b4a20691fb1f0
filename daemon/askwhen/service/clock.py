"""The system clock, watched for jumps."""

import time

_JUMP_S = 2.0


def _uptime() -> float:
    """Where the system offers it this runs during a suspend, which is real time passing and no jump."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Clock:
    def __init__(self) -> None:
        self._offset = time.time() - _uptime()

    def now(self) -> float:
        """Follows a jump only once `take_jump` has reported it."""
        return _uptime() + self._offset

    def take_jump(self) -> float:
        """How far the clock has been set since the last call, or 0."""
        moved = time.time() - self.now()
        self._offset += moved
        return moved if abs(moved) > _JUMP_S else 0.0
