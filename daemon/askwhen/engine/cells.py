"""Merges readings into the steps that they are about."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askwhen.arrays import Bools, Floats, Ints, Readings
from askwhen.evidence.base import PULSE
from askwhen.specs.sensor import OFFLINE, SensorSpec

_STAMPS = 32000  # in a step
_MARGIN = 400  # keeps a stamp above 0 and within 16 bits, however a time at a step's edge has been rounded
_NO_READING = np.float32("nan")


class Cells(NamedTuple):
    """New contents for some cells of a fleet's window. Writing them twice does no harm."""

    rows: Ints
    steps: Ints
    columns: Ints
    values: Readings
    stamps: NDArray[np.int16]

    def at(self, places: Ints) -> "Cells":
        return Cells(
            self.rows[places], self.steps[places], self.columns[places], self.values[places], self.stamps[places]
        )


def spread(rows: Ints, steps: Ints, fractions: Floats, readings: Readings) -> Cells:
    """A cell for each reading of [observation, sensor], stamped with how far into its step it came."""
    observation, columns = (readings == readings).nonzero()
    stamps = (fractions[observation] * _STAMPS + _MARGIN).astype(np.int16)
    return Cells(rows[observation], steps[observation], columns, readings[observation, columns], stamps)


class Merger:
    """Counts add up; otherwise the latest reading stands, and a level that has been on and is off again is a pulse.

    Going offline keeps the step's reading, and makes its stamp negative.
    """

    def __init__(self, sensors: Sequence[SensorSpec]) -> None:
        self.is_event = np.array([sensor.kind == "event" for sensor in sensors], bool)
        self._on = np.array([sensor.on_code for sensor in sensors], np.float32)
        self._has_switches = bool(np.isfinite(self._on).any())

    def merge(self, new: Cells, held: Readings, held_stamps: NDArray[np.int16], places: Ints | None) -> Cells:
        """`held` is what each cell holds already. `places` is equal for readings of one cell, or None if none are."""
        values, signed = new.values, new.stamps
        if np.count_nonzero(offline := values == OFFLINE):
            values, signed = np.where(offline, _NO_READING, values), np.where(offline, -signed, signed)
        if places is not None and len(places):
            values, last = self._merge_repeats(new, values, places)
            new, held, held_stamps = new.at(last), held[last], held_stamps[last]
            signed = signed[last]
        if np.count_nonzero(held_stamps):
            newer = new.stamps >= np.abs(held_stamps)
            merged = np.where(self.is_event[new.columns], values + held, np.where(newer, values, held))
            merged = np.where(merged == merged, merged, np.fmax(values, held))
            if self._has_switches:
                on = self._on[new.columns]
                was_on = (values == on) | (held == on) | (np.fmax(values % 1, held % 1) == PULSE)
                merged[was_on & (merged == 1 - on)] += PULSE
            values, signed = merged, np.where(newer, signed, held_stamps)
        return Cells(new.rows, new.steps, new.columns, values, signed)

    def grid(self, step_count: int, steps: Ints, fractions: Floats, readings: Readings) -> tuple[Readings, Bools]:
        """A history's readings [row, sensor] as [step, sensor], with where each sensor ended the step offline."""
        values = np.full((step_count, len(self.is_event)), _NO_READING)
        offline = np.zeros(values.shape, bool)
        new = spread(steps, steps, fractions, readings)
        places = new.steps * len(self.is_event) + new.columns if np.bincount(steps).max(initial=0) > 1 else None
        merged = self.merge(new, np.full_like(new.values, _NO_READING), np.zeros_like(new.stamps), places)
        values[merged.steps, merged.columns], offline[merged.steps, merged.columns] = merged.values, merged.stamps < 0
        return values, offline

    def _merge_repeats(self, new: Cells, values: Readings, places: Ints) -> tuple[Readings, Ints]:
        """One value for each cell, and which of the new readings was the last there."""
        order = np.argsort(places << 15 | new.stamps, kind="stable")
        values, places = values[order], places[order]
        starts = np.flatnonzero(np.concatenate([[True], places[1:] != places[:-1]]))
        last, real = order[np.append(starts[1:], len(order)) - 1], values == values
        latest = np.maximum.reduceat(np.where(real, np.arange(len(values)), -1), starts)
        totals = np.add.reduceat(np.where(real, values, 0), starts)
        merged = np.where(latest < 0, _NO_READING, np.where(self.is_event[new.columns[last]], totals, values[latest]))
        if self._has_switches:
            was_on = np.logical_or.reduceat(values == self._on[new.columns[order]], starts)
            merged[was_on & (merged == 1 - self._on[new.columns[last]])] += PULSE
        return merged, last
