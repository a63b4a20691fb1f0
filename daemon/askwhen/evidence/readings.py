"""Samples and levels: taken literally, tempered, or held until they are drawn again."""

import math
from typing import Literal

import numpy as np

from askwhen.arrays import Bools, Floats, Ints, Readings
from askwhen.evidence.base import Health, split_pulses
from askwhen.evidence.channel import Channel, Forecast, Timing, Weights, sometimes
from askwhen.evidence.emissions import Emission

_VALUE, _UNWEIGHED, _UNCHANGED = 1, 2, 3  # slots of memory
_NO_VALUE = -1e30  # beyond any reading; memory holds no NaN, so that it can be compared


class IndependentChannel(Channel):
    """The exact form: every sample is a fresh draw."""

    def __init__(self, name: str, emission: Emission, timing: Timing) -> None:
        super().__init__(name, timing)
        self.emission = emission
        self.arrival_chance = min(timing.step_s / timing.every_s, 1.0)

    def weigh(self, readings: Readings, offline: Bools, elapsed: int, memory: Floats) -> Weights:
        return Weights(self.emission.log_likelihoods(readings))

    def forecast(self) -> Forecast:
        chances = sometimes(self.emission.likelihood, self.arrival_chance)
        return Forecast(chances, chances, np.arange(len(chances)) > 0)


class TemperedChannel(IndependentChannel):
    """A reading counts by the time since the one before: `persists` of them together count as one."""

    def __init__(
        self,
        name: str,
        emission: Emission,
        timing: Timing,
        kind: Literal["sample", "level", "event"],
        rest: float | None,
    ) -> None:
        super().__init__(name, emission, timing)
        self.kind = kind
        self.rest = rest  # the value that a level may hold in silence; None for a number
        # A sample is stuck when it repeats itself. A level may do so, and is stuck when it falls silent away from rest.
        self._can_freeze = kind == "sample" and timing.stuck_after_s < math.inf
        self._can_stick = kind == "level" and rest is not None
        self.slots = ("silent_s", "value", "unweighed_s", "unchanged_s")[: 3 + self._can_freeze]
        self.initial_memory = (0.0, _NO_VALUE, math.inf, 0.0)[: len(self.slots)]

    def weigh(self, readings: Readings, offline: Bools, elapsed: int, memory: Floats) -> Weights:
        values, _, gaps_s = self._follow(readings, offline, elapsed, memory)
        logs = self.emission.log_likelihoods(values)
        if self.timing.persists_s:
            logs *= np.minimum(gaps_s / self.timing.persists_s, 1.0)[:, None]
        return Weights(logs)

    def _follow(self, readings: Readings, offline: Bools, elapsed: int, memory: Floats) -> tuple[Floats, Bools, Floats]:
        """The values that count in this step (NaN for none), which are repeats, and the seconds since the last did."""
        heard, left_at = np.isfinite(readings), readings
        if self._can_stick:
            readings, left_at = split_pulses(readings, True)
        held, unweighed_s = memory[:, _VALUE], memory[:, _UNWEIGHED]
        repeated = ~heard | (readings == held)
        np.copyto(held, readings, where=heard)
        self._age(heard, offline, elapsed, memory)
        passed_s = elapsed * self.timing.step_s
        if self._can_freeze:
            memory[:, _UNCHANGED] = np.where(repeated, memory[:, _UNCHANGED] + passed_s, 0.0)
            heard &= ~self._stuck(memory)
        counts = heard if self.kind == "sample" else self._alive(memory)
        if self.kind == "level":
            counts &= held != _NO_VALUE
        gaps_s = unweighed_s + self.timing.step_s
        unweighed_s += passed_s
        unweighed_s[counts] = 0.0
        values = np.where(heard, held, 0.0) if self.kind == "event" else held
        values = np.where(counts, values, np.nan)
        np.copyto(held, left_at, where=heard)
        return values, repeated, gaps_s

    def _alive(self, memory: Floats) -> Bools:
        alive = (memory[:, 0] <= self.timing.stale_after_s) & (memory[:, 0] < np.inf)
        return alive & ~self._stuck(memory) if self._can_stick else alive

    def _stuck(self, memory: Floats) -> Bools:
        held = memory[:, _VALUE]
        stuck: Bools = (held != _NO_VALUE) & (
            memory[:, _UNCHANGED if self._can_freeze else 0] > self.timing.stuck_after_s
        )
        return stuck if self._can_freeze else stuck & (held != self.rest)

    def health(self, memory: Floats) -> Ints:
        health = super().health(memory)
        if self._can_freeze or self._can_stick:
            health[self._stuck(memory) & (health != Health.OFFLINE)] = Health.STUCK
        return health

    def _usual_gap(self) -> float:
        """The time between two values that count, in units of `persists`."""
        gap_s = max(self.timing.every_s, self.timing.step_s) if self.kind == "sample" else self.timing.step_s
        return gap_s / self.timing.persists_s if self.timing.persists_s else math.inf

    def forecast(self) -> Forecast:
        if self.kind == "event":
            counts = self.emission.likelihood.T
            return Forecast(counts, counts, np.arange(len(counts)) > 0)
        fresh = min(self._usual_gap(), 1.0)
        return self._forecast(fresh, fresh)

    def _forecast(self, fresh_staying: float, fresh_arriving: float) -> Forecast:
        """Outcomes: nothing, a reading that is no news, and a fresh reading of each value."""
        comes = self.arrival_chance if self.kind == "sample" else float(self.arrival_chance > 0)
        staying, arriving = (
            np.vstack(
                [
                    np.full(len(self.emission.likelihood), 1.0 - comes),
                    comes * sometimes(self.emission.likelihood, fresh),
                ]
            )
            for fresh in (fresh_staying, fresh_arriving)
        )
        return Forecast(staying, arriving, np.arange(len(staying)) > (0 if self.kind == "sample" else 1))


class HeldChannel(TemperedChannel):
    """A value is drawn afresh when the state changes, and otherwise once in `persists` on average."""

    def weigh(self, readings: Readings, offline: Bools, elapsed: int, memory: Floats) -> Weights:
        values, repeated, gaps_s = self._follow(readings, offline, elapsed, memory)
        logs = self.emission.log_likelihoods(values)
        kept = np.where(np.isnan(values), 0.0, np.exp(-gaps_s / self.timing.persists_s))
        staying = (kept * repeated)[:, None] * np.exp(-logs) + (1.0 - kept)[:, None]
        return Weights(logs, np.log(staying))

    def forecast(self) -> Forecast:
        return self._forecast(-math.expm1(-self._usual_gap()), 1.0)
