"""Weekly schedules in a site's time zone."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

MINUTES_A_WEEK = 7 * 24 * 60


@dataclass(frozen=True)
class Week:
    """A small number for each minute of the week, from Monday 00:00 local time."""

    zone: ZoneInfo
    minutes: bytes

    def at(self, time_s: float) -> int:
        local = datetime.fromtimestamp(time_s, self.zone)
        return self.minutes[(local.weekday() * 24 + local.hour) * 60 + local.minute]
