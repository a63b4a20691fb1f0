"""Times on the wire."""

from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from askwhen.errors import Rejected

_LATEST_S = 253402214400.0  # the end of year 9999
_SECONDS_BELOW = 1e11  # year 5138 in seconds, 1973 in milliseconds


def parse_time(raw: object, zone: tzinfo, near: float | None = None) -> float:
    """Unix seconds from RFC 3339, epoch seconds or epoch milliseconds.

    A time with no zone is in `zone`. In the hour that comes twice it is the one closer to `near`.
    """
    try:
        if isinstance(raw, str) and not raw.replace(".", "", 1).isdecimal():
            moment = datetime.fromisoformat(raw.upper())
            if moment.tzinfo is not None:
                return moment.timestamp()
            both = [moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1)]
            return both[0] if near is None else min(both, key=lambda time: abs(time - near))
        if isinstance(raw, int | float | str) and not isinstance(raw, bool):
            seconds = float(raw) if float(raw) < _SECONDS_BELOW else float(raw) / 1000
            if 0 <= seconds < _LATEST_S:
                return seconds
    except (ValueError, OverflowError):
        pass
    raise Rejected("bad_time", f"{raw!r:.60} is not an RFC 3339 time, or epoch seconds or milliseconds")


@lru_cache(256)  # a batch's messages share a few times
def format_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(round(min(seconds, _LATEST_S), 3), UTC)
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")[:-6] + "Z"
