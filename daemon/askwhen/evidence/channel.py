"""One declared sensor's part in a step's table."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from askwhen.arrays import Bools, Floats, Ints, Readings
from askwhen.evidence.base import Health


@dataclass(frozen=True)
class Timing:
    step_s: float
    every_s: float  # between readings, as a planner should expect
    persists_s: float  # how long a reading's error, or a burst of events, lasts
    stale_after_s: float
    stuck_after_s: float


class Weights(NamedTuple):
    log_likelihoods: Floats  # [entity, state]
    log_staying: Floats | None = None  # [entity, state]: a further term where the state has not changed


class Forecast(NamedTuple):
    """What a sensor may bring in one step. Each state's column sums to 1."""

    staying: Floats  # [outcome, state], where the state has not changed
    arriving: Floats  # [outcome, state], where it has just changed to this one
    observed: Bools  # [outcome]


class Channel(ABC):
    """Its first slot of memory, if it has any, is the seconds since the sensor last spoke: infinite while offline."""

    slots: tuple[str, ...] = ()
    initial_memory: tuple[float, ...] = ()

    def __init__(self, name: str, timing: Timing) -> None:
        self.name = name
        self.timing = timing

    @abstractmethod
    def weigh(self, readings: Readings, offline: Bools, elapsed: int, memory: Floats) -> Weights:
        """Weighs a step's readings [entity], and brings `memory` [entity, slot] up to date in place."""

    @abstractmethod
    def forecast(self) -> Forecast: ...

    def health(self, memory: Floats) -> Ints:
        if not self.slots:
            return np.full(len(memory), Health.OK)
        silent_s = memory[:, 0]
        stale = np.where(silent_s > self.timing.stale_after_s, Health.STALE, Health.OK)
        return np.where(silent_s == np.inf, Health.OFFLINE, stale)

    def _age(self, heard: Bools, offline: Bools, elapsed: int, memory: Floats) -> Floats:
        silent_s = memory[:, 0]
        silent_s += elapsed * self.timing.step_s
        silent_s[heard] = 0.0
        silent_s[offline] = np.inf
        return silent_s


def sometimes(likelihood: Floats, chance: float) -> Floats:
    """[outcome, state] for a reading [state, value] that comes with this chance. Outcome 0 is no reading."""
    return np.vstack([np.full(len(likelihood), 1.0 - chance), chance * likelihood.T])
