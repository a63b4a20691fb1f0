"""A column of times, however it is spelled, as Unix seconds."""

import re
from datetime import date
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from askwhen.arrays import Bools, Floats, Ints
from askwhen.backtest.history_table import Table

_EPOCH = date(1970, 1, 1)
_SPREADSHEET_EPOCH_DAYS = 25569  # 1970-01-01 in a spreadsheet's count of days
_LAST_TIME_S = 7e9  # in the year 2191
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s*")
_PARTS = (
    r"^(?<day>.*?)(?:(?:t|,?\s+(?:at\s+)?)(?<hour>\d{1,2})[:.](?<minute>\d\d)(?:[:.](?<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<utc>z|utc|gmt)?\s*(?:(?<sign>[+-])(?<ahead_h>\d\d?):?(?<ahead_m>\d\d)?)?)?$"
)
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)[t ]?(\d\d)(\d\d)(\d\d)(\D.*)?$"
_FIX = "write it as 2026-01-05T10:00:00Z, give its layout with --time-format, or delete a row of units or totals"


def read_times(
    table: Table, texts: pl.Series, entity: Ints, zone: ZoneInfo, date_order: str | None, layout: str | None
) -> Floats:
    """Times with no zone are in `zone`. `entity` tells whose rows follow each other when the clocks go back."""
    if layout:
        times = _strictly(texts.str.strip_chars(), layout)
        local = np.full(len(texts), not re.search(r"%[:#]*z|%s", layout))
    else:
        times = _strictly(texts, "%Y-%m-%dT%H:%M:%S%.f%#z")
        local = np.zeros(len(texts), dtype=bool)
        rest = ~(times >= 0)
        if rest.any():
            times[rest], local[rest] = _loosely(table.where(rest), texts.filter(rest), date_order)
    for index in np.flatnonzero(~((times >= 0) & (times < _LAST_TIME_S)))[:1]:
        text = texts[int(index)]
        problem = f"{text!r:.60} is not a time since 1970" if text else "the time is empty"
        raise table.error(index, f"{problem}; {f'it must fit {layout}' if layout else _FIX}")
    if local.any():
        times[local] = _from_local(table.where(local), times[local], entity[local], zone)
    return times


def _seconds(times: pl.Series) -> Floats:
    return np.array(times.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)


def _strictly(texts: pl.Series, layout: str) -> Floats:
    try:
        shared = (
            texts.to_frame().select(pl.all().approx_n_unique()).item() < len(texts) / 4
        )  # as where many entities have a row in each step
        return _seconds(texts.str.to_datetime(layout, time_unit="us", strict=False, cache=shared))
    except pl.exceptions.PolarsError:
        return np.full(len(texts), np.nan)


def _loosely(table: Table, texts: pl.Series, date_order: str | None) -> tuple[Floats, Bools]:
    """The times, and which of them are still to be moved from local time."""
    texts = texts.str.strip_chars().str.to_lowercase().str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7")
    for index in texts.str.contains(r"^\d[.,]\d{1,6}e\+?\d+$").arg_true()[:1]:
        raise table.error(index, f"the time {texts[index]!r} has been rounded; export it with all its digits")
    is_number = texts.str.contains(r"^\d+([.,]\d+)?(e\+?\d+)?$") & ~texts.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d$")
    if is_number.fill_null(True).all():
        numbers = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
        if ((numbers > 30_000) & (numbers < 70_000)).all():
            return np.round((numbers - _SPREADSHEET_EPOCH_DAYS) * 86400), np.ones(len(texts), dtype=bool)
        per_second = np.select([numbers > 1e17, numbers > 1e14, numbers > 1e11], [1e9, 1e6, 1e3], 1.0)
        return numbers / per_second, np.zeros(len(texts), dtype=bool)

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_null(0)

    parts = texts.str.extract_groups(_PARTS).struct.unnest()
    days = _days(table, parts["day"], date_order)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + (half == "p") * 12)
    ahead_s = (number("ahead_h") * 3600 + number("ahead_m") * 60) * (1 - 2 * pl.col("sign").eq_missing("-"))
    clock_s = hour * 3600 + number("minute") * 60 + number("second")
    possible = (clock_s <= 86400) & (number("minute") < 60) & (number("second") < 61) & (ahead_s.abs() < 86400)
    day_s = pl.col("day").replace_strict(days, default=None, return_dtype=pl.Float64) * 86400
    times, local = parts.select(
        time=pl.when(possible).then(day_s + clock_s - ahead_s), local=pl.col("utc").is_null() & pl.col("sign").is_null()
    )
    return times.to_numpy(), local.to_numpy()


