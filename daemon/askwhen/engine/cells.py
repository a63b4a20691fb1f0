"""Merges readings into the steps that they are about."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askwhen.arrays import Bools, Floats, Ints, Readings

_STAMPS = 32000  # in a step
_MARGIN = 400  # keeps a stamp above 0 and within 16 bits, however a time at a step's edge has been rounded


class Cells(NamedTuple):
    """New contents for some cells of a fleet's window. Writing them twice does no harm."""

    rows: Ints
    steps: Ints
    columns: Ints
    values: Readings
    stamps: NDArray[np.int16]


def spread(rows: Ints, steps: Ints, fractions: Floats, readings: Readings) -> Cells:
    """A cell for each reading of [observation, sensor], stamped with how far into its step it came."""
    observation, columns = (readings == readings).nonzero()
    stamps = (fractions[observation] * _STAMPS + _MARGIN).astype(np.int16)
    return Cells(rows[observation], steps[observation], columns, readings[observation, columns], stamps)


def combine(new: Cells, held: Readings, held_stamps: NDArray[np.int16], is_event: Bools, places: Ints | None) -> Cells:
    """Counts add up; otherwise the latest reading stands. Going offline keeps the step's reading and marks its stamp.

    `held` is what each cell holds already. `places` is equal for readings of one cell, or None if there are no such.
    """
    values, stamps = new.values, new.stamps
    counted, signed = is_event[new.columns], stamps
    if np.count_nonzero(offline := values == -np.inf):
        values, signed = np.where(offline, np.float32("nan"), values), np.where(offline, -stamps, stamps)
    if places is not None:
        order = np.argsort(places << 15 | stamps, kind="stable")
        values, places = values[order], places[order]
        starts = np.flatnonzero(np.concatenate([[True], places[1:] != places[:-1]]))
        real = values == values
        latest_real = np.maximum.reduceat(np.where(real, np.arange(len(values)), -1), starts)
        totals = np.add.reduceat(np.where(real, values, 0), starts)
        last = order[np.append(starts[1:], len(order)) - 1]
        counted, held, held_stamps = counted[last], held[last], held_stamps[last]
        values = np.where(latest_real < 0, np.float32("nan"), np.where(counted, totals, values[latest_real]))
        new, stamps, signed = Cells(*(column[last] for column in new)), stamps[last], signed[last]
    if np.count_nonzero(held_stamps):
        newer = stamps >= np.abs(held_stamps)
        merged = np.where(counted, values + held, np.where(newer, values, held))
        values = np.where(merged == merged, merged, np.fmax(values, held))
        signed = np.where(newer, signed, held_stamps)
    return Cells(new.rows, new.steps, new.columns, values, signed)
