"""What is usual for each sensor in a history: its scale, its pace, and the limits past which it has failed."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from askwhen.arrays import Bools
from askwhen.evidence.learned_features import LONG_MEAN_DWELLS, in_spreads
from askwhen.evidence.learned_inputs import FADING_INTERVALS
from askwhen.learning.candidate import Section, Study, rounded
from askwhen.specs.sensor import SensorSpec

_MARGIN = 1.3  # times the longest silence, or run of equal readings
_MEAN_MARGIN = 0.25  # of the range
_LEAST_STEPS = 20


def described_sensor(study: Study, sensor: SensorSpec) -> Section:
    """A sensor's entry under `learned`, without its weights."""
    column = study.timeline.readings[:, study.sensors.index(sensor)]
    heard = np.isfinite(column)
    own, gap_steps = failure_limits(study, sensor), 1.0
    if sensor.kind == "sample":
        gap_steps = float(np.median(np.diff(np.flatnonzero(heard))))
        own["fades_over"] = study.span(FADING_INTERVALS * gap_steps)
    if sensor.kind == "event" or sensor.values:
        return own
    readings = column[heard].astype(float)
    low, centre, high = np.percentile(readings, [16, 50, 84])
    spread = max((high - low) / 2, 0.2 * readings.std(), 1e-30)
    levels = in_spreads(readings, centre, spread)
    span = np.clip(LONG_MEAN_DWELLS * study.dynamics.dwell_steps / gap_steps, 1, len(levels))
    means = uniform_filter1d(levels, int(span))
    margin = _MEAN_MARGIN * max(np.ptp(means), 1.0)
    return own | {
        "centre": rounded(centre, 7),
        "spread": rounded(spread),
        "jitter": rounded(max(np.diff(levels).std() / 2, 0.01)),
        "usual_means": rounded(np.array([means.min() - margin, means.max() + margin]), 3),
    }


def failure_limits(study: Study, sensor: SensorSpec) -> Section:
    """`stale_after` and `stuck_after`, where they apply. Those in the config stand."""
    timeline = study.timeline
    column = timeline.readings[:, study.sensors.index(sensor)]
    heard = np.isfinite(column) & ((column > 0) | (sensor.kind != "event"))
    least_steps = _LEAST_STEPS if sensor.kind == "sample" else 2 * study.dynamics.dwell_steps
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
