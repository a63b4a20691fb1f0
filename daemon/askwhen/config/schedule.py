"""Times of the week, written as "mon-fri 08:00-18:00"."""

import re
from collections.abc import Sequence
from typing import Annotated
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import AfterValidator, BeforeValidator

from askwhen.arrays import Bools
from askwhen.config.fields import as_list
from askwhen.config.problems import Problem
from askwhen.specs.week import MINUTES_A_WEEK, Week

_MINUTES_A_DAY = 24 * 60
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_GROUPS = {"weekdays": "mon-fri", "weekends": "sat-sun", "weekend": "sat-sun", "daily": "mon-sun"}
_HOURS = re.compile(r"(\d\d?):([0-5]\d)-(\d\d?):([0-5]\d)$")
_EXAMPLE = 'write days, hours or both, such as "sat,sun", "22:00-07:00" or "mon-fri 08:00-18:00"'


def minutes_of(periods: Sequence[str]) -> Bools:
    """For each minute of the week, whether a period covers it. Hours past midnight belong to the day they start on."""
    covered = np.zeros(MINUTES_A_WEEK, dtype=bool)
    for period in periods:
        text = re.sub(" ?[-\u2013] ?", "-", " ".join(period.lower().split()))
        start, end = 0, _MINUTES_A_DAY
        if hours := _HOURS.search(text):
            start, end = int(hours[1]) * 60 + int(hours[2]), int(hours[3]) * 60 + int(hours[4])
            text = text[: hours.start()] or "daily"
        if start == end or start >= _MINUTES_A_DAY or end > _MINUTES_A_DAY or not text:
            raise Problem(f"{period!r:.60} is not a time of the week; {_EXAMPLE}")
        minutes = np.arange(start, end if end > start else end + _MINUTES_A_DAY)
        for day in _days(text):
            covered[(day * _MINUTES_A_DAY + minutes) % MINUTES_A_WEEK] = True
    return covered


def _days(text: str) -> list[int]:
    days: list[int] = []
    for run in text.replace(",", " ").split():
        first, _, last = _DAY_GROUPS.get(run, run).partition("-")
        start, end = _day(first), _day(last or first)
        days += [(start + offset) % 7 for offset in range((end - start) % 7 + 1)]
    return days


def _day(word: str) -> int:
    for index, day in enumerate(_DAYS):
        if len(word) >= 3 and day.startswith(word):
            return index
    raise Problem(f"{word!r:.40} is neither a day nor hours; {_EXAMPLE}")


def quiet_week(periods: Sequence[str], zone: ZoneInfo) -> Week | None:
    return Week(zone, minutes_of(periods).tobytes()) if periods else None


def _readable(periods: tuple[str, ...]) -> tuple[str, ...]:
    minutes_of(periods)
    return periods


Periods = Annotated[tuple[str, ...], BeforeValidator(as_list), AfterValidator(_readable)]
