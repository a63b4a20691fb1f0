"""What every method works from, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from askwhen.arrays import Floats, Ints, Readings
from askwhen.config.compile import Outline, compile_model, compile_outline
from askwhen.config.fields import MAX_DURATION_S, format_duration
from askwhen.config.model_settings import ModelSettings
from askwhen.evidence.learned_features import minute_of_week
from askwhen.learning.descent import reveal_chance
from askwhen.learning.dynamics import Dynamics
from askwhen.learning.scan import before_answers, restarted
from askwhen.learning.timeline import Timeline
from askwhen.specs.model import ModelSpec
from askwhen.specs.sensor import SensorSpec

Section = dict[str, Any]  # a model's part of the config, as plain data


@dataclass(frozen=True, eq=False)
class Candidate:
    method: str
    section: Section
    held_out: Readings  # [copy, step, from, to]: each step's table, from a model that saw no label of its fold
    importance: dict[str, float] = field(default_factory=dict)  # the rise in log loss without each input


@dataclass(frozen=True, eq=False)
class Study:
    outline: Outline
    section: Section
    settings: ModelSettings
    sensors: tuple[SensorSpec, ...]
    zone: ZoneInfo
    timeline: Timeline
    dynamics: Dynamics
    tested: Readings  # [copy, step, sensor]: the readings as they are, and with faults that no training has seen
    idle: dict[str, str]  # sensors that can tell nothing, and why
    progress: Callable[[str, float], None]

    @cached_property
    def minutes_of_week(self) -> Ints:
        minutes, positions = np.unique(self.timeline.times // 60, return_inverse=True)
        return np.array([minute_of_week(minute * 60, self.zone) for minute in minutes.tolist()])[positions]

    def span(self, steps: float) -> str:
        return format_duration(min(steps * self.outline.step_s, MAX_DURATION_S / 2))

    def compiled(self, section: Section) -> ModelSpec:
        settings = ModelSettings.model_validate(section)
        spec = compile_model(compile_outline(self.outline.name, settings, self.zone), settings, self.zone)
        assert spec is not None, "a candidate has all its numbers"
        return spec

    def chained(self, tables: Floats | Readings) -> Floats:
        return restarted(np.asarray(tables, dtype=float), self.timeline.first, self.dynamics.shares)

    def log_loss(self, tables: Floats | Readings) -> float:
        """The filter's mean surprise at a label, in nats, given about one answer for each change of state."""
        timeline = self.timeline
        revealed = np.random.default_rng(0).random(len(timeline)) < reveal_chance(timeline, self.dynamics)
        beliefs = before_answers(self.chained(tables), np.where(revealed[:, None], timeline.told, 1.0))
        chances = np.einsum("ts,ts->t", beliefs, timeline.told)[timeline.labelled]
        return float(-np.log(chances + 1e-3).sum() / max(len(chances), 1))


def rounded(numbers: Floats | float, digits: int = 4) -> Any:
    """Plain numbers with few significant digits, for a config that people can read."""
    return np.vectorize(lambda number: float(f"{number:.{digits}g}"), otypes=[float])(numbers).tolist()


def rounded_chances(rows: Floats) -> Any:
    """The same, with each row's largest chance set so that the row sums to 1."""
    table = np.array(rounded(np.maximum(rows, 1e-9)))
    largest = np.arange(len(table)), table.argmax(axis=1)
    table[largest] = (table[largest] + 1 - table.sum(axis=1)).round(12)
    return table.tolist()