def _days(table: Table, texts: pl.Series, date_order: str | None) -> dict[str, float | None]:
    """Days since 1970 for each text. One order of day and month has to fit the whole file."""
    distinct = texts.drop_nulls().unique(maintain_order=True).head(100_000).to_list()
    orders = [date_order] if date_order else ["dmy", "mdy"]
    readings = [{text: _day(text, order) for text in distinct} for order in orders]
    readings.sort(key=lambda days: list(days.values()).count(None))
    best, other = readings[0], readings[-1]
    if best != other and None not in other.values():
        text = next(text for text in distinct if best[text] != other[text])
        problem = f"the date {text!r} is ambiguous: the day or the month may come first; add --date-order dmy or mdy"
        raise table.error((texts == text).arg_true()[0], problem)
    return best


def _day(text: str, order: str) -> float | None:
    if re.fullmatch(r"[3-6]\d{4}", text):
        return int(text) - _SPREADSHEET_EPOCH_DAYS
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", _WEEKDAY.sub("", text))
    fields = re.findall(r"[^\W\d]+|\d+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|[年月日]", " ", text))
    if len(fields) != 3:
        return None
    if len(fields[0]) == 4 and fields[0].isdecimal():
        order = "ymd"
    elif not fields[0].isdecimal():
        order = "mdy"
    elif not fields[1].isdecimal() and order == "mdy":
        order = "dmy"
    year, month, day = (fields[order.index(letter)] for letter in "ymd")
    named = [number for number, name in enumerate(_MONTHS, 1) if len(month) >= 3 and name.startswith(month)]
    try:
        century = 0 if len(year) != 2 else 2000 if int(year) < 70 else 1900
        return (date(century + int(year), named[0] if named else int(month), int(day)) - _EPOCH).days
    except (ValueError, OverflowError):
        return None


def _from_local(table: Table, local_s: Floats, entity: Ints, zone: ZoneInfo) -> Floats:
    clock = pl.Series(np.round(local_s * 1e6).astype(np.int64)).cast(pl.Datetime("us"))
    first = _seconds(clock.dt.replace_time_zone(zone.key, ambiguous="earliest", non_existent="null"))
    second = _seconds(clock.dt.replace_time_zone(zone.key, ambiguous="latest", non_existent="null"))
    for index in np.flatnonzero(np.isnan(first))[:1]:
        problem = f"the clocks in {zone.key} skipped {clock[int(index)]}; give the file's zone with --timezone"
        raise table.error(index, problem)
    # An hour comes twice when the clocks go back. The second starts where an entity's times turn round.
    repeats: dict[tuple[int, float], list[int]] = {}
    for index in np.flatnonzero(first != second).tolist():
        repeats.setdefault((entity[index], first[index] // (86400 * 7)), []).append(index)
    newest_first = np.sign(np.diff(local_s)).sum() < 0
    for indices in repeats.values():
        rows = np.array(indices[::-1] if newest_first else indices)
        moves = np.diff(first[rows])
        if len(moves) and (moves.min() < 0 or not moves.any()):
            after = rows[moves.argmin() + 1 :]
            first[after] = second[after]
    return first
