"""A model's entities as rows of arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from askwhen.arrays import Floats, Ints
from askwhen.engine.stepper import Stepper
from askwhen.text import stable_hash

NEVER = -(1 << 62)  # as a step
NONE = -1  # as a query or an action
STALE = -2  # as a published action: one that the config or the broker no longer has
_GROWTH_ROWS = 8192


def entity_key(model: str, entity: str) -> int:
    """Finds an entity in the audit log, where rows would not do because they are reused."""
    return stable_hash(f"{model}/{entity}")


def _blank_marks(query_count: int) -> NDArray[np.void]:
    """What decisions have left on an entity. The field names are stored."""
    fields: list[tuple[str, str, tuple[int, ...], int]] = [
        ("key", "<u8", (), 0),
        ("observations", "<i8", (), 0),
        ("seen", "<i8", (), NEVER),  # the step in which an observation last arrived
        ("asked", "<i8", (), NEVER),
        ("ready", "<f8", (query_count,), NEVER),  # in steps: no request before this
        ("calm_at", "<f8", (), NEVER),  # in steps: when the flapping of its published state is forgiven
        ("published", "<i2", (), NONE),  # the action
        ("query", "<i2", (), NONE),  # the one that `reason` is about
        ("forced", "u1", (query_count,), 0),  # the reason to ask it whatever its value, or 0
        ("dark", "?", (), 0),  # its sensors went offline in an outage, and none has spoken since
        ("reason", "u1", (), 0),
        ("not_ready_because", "u1", (query_count,), 0),
    ]
    blank = np.zeros((), np.dtype([field[:3] for field in fields], align=True))
    for name, _, _, value in fields:
        blank[name] = value
    return blank


class Rows:
    """The arrays grow in place, so nothing may keep a view of one across `add`."""

    STORED = ("step", "born", "inherited", "carry", "head", "checkpoints", "cells", "stamps", "marks")

    step: Ints  # the step that `head` is about
    born: Ints  # its first step
    inherited: NDArray[np.bool_]  # it began with a belief from an earlier config, kept as a checkpoint
    carry: Floats  # [row, state + memory], before `step`
    head: Floats  # the same, with that step's evidence so far
    checkpoints: Floats  # [row, checkpoint, state + memory]: earlier carries, from which to filter again
    cells: NDArray[np.float32]  # [row, slot, column]: a ring of steps
    stamps: NDArray[np.int16]  # [row, slot, sensor]: when in the step it last spoke; negative if to go offline
    marks: NDArray[np.void]
    alive: NDArray[np.bool_]
    open_query: NDArray[np.int16]  # the open query about now
    plan_due: NDArray[np.bool_]
    planned: Ints  # the step of the last plan over the window
    logged: NDArray[np.float32]  # [row, state]: the roots of the belief last written to the audit log
    waiting: NDArray[np.float32]  # [row, query]: its rank in a responder's queue, or NaN

    def __init__(self, stepper: Stepper, slots: int, checkpoints: int) -> None:
        self.model = stepper.spec.name
        carry, states, queries = stepper.initial_carry, stepper.state_count, len(stepper.spec.queries)
        self.names: list[str] = []
        self.index: dict[str, int] = {}
        self.free: list[int] = []
        self._blanks: dict[str, NDArray[Any]] = {
            "step": np.array(0),
            "born": np.array(0),
            "inherited": np.array(False),
            "carry": carry,
            "head": carry,
            "checkpoints": np.zeros((checkpoints, len(carry))),
            "cells": np.full((slots, stepper.column_count), np.nan, np.float32),
            "stamps": np.zeros((slots, stepper.sensor_count), np.int16),
            "marks": _blank_marks(queries),
            "alive": np.array(True),
            "open_query": np.array(NONE, np.int16),
            "plan_due": np.array(False),
            "planned": np.array(NEVER),
            "logged": np.zeros(states, np.float32),
            "waiting": np.full(queries, np.nan, np.float32),
        }
        for name, blank in self._blanks.items():
            setattr(self, name, np.zeros((0, *blank.shape), blank.dtype))

    def __len__(self) -> int:
        return len(self.index)

    def add(self, names: list[str], step: int) -> Ints:
        reused = [self.free.pop() for _ in range(min(len(names), len(self.free)))]
        rows = np.array([*reused, *range(len(self.names), len(self.names) + len(names) - len(reused))], np.int64)
        self.place(rows, names, step)
        return rows

    def place(self, rows: Ints, names: list[str], step: int) -> None:
        """Start entities at these rows, with `step` as their first."""
        self.reserve(int(rows.max(initial=-1)) + 1)
        for name, blank in self._blanks.items():
            getattr(self, name)[rows] = blank
        self.born[rows] = step
        self.step[rows] = step - 1
        self.marks["key"][rows] = [entity_key(self.model, name) for name in names]
        for row, name in zip(rows.tolist(), names, strict=True):
            self.names[row] = name
            self.index[name] = row

    def remove(self, rows: Ints) -> None:
        """Blank these rows. The caller frees them, once their removal is stored."""
        for row in rows.tolist():
            if self.index.get(self.names[row]) == row:
                del self.index[self.names[row]]
            self.names[row] = ""
        for name, blank in self._blanks.items():
            getattr(self, name)[rows] = blank
        self.alive[rows] = False

    def reindex(self) -> None:
        """Derive the index and the free rows from `names`, where an unused row has an empty one."""
        self.index = {name: row for row, name in enumerate(self.names) if name}
        self.free = [row for row, name in enumerate(self.names) if not name]
        self.alive[: len(self.names)] = True
        self.alive[self.free] = False

    def reserve(self, count: int) -> None:
        self.names += [""] * (count - len(self.names))
        held = len(self.step)
        if count <= held:
            return
        size = max(count, held + min(held, _GROWTH_ROWS), 16)
        for name, blank in self._blanks.items():
            # realloc moves pages instead of copying them, so a large fleet grows without a pause.
            getattr(self, name).resize((size, *blank.shape), refcheck=False)
            if name not in self.STORED:
                getattr(self, name)[held:] = blank
        self.alive[held:] = False
