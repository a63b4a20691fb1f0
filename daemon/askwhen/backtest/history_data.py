"""A history in memory, and what a reader needs to know of a model and a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import polars as pl

from askwhen.arrays import Floats, Ints, Readings
from askwhen.specs.sensor import SensorSpec


@dataclass(frozen=True, eq=False)
class History:
    """One model's rows, in the order of the file. Several rows may share a step."""

    entities: tuple[str, ...]
    entity: Ints  # [row], indexes `entities`
    times: Floats  # [row], Unix seconds
    time_texts: Sequence[str] | pl.Series  # [row], as in the file
    readings: Readings  # [row, sensor], from `SensorSpec.encode`; NaN where there is none
    labels: Ints  # [row], indexes the states; -1 where unknown
    answers: Ints  # [row, query], indexes the query's answers; -1 where there is none
    sensors: tuple[SensorSpec, ...]
    notes: tuple[str, ...] = ()  # what the reader assumed, for the user to check

    def __len__(self) -> int:
        return len(self.times)

    def head(self, rows: int) -> "History":
        columns = (self.entity[:rows], self.times[:rows], self.time_texts[:rows], self.readings[:rows])
        return History(self.entities, *columns, self.labels[:rows], self.answers[:rows], self.sensors, self.notes)


@dataclass(frozen=True)
class HistoryOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # our name: the file's, or "" where it has none
    labels: Mapping[str, str] = field(default_factory=dict)  # the file's value: a state, or "" for unknown
    entity: str | None = None  # keep only this entity; where the file has no such column, its name
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_format: str | None = None
    decimal: Literal[".", ","] | None = None


class QueryOutline(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def answers(self) -> tuple[str, ...]: ...
    @property
    def edges(self) -> tuple[float, ...]: ...


class ModelOutline(Protocol):
    """A model with or without its numbers."""

    @property
    def name(self) -> str: ...
    @property
    def step_s(self) -> float: ...
    @property
    def states(self) -> tuple[str, ...]: ...
    @property
    def sensors(self) -> tuple[SensorSpec, ...]: ...
    @property
    def queries(self) -> Sequence[QueryOutline]: ...
