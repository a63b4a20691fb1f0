"""A model, and the site that holds them all."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from askwhen.arrays import Floats, Ints
from askwhen.evidence.base import Evidence
from askwhen.specs.query import QuerySpec, ResponderSpec
from askwhen.specs.sensor import SensorSpec
from askwhen.specs.week import Week


def steps_at(times_s: Floats, step_s: float) -> Ints:
    """`ModelSpec.step_at` for many times, and for a model that has no numbers yet."""
    return ((times_s * 1000 + 0.01) // round(step_s * 1000)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Regime:
    """The numbers in force during one part of the week."""

    transitions: Floats  # [from, to], with no sensors
    action_costs: Floats  # [action, state], for one step


@dataclass(frozen=True, eq=False)
class ModelSpec:
    name: str
    step_s: float
    window_steps: int
    states: tuple[str, ...]
    initial: Floats  # [state]
    sensors: tuple[SensorSpec, ...]
    actions: tuple[str, ...]
    queries: tuple[QuerySpec, ...]
    regimes: tuple[Regime, ...]
    evidence: Evidence
    confusion: Floats  # [state, state]
    source: str  # JSON from which `askwhen.config.compile.model_from_source` builds this spec again
    schedule: Week | None = None  # indexes `regimes`
    audit_every_steps: int | None = None  # ask an entity that has gone this long unasked, to test the model
    price_factor: float = 1.0  # plan as if queries cost this many times what they do
    accepts_labels: bool = False  # take a volunteered state, with no query

    def step_at(self, time_s: float) -> int:
        """Steps since the Unix epoch. Counted in milliseconds, since a step such as 0.1 s has no exact float."""
        return int((time_s * 1000 + 0.01) // round(self.step_s * 1000))

    def steps_at(self, times_s: Floats) -> Ints:
        return steps_at(times_s, self.step_s)

    def regime_at(self, time_s: float) -> int:
        return self.schedule.at(time_s) if self.schedule else 0


@dataclass(frozen=True, eq=False)
class SiteSpec:
    models: Mapping[str, ModelSpec]
    responders: Mapping[str, ResponderSpec] = field(default_factory=dict)
    overall: ResponderSpec = field(default_factory=lambda: ResponderSpec("overall"))  # limits on all queries together
    max_entities: int = 2_000_000  # per model
    evict_after_s: float = 30 * 86400.0
