"""The calendar and the dice that the sites' stories are told with. Arrays are [step, entity]."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from askwhen.arrays import Bools, Floats, Ints


class Story(NamedTuple):
    states: dict[str, Bools]  # where several are true, the last one holds
    readings: dict[str, NDArray[Any]]  # by sensor: a count, a number, or 0 and 1 for a level; NaN for no reading


@dataclass(frozen=True)
class World:
    dice: np.random.Generator
    times: Floats  # [step], in UTC, which is also the site's local time
    step_s: float
    entities: int
    rate_factor: float  # scales how often things start, and how often event sensors fire

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.times), self.entities

    @cached_property
    def workday(self) -> Bools:
        return ((self.times // 86400 + 3) % 7 < 5)[:, None]  # 1970 began on a Thursday

    def between(self, from_hour: float, until_hour: float, jitter_h: float = 0.0) -> Bools:
        """A daily period. Each entity has its own habit, and strays from it from one day to the next."""
        opposite_h = from_hour + (until_hour - from_hour) % 24 / 2 - 12
        hours = self.times / 3600 - opposite_h
        day = (hours // 24 - hours[0] // 24).astype(np.int64)
        habits = self.dice.normal(0, jitter_h, (2, 1, self.entities))
        early, late = (habits + self.dice.normal(0, jitter_h, (2, day[-1] + 1, self.entities)))[:, day] / np.sqrt(2)
        since_h = (hours % 24)[:, None] - (from_hour - opposite_h)
        return np.asarray((since_h >= early) & (since_h < (until_hour - from_hour) % 24 + late))

    def character(self, spread: float) -> Floats:
        """[entity]: a lasting factor around 1, for a busy room or a twitchy sensor."""
        return self.dice.lognormal(-(spread**2) / 2, spread, self.entities)

    def counts(self, per_hour: NDArray[Any] | float) -> Floats:
        return self.dice.poisson(per_hour * self.rate_factor * self.step_s / 3600, self.shape).astype(np.float64)

    def chance(self, probability: Floats | float) -> Bools:
        return self.dice.random(self.shape) < probability

    def episodes(self, per_hour: NDArray[Any] | float, mean_s: float, spread: float = 0.6) -> Bools:
        """Spells that start at random. Their lengths are log-normal, so unlike a Markov chain's they have a memory."""
        starts = self.counts(per_hour) > 0
        lengths_s = self.dice.lognormal(np.log(mean_s) - spread**2 / 2, spread, starts.sum())
        lengths: Ints = np.zeros(self.shape, dtype=np.int64)
        lengths[starts] = lengths_s / self.step_s + self.dice.random(len(lengths_s))
        return self._covered(lengths)

    def held(self, triggers: Bools, hold_s: float) -> Bools:
        """True from each trigger until `hold_s` after it, as a motion sensor's output is."""
        return self._covered(triggers * max(1, round(hold_s / self.step_s)))

    def lagged(self, target: Floats, lag_s: float) -> Floats:
        """Follows the target slowly, as the air in a room does."""
        share = 1 - np.exp(-self.step_s / lag_s)
        result = np.array(target, dtype=np.float64)
        for step in range(1, len(result)):
            result[step] = result[step - 1] + share * (result[step] - result[step - 1])
        return result

    def _covered(self, lengths: Ints) -> Bools:
        steps = np.arange(len(self.times))[:, None]
        return np.asarray(np.maximum.accumulate(steps + lengths) > steps)


def begins(spells: Bools) -> Bools:
    return spells & np.diff(spells, axis=0, prepend=spells[:1])


def begins_or_ends(spells: Bools) -> Bools:
    return begins(spells) | begins(spells[::-1])[::-1]
