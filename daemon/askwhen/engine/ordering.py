"""Cuts a batch into parts, so that the result does not depend on how many messages happened to arrive together."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from askwhen.arrays import Floats
from askwhen.engine.effects import Effects
from askwhen.engine.engine import Engine
from askwhen.engine.events import Batch, Observations

_LONGEST_GAP_S = 200 * 86400.0


def process_at(engine: Engine, batch: Batch, now: float, effects: Effects) -> None:
    """An observation that wants a verdict is decided on before its entity's next one is taken."""
    parts = {name: _cut(each, _after_replies(each)) for name, each in batch.observations.items()}
    engine.process(replace(batch, observations={name: each[0] for name, each in parts.items()}), now, effects)
    for name, each in parts.items():
        for part in each[1:]:
            engine.process(Batch({name: part}, ask=batch.ask, sweep=batch.sweep, plans=0), now, effects)


class DataClock:
    """`clock: data`: time moves only with the times of observations, so that a history can be replayed at any speed."""

    def __init__(self) -> None:
        self._doubted = np.inf  # the last time, if it lay implausibly far ahead

    def process(self, engine: Engine, batch: Batch, effects: Effects) -> None:
        """Handle the batch one step at a time. An answer with a time waits for the observations before it."""
        early = [answer for answer in batch.answers if (answer.time or 0.0) <= engine.now]
        later = [answer for answer in batch.answers if (answer.time or 0.0) > engine.now]
        engine.process(replace(batch, observations={}, answers=early), engine.now, effects)
        bare = replace(batch, observations={}, answers=[], commands=[])
        parts: list[tuple[float, Batch]] = []
        for name, observations in batch.observations.items():
            clock = self._readings(observations.times, engine.now)
            cuts = (np.flatnonzero(np.diff(engine.site.models[name].steps_at(clock))) + 1).tolist()
            timed = zip(clock[np.array([*cuts, len(clock)]) - 1].tolist(), _cut(observations, cuts), strict=True)
            parts += [(now, replace(bare, observations={name: part})) for now, part in timed]
        parts += [(answer.time or 0.0, replace(bare, answers=[answer])) for answer in later]
        for time, part in sorted(parts, key=lambda part: part[0]):
            process_at(engine, part, engine.now if part.answers else time, effects)

    def _readings(self, times: Floats, now: float) -> Floats:
        """The clock at each observation. It follows a long leap, such as a mistyped year, only if the next agrees."""
        readings = []
        for time in times.tolist():
            if time > now:
                believed = not now or time < now + _LONGEST_GAP_S or abs(time - self._doubted) < _LONGEST_GAP_S
                now, self._doubted = (time, np.inf) if believed else (now, time)
            readings.append(now)
        return np.array(readings)


def _after_replies(observations: Observations) -> list[int]:
    cuts: list[int] = []
    if observations.replies:
        answered: set[str] = set()
        for place, entity in enumerate(observations.entities):
            if entity in answered:
                cuts.append(place)
                answered.clear()
            if place in observations.replies:
                answered.add(entity)
    return cuts


def _cut(whole: Observations, cuts: list[int]) -> list[Observations]:
    if not cuts:
        return [whole]
    return [
        Observations(
            whole.entities[first:end],
            whole.times[first:end],
            whole.readings[first:end],
            {place - first: whole.fingerprints[place] for place in range(first, end) if place in whole.fingerprints},
            {place - first: whole.replies[place] for place in range(first, end) if place in whole.replies},
        )
        for first, end in pairwise([0, *cuts, len(whole.entities)])
    ]
