"""The sensors of a fitted model, and what is known of each at a step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from askwhen.arrays import Bools, Floats, Ints
from askwhen.evidence.base import Health, Step, split_pulses

NEVER = 1e12  # the age, in steps, of what has not happened yet
NO_LIMIT = NEVER / 2
FADING_INTERVALS = 4  # a sample stands for this many of the usual gaps between readings


@dataclass(frozen=True)
class Input:
    name: str
    column: int  # in a step's readings
    kind: Literal["sample", "level", "event"]
    values: tuple[str, ...] = ()
    fades_steps: float = NO_LIMIT  # how long a sample stands
    stale_steps: float = NO_LIMIT
    stuck_steps: float = NO_LIMIT  # of a level; for a sample, this many equal readings
    centre: float = 0.0
    spread: float = 1.0
    jitter: float = 1.0  # a usual change from one reading to the next, in spreads
    usual_means: tuple[float, float] = (-np.inf, np.inf)  # the range of its long mean, in spreads

    @property
    def is_number(self) -> bool:
        return self.kind != "event" and not self.values


class Sensed(NamedTuple):
    """Each is [input, entity]."""

    held: Floats  # the latest reading
    changed: Bools  # a new value came, or an event
    arrived: Bools  # there is a reading for this step; a level always has one
    working: Bools
    fresh: Floats  # from 1 for a reading of this step to 0 for none


class Inputs:
    """Holds readings and tells when a sensor has failed. Memory is [slot, entity].

    An event's 0 and a level's repeat change nothing here, so a history and live traffic give the same result.
    """

    def __init__(self, inputs: Sequence[Input]) -> None:
        slots = ("held", "age", "unchanged", "offline")
        self.memory_names = [f"{sensor.name}.{slot}" for slot in slots for sensor in inputs]
        self.columns = np.array([sensor.column for sensor in inputs], dtype=np.intp)
        self.is_event = np.array([sensor.kind == "event" for sensor in inputs], dtype=bool)[:, None]
        self._is_level = np.array([sensor.kind == "level" for sensor in inputs], dtype=bool)[:, None]
        self._is_switch = self._is_level & np.array([len(sensor.values) == 2 for sensor in inputs], dtype=bool)[:, None]
        self._has_switches = bool(self._is_switch.any())
        self._least_reading = np.where(self.is_event, 0.0, -np.inf)
        self._fading = per_input([-1 / sensor.fades_steps for sensor in inputs])
        self._stale_steps = per_input([sensor.stale_steps for sensor in inputs])
        self._stuck_steps = per_input([sensor.stuck_steps for sensor in inputs])
        held = [sensor.centre if not sensor.values else -1.0 for sensor in inputs]
        self.initial_memory = np.concatenate([held, NEVER * ~self.is_event[:, 0], np.zeros(2 * len(inputs))])

    def sense(self, step: Step, memory: Floats) -> Sensed:
        """Brings `memory` up to date in place."""
        held, age, unchanged, offline = memory.reshape(4, len(self.columns), memory.shape[1])
        readings = step.readings.T.take(self.columns, axis=0)
        heard, left_at = readings > self._least_reading, None
        if self._has_switches:
            readings, left_at = split_pulses(readings, self._is_switch)
        changed = heard & ((readings != held) | self.is_event)
        np.copyto(held, readings, where=heard)
        age += step.elapsed
        age[heard] = 0.0
        present = heard | self._is_level
        unchanged += present if step.elapsed == 1 else present * step.elapsed
        unchanged[changed] = 0.0
        is_offline = step.offline.T.take(self.columns, axis=0) | ((offline > 0) & np.isnan(readings))
        offline[:] = is_offline
        working = ((age <= self._stale_steps) & (unchanged <= self._stuck_steps)) > is_offline
        shown = held
        if left_at is not None:
            shown = held.copy()
            np.copyto(held, left_at, where=heard)
        return Sensed(shown, changed, present & working, working, decayed(age, self._fading) * working)

    def health(self, memory: Floats) -> Ints:
        """[input, entity]."""
        _, age, unchanged, offline = memory.reshape(4, len(self.columns), memory.shape[1])
        faults = [offline > 0, age % NEVER > self._stale_steps, unchanged > self._stuck_steps]
        return np.select(faults, [Health.OFFLINE, Health.STALE, Health.STUCK], Health.OK)


def per_input(numbers: Sequence[float]) -> Floats:
    return np.array(numbers, dtype=float)[:, None]


def decayed(ages: Floats, rates: Floats) -> Floats:
    """exp(ages * rates), held above the range where the processor slows down."""
    return np.exp(np.maximum(ages * rates, -30.0))
