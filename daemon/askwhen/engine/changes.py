"""What a fleet has done since the last commit, in a form that can be done again without deciding anything."""

from dataclasses import dataclass, field
from typing import NamedTuple

from askwhen.arrays import Ints
from askwhen.engine.cells import Cells


class Births(NamedTuple):
    step: int
    rows: Ints
    names: list[str]


class Write(NamedTuple):
    until: int  # the step that the written rows were brought to
    cells: Cells


@dataclass(slots=True)
class Changes:
    births: list[Births] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    marked: list[Ints] = field(default_factory=list)  # rows whose marks changed
    deaths: list[Ints] = field(default_factory=list)
    rewritten: list[Ints] = field(default_factory=list)  # rows changed in some other way: store them whole

    def __bool__(self) -> bool:
        return bool(self.births or self.writes or self.marked or self.deaths or self.rewritten)
