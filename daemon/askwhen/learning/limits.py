"""When to give a sensor up: after twice the longest silence, or run of equal readings, that the history shows."""

import numpy as np

from askwhen.arrays import Bools
from askwhen.learning.candidate import Section, Study
from askwhen.specs.sensor import SensorSpec

_MARGIN = 2.0
_LEAST_STEPS = 20


def failure_limits(study: Study, sensor: SensorSpec) -> Section:
    """`stale_after` and `stuck_after`, where they apply. Those in the config stand."""
    timeline = study.timeline
    column = timeline.readings[:, study.sensors.index(sensor)]
    heard = np.isfinite(column) & ((column > 0) | (sensor.kind != "event"))
    least_steps = _LEAST_STEPS if sensor.kind == "sample" else _MARGIN * study.dynamics.dwell_steps
    runs = {}
    if sensor.kind != "level":
        runs["stale_after"] = _longest_run((heard | timeline.first | np.isneginf(column))[timeline.watched])
    if sensor.kind != "event":
        runs["stuck_after"] = _longest_run((np.diff(column[heard], prepend=np.nan) != 0) | timeline.first[heard])
    limits = {key: study.span(max(_MARGIN * steps, least_steps)) for key, steps in runs.items()}
    written = study.section["sensors"][sensor.name]
    return limits | {key: written[key] for key in ("stale_after", "stuck_after") if written.get(key)}


def _longest_run(breaks: Bools) -> int:
    return int(np.diff(np.flatnonzero(breaks), prepend=-1, append=len(breaks)).max())
