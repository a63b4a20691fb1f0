"""Rows and tables of numbers, written in order or by name."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from askwhen.arrays import Floats
from askwhen.config.fields import MAX_NUMBER, as_word
from askwhen.config.problems import Problem, index_of, under

SUM_TOLERANCE = 5e-4  # lets rounded figures through, but not a missing 0.001


class Axis(NamedTuple):
    noun: str
    names: Sequence[str]

    def find(self, name: object, *keys: str | int) -> int:
        return index_of(str(as_word(name)), self.names, self.noun, *keys)

    def entries(self, written: Any, what: str) -> list[tuple[str | int, int, Any]]:
        """The key, the position and the value of each entry of a list or a mapping."""
        if isinstance(written, dict):
            return [(name, self.find(name, name), value) for name, value in written.items()]
        if isinstance(written, list | tuple) and len(written) == len(self.names):
            return [(index, index, value) for index, value in enumerate(written)]
        found = f", but has {len(written)}" if isinstance(written, list | tuple) else ""
        names = ", ".join(self.names)
        raise Problem(f"needs {len(self.names)} {what}, one for each {self.noun} ({names:.200}){found}")


def number(written: Any) -> float:
    try:
        value = math.nan if isinstance(written, bool) else float(written)
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not abs(value) <= MAX_NUMBER:
        raise Problem(f"{written!r:.40} is not usable here; write a number, up to {MAX_NUMBER:g}")
    return value


def amount(written: Any) -> float:
    if (value := number(written)) < 0:
        raise Problem(f"{value:g} is negative; write 0 or more")
    return value


def row(written: Any, axis: Axis, default: float | None = 0.0, read: Callable[[Any], float] = amount) -> Floats:
    """A number for each name. With no default, none may be left out."""
    values = np.full(len(axis.names), math.nan if default is None else default)
    for key, index, value in axis.entries(written, "numbers"):
        with under(key):
            values[index] = read(value)
    if default is None and np.isnan(values).any():
        raise Problem(f"add a number for {axis.noun} {axis.names[np.isnan(values).argmax()]}")
    return values


def chances(written: Any, axis: Axis, rest: int | None = None) -> Floats:
    """Probabilities that sum to 1. A bare name is certain.

    By name, what is left goes to `rest` if that is not named, or else evenly to all that are not.
    """
    if isinstance(written, str | int):
        written = {as_word(written): 1.0}
    values = row(written, axis, default=math.nan)
    unnamed = np.isnan(values)
    values[unnamed] = 0.0
    takers = [rest] if rest is not None and unnamed[rest] else np.flatnonzero(unnamed).tolist()
    if takers:
        values[takers] = max(1.0 - values.sum(), 0.0) / len(takers)
    if abs(values.sum() - 1.0) > SUM_TOLERANCE:
        raise Problem(f"these probabilities sum to {values.sum():.6g}; make them sum to 1")
    return values / float(values.sum())


def table(written: Any, axis: Axis, read: Callable[[Any, int], Floats], default: Floats | None = None) -> Floats:
    """A row for each name, from `read(written row, position)`. Rows left out come from `default`."""
    rows = {} if default is None else dict(enumerate(default))
    for key, index, value in axis.entries(written, "rows"):
        with under(key):
            rows[index] = read(value, index)
    for index, name in enumerate(axis.names):
        if index not in rows:
            raise Problem(f"add a row for {axis.noun} {name}")
    return np.array([rows[index] for index in range(len(axis.names))])


def likelihood_table(written: Any, states: Axis, outcomes: Axis) -> Floats:
    return table(written, states, lambda value, _: chances(value, outcomes))


def names_in(likelihood: Any) -> tuple[str, ...]:
    """The outcomes that a likelihood written by name mentions, in order."""
    names: list[object] = []
    for value in likelihood.values() if isinstance(likelihood, dict) else ():
        names += value if isinstance(value, dict) else [value] if isinstance(value, str | int) else []
    return tuple(dict.fromkeys(str(as_word(name)) for name in names))


def band_names(edges: Sequence[float]) -> tuple[str, ...]:
    bounds = [f"{edge:.12g}" for edge in edges]
    inner = (f"{bounds[index]} to {bounds[index + 1]}" for index in range(len(bounds) - 1))
    return (f"under {bounds[0]}", *inner, f"{bounds[-1]} or more")
