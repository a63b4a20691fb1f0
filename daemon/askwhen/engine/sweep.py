"""Walks a fleet once a step, a little at a time, so that time moves the beliefs of silent entities."""

import numpy as np

from askwhen.arrays import Ints
from askwhen.engine.fleet import Fleet
from askwhen.engine.rows import NEVER

_FEWEST_ROWS, _MOST_ROWS = 256, 8192
_BUSY_EFFECTS = 128  # a part that sends more messages than this is followed by a smaller one


class Sweep:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._step = NEVER
        self._cursor = 0
        self._left = 0
        self._part_rows = _FEWEST_ROWS
        self.thorough = False  # this lap also decides again for entities that were decided in this step

    def busy(self, step: int) -> bool:
        return self._left > 0 or step != self._step

    def restart(self) -> None:
        """Begin a thorough lap."""
        self._left, self.thorough = len(self._fleet.table.names), True

    def next_rows(self, step: int) -> Ints:
        """A lap that is overtaken by the next step goes on from where it is, so that no entity is starved."""
        table = self._fleet.table
        size = len(table.names)
        self.thorough &= self._left > 0
        if step != self._step:
            self._step, self._left = step, size
        if self._left <= 0:
            return np.zeros(0, np.int64)
        start = self._cursor % size
        end = min(size, start + self._part_rows, start + self._left)
        alive = table.alive[start:end]
        lag = step - int(table.step[start:end][alive].min(initial=step))
        if lag > 2:
            end = min(end, start + max(_FEWEST_ROWS, 2 * _MOST_ROWS // min(lag, 2 * self._fleet.slots)))
        self._cursor, self._left = end, self._left - (end - start)
        due = (
            table.alive[start:end]
            if self.thorough
            else table.alive[start:end] & (table.marks["seen"][start:end] < step)
        )
        return np.flatnonzero(due) + start

    def pace(self, effect_count: int) -> None:
        factor = 0.5 if effect_count > _BUSY_EFFECTS else 2
        self._part_rows = int(min(max(self._part_rows * factor, _FEWEST_ROWS), _MOST_ROWS))
