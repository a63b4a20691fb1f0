"""Columns of text as readings, labels and answers."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from askwhen.arrays import Floats, Ints
from askwhen.backtest.history_table import Table, fold
from askwhen.errors import InputError
from askwhen.specs.sensor import MAX_MAGNITUDE, OFFLINE, SensorSpec

MAX_WORDS = 64  # different words in a column whose values the config leaves out
_BLANKS = frozenset({"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "\\n"})
_GROUPING = "[ '\u2019]"
_EITHER_MARK = r"^\s*[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}\s*$"  # 1,234 is one number in Boston and another in Bonn
_SURE_MARKS = {
    ".": r"^[^.]*\d*\.\d+([eE][-+]?\d+)?\s*$|\d,\d{3},\d{3}",
    ",": r"^[^,]*\d*,\d+([eE][-+]?\d+)?\s*$|\d\.\d{3}\.\d{3}",
}
_NUMBERS = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}((\{other}|{_GROUPING})\d{{3}})+)(\{mark}\d*)?([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class CellReader:
    table: Table
    number_columns: Sequence[pl.Series]  # together they show which decimal mark the file uses
    decimal: str | None = None

    def readings(self, column: pl.Series, sensor: SensorSpec) -> Floats:
        if sensor.values:
            return self._each_text(column, lambda text: _encode_word(sensor, text))
        mark = self._decimal_mark
        if mark == ".":
            plain = column
        else:
            plain = column.set(column.str.contains(".", literal=True).fill_null(False), None).str.replace(",", ".")
        numbers = np.array(plain.cast(pl.Float64, strict=False).to_numpy())
        lowest = 0.0 if sensor.kind == "event" else -MAX_MAGNITUDE
        odd = ~((numbers >= lowest) & (numbers <= MAX_MAGNITUDE)) & column.is_not_null().to_numpy()
        if odd.any():
            reader = replace(self, table=self.table.where(odd))
            numbers[odd] = reader._each_text(column.filter(odd), lambda text: _encode_number(sensor, text, mark))
        return numbers

    def choices(self, column: pl.Series, names: Sequence[str], renames: Mapping[str, str], fix: str) -> Ints:
        """Each cell's index in `names`, or -1."""
        words = SensorSpec(column.name, "sample", tuple(names))
        given = SensorSpec(column.name, "sample", tuple(renames))

        def encode(text: str) -> float:
            try:
                if renames and (found := _encode_word(given, text)) >= 0:
                    text = renames[given.values[int(found)]]
            except InputError:
                pass  # not one of the renamed values
            try:
                return _encode_word(words, text)
            except InputError as error:
                raise InputError(f"{error}{fix}") from None

        codes = self._each_text(column, encode)
        return np.where(codes >= 0, codes, -1).astype(np.int64)

    def _each_text(self, column: pl.Series, encode: Callable[[str], float]) -> Floats:
        codes = {}
        for text in column.drop_nulls().unique(maintain_order=True):
            try:
                codes[text] = encode(text)
            except InputError as error:
                raise self.table.error((column == text).arg_true()[0], str(error)) from None
        if not codes:
            return np.full(len(column), np.nan)
        return column.replace_strict(codes, default=None, return_dtype=pl.Float64).to_numpy()

    @cached_property
    def _decimal_mark(self) -> str:
        if self.decimal:
            return self.decimal
        columns = self.number_columns
        if self.table.separator != ";" and not any(column.str.contains(",", literal=True).any() for column in columns):
            return "."
        votes = dict.fromkeys(_SURE_MARKS, 0)
        doubtful = [column.str.contains(_EITHER_MARK) for column in columns]
        for column, doubts in zip(columns, doubtful, strict=True):
            for mark, pattern in _SURE_MARKS.items():
                votes[mark] += int(column.filter(~doubts).head(10_000).str.contains(pattern).sum())
        if not any(votes.values()):
            for column, doubts in zip(columns, doubtful, strict=True):
                for index in doubts.arg_true()[:1]:
                    problem = f"{column.name} is {column[index]!r}, which is ambiguous: its mark may be decimal or "
                    raise self.table.error(index, problem + "count thousands; add --decimal point or --decimal comma")
        return max(votes, key=lambda mark: votes[mark])


def with_values(sensor: SensorSpec, column: pl.Series, table: Table) -> SensorSpec:
    """The sensor with the column's words as its values, if it holds words. A stray word among numbers is an error."""
    if sensor.values or sensor.kind == "event":
        return sensor
    texts = column.drop_nulls()
    others = texts.filter(texts.cast(pl.Float64, strict=False).is_null()).str.strip_chars()
    words = others.filter(others.str.contains(r"^\p{L}") & ~others.str.to_lowercase().is_in([*sensor.codes, *_BLANKS]))
    if len(words) <= len(texts) - len(others) + others.str.contains(r"^\W?\d").sum():
        return sensor
    spellings: dict[str, str] = {}
    for text in texts.str.strip_chars().unique(maintain_order=True).head(MAX_WORDS * 10):
        if sensor.codes.get(text.lower()) != OFFLINE and text.lower() not in _BLANKS:
            spellings.setdefault(text.lower(), text)
    if len(spellings) > MAX_WORDS:
        raise InputError(f"{table.path}: {column.name} holds over {MAX_WORDS} different words; group them into fewer")
    return replace(sensor, values=tuple(spellings[word] for word in sorted(spellings)))


def _encode_word(sensor: SensorSpec, text: str) -> float:
    word = text.strip().lower()
    if word and (text in sensor.codes or word in sensor.codes):
        return sensor.encode(text)
    if word in _BLANKS:
        return math.nan
    if whole := re.fullmatch(r"(-?\d+)[.,]0{1,2}", word):
        return sensor.encode(whole[1])
    alike = [value for value in sensor.values if value.isidentifier() and fold(value) == fold(word)]
    return sensor.encode(alike[0] if len(alike) == 1 else text)


def _encode_number(sensor: SensorSpec, text: str, mark: str) -> float:
    word = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    if word.lower() in _BLANKS:
        return math.nan
    if _NUMBERS[mark].fullmatch(word):
        return sensor.encode(re.sub(rf"[^-+\deE{mark}]", "", word).replace(",", "."))
    if re.fullmatch(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?", word):
        raise InputError(f"{sensor.name} is {text!r:.60}, but the file's decimal mark is {mark!r}; use one throughout")
    return sensor.encode(text)
