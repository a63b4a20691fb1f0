"""Evidence from a fitted model: the sensors and the time of day set the odds of each change of state."""

from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from askwhen.arrays import Floats, Ints
from askwhen.evidence.base import Evidence, Outcomes, Step, Table
from askwhen.evidence.learned_features import Features, clock_features, minute_of_week

ROLES = ("enter", "leave", "support")
MAX_SCORE = 12.0


@dataclass(frozen=True, eq=False)
class Weights:
    """A score for each role and state is a weighted sum of the features."""

    sensors: Floats  # [feature, role and state]
    clock: Floats  # [clock feature, role and state]


def odds_of_moving(transitions: Floats) -> Floats:
    """[from, to]: each move's chance over that of staying, and 0 for staying."""
    odds: Floats = np.maximum(transitions, 1e-12) / np.maximum(transitions.diagonal(), 1e-3)[:, None]
    np.fill_diagonal(odds, 0.0)
    return odds


def scored_tables(scores: Floats, odds: Floats) -> Floats:
    """Step tables [entity, from, to] from scores [role and state, entity].

    A move's odds are multiplied by exp(leave[from] + enter[to]). `support` then weighs each state as a likelihood
    would, which lets a reading speak about earlier steps too.
    """
    states = len(odds)
    factors = np.exp(np.minimum(np.maximum(scores, -MAX_SCORE), MAX_SCORE))
    enter, leave, support = factors.reshape(len(ROLES), states, -1)
    staying = 1.0 / (1.0 + leave * (odds @ enter))
    tables: Floats = (leave * staying)[:, None] * (enter * support) * odds[:, :, None]
    np.einsum("iie->ie", tables)[:] = staying * support
    return tables.transpose(2, 0, 1)


def sensorless_outcomes(transitions: Floats, observed_share: float) -> Outcomes:
    """Real errors persist, so a plan that counts on the next readings to settle a doubt asks too little."""
    shares = np.array([observed_share, 1.0 - observed_share])
    return Outcomes(shares[shares > 0, None, None] * transitions, np.array([True, False])[shares > 0])


class LearnedEvidence(Evidence):
    def __init__(
        self,
        transitions: Sequence[Floats],
        features: Features,
        weights: Weights,
        zone: ZoneInfo,
        sensor_count: int,
        observed_share: float,
    ) -> None:
        self._transitions = transitions  # by regime
        self._odds = [odds_of_moving(table) for table in transitions]
        self._features = features
        self._weights = np.ascontiguousarray(weights.sensors.T)
        self._by_minute = (clock_features() @ weights.clock)[:, :, None]
        self._zone = zone
        self._sensor_count = sensor_count
        self._observed_share = observed_share
        self.memory_names = tuple(features.memory_names)
        self.initial_memory = features.initial_memory

    def table(self, step: Step, memory: Floats) -> Table:
        features, memory = self._features.step(step, memory)
        scores = self._weights @ features + self._by_minute[minute_of_week(step.time_s, self._zone)]
        tables = scored_tables(scores, self._odds[step.regime])
        return Table(tables, np.zeros(tables.shape[:2]), memory)

    def outcomes(self, regime: int) -> Outcomes:
        return sensorless_outcomes(self._transitions[regime], self._observed_share)

    def health(self, memory: Floats) -> Ints | None:
        return self._features.health(memory, self._sensor_count)
