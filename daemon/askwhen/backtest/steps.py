"""A history's rows, grouped into the steps of each entity."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from askwhen.arrays import Ints
from askwhen.backtest.history_data import History
from askwhen.specs.model import ModelSpec


@dataclass(frozen=True, eq=False)
class Steps:
    """A cell is one step of one entity, with at least one row. Cells go by step, then by entity."""

    step: Ints  # [cell], since the Unix epoch
    entity: Ints  # [cell]
    labels: Ints  # [cell]: its latest label, or -1
    label_rows: Ints  # [cell]: the row that gave the label, or else its latest
    order: Ints  # the history's rows, by cell and then by time
    row_cells: Ints  # [row]
    bounds: Ints  # [cell + 1]: where each cell's rows start in `order`

    def __len__(self) -> int:
        return len(self.step)

    def latest(self, codes: Ints) -> Ints:
        """Each cell's latest code that is not -1, from codes [row]."""
        if len(self.order) == len(self):
            return codes[self.order]
        return np.append(codes, -1)[_latest_rows(codes, self.order, self.bounds)]


def group_steps(spec: ModelSpec, history: History) -> Steps:
    steps = spec.steps_at(history.times)
    keys = (steps - steps.min()) * len(history.entities) + history.entity
    order = np.argsort(keys, kind="stable")
    starts_cell = np.append(True, np.diff(keys[order]) != 0)
    bounds = np.flatnonzero(np.append(starts_cell, True))
    rows = order
    if not starts_cell.all():
        order = np.lexsort((history.times, keys))
        rows = _latest_rows(history.labels, order, bounds)
        rows = np.where(rows < 0, order[bounds[1:] - 1], rows)
    row_cells = np.empty_like(order)
    row_cells[order] = starts_cell.cumsum() - 1
    return Steps(steps[rows], history.entity[rows], history.labels[rows], rows, order, row_cells, bounds)


def runs(steps: Ints) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of equal steps."""
    return pairwise([0, *(np.flatnonzero(np.diff(steps)) + 1).tolist(), len(steps)])


def _latest_rows(codes: Ints, order: Ints, bounds: Ints) -> Ints:
    places = np.maximum.reduceat(np.where(codes[order] >= 0, np.arange(len(order)), -1), bounds[:-1])
    return np.where(places < 0, -1, order[places])
