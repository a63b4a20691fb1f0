"""`clock: data`: time moves only with the times of observations, so that a history can be replayed at any speed."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from askwhen.engine.effects import Effects
from askwhen.engine.engine import Engine
from askwhen.engine.events import Batch, Observations

_LONGEST_GAP_S = 5 * 366 * 86400.0  # a time further ahead than this is wrong, and must not hold up the rest


def process_by_data_time(engine: Engine, batch: Batch, effects: Effects) -> None:
    """Handle the batch as if its observations had come one step at a time."""
    engine.process(replace(batch, observations={}), engine.now, effects)
    parts: list[tuple[float, str, Observations]] = []
    for name, observations in batch.observations.items():
        times = observations.times
        start = engine.now or np.fmin.reduce(times, initial=np.inf)
        clock = np.fmax.accumulate(np.fmax(np.where(times > start + _LONGEST_GAP_S, np.nan, times), engine.now))
        steps = engine.site.models[name].steps_at(clock)
        bounds = [0, *(np.flatnonzero(np.diff(steps)) + 1).tolist(), len(steps)]
        parts += [(float(clock[end - 1]), name, _slice(observations, first, end)) for first, end in pairwise(bounds)]
    for now, name, part in sorted(parts, key=lambda part: part[0]):
        engine.process(replace(batch, observations={name: part}, answers=[], commands=[]), now, effects)


def _slice(whole: Observations, first: int, end: int) -> Observations:
    return Observations(
        whole.entities[first:end],
        whole.times[first:end],
        whole.readings[first:end],
        {place - first: whole.fingerprints[place] for place in range(first, end) if place in whole.fingerprints},
        {place - first: whole.replies[place] for place in range(first, end) if place in whole.replies},
    )
