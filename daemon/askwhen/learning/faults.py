"""Copies of a history's readings with the faults that real sensors develop: drift, gaps, silence and chatter."""

from collections.abc import Sequence

import numpy as np

from askwhen.arrays import Bools, Floats, Readings
from askwhen.specs.sensor import OFFLINE, SensorSpec

# Each is for a stretch of average severity.
_SHIFT_DEVIATIONS = 0.7
_LOG_GAIN = 0.25
_GAP_SHARE = 0.08
_SILENT_SHARE = 0.1
_CHATTERING_SHARE = 0.05
_CHATTER_RATES = (0.003, 0.01, 0.05)  # false events a step
_GAP_STEPS = (2, 20, 200)


def with_faults(
    readings: Readings, sensors: Sequence[SensorSpec], dwell_steps: float, generator: np.random.Generator
) -> Readings:
    length = len(readings)
    stretch = np.cumsum(generator.random(length) < 1 / max(500.0, 3 * dwell_steps))
    severities = generator.uniform(0, 2, stretch[-1] + 1)

    def by_stretch(draws: Floats) -> Floats:
        return np.take(draws * severities, stretch)

    def happens(share: float) -> Bools:
        return np.take(generator.random(len(severities)) < share * severities, stretch)

    def gaps(share: float) -> Bools:
        draws = [generator.random(length // steps + 1).repeat(steps)[:length] for steps in _GAP_STEPS]
        in_gap: Bools = np.min(draws, axis=0) < share / len(_GAP_STEPS) * severities[stretch]
        return in_gap

    faulty = readings.copy()
    outage = gaps(_GAP_SHARE / 2)
    for column, sensor in zip(faulty.T, sensors, strict=True):
        known = column[np.isfinite(column)].astype(float)
        if sensor.kind == "event":
            column[happens(_SILENT_SHARE)] = 0.0
            rates = generator.choice(_CHATTER_RATES, len(severities))[stretch]
            column += happens(_CHATTERING_SHARE) & (generator.random(length) < rates)
        elif not sensor.values and len(known):
            centre = np.median(known)
            gains = np.exp(by_stretch(generator.normal(0, _LOG_GAIN, len(severities))))
            shifts = by_stretch(generator.normal(0, _SHIFT_DEVIATIONS * known.std(), len(severities)))
            column[:] = centre + (column - centre) * gains + shifts
        column[outage | gaps(_GAP_SHARE)] = np.nan if sensor.kind == "sample" else OFFLINE
    return faulty
