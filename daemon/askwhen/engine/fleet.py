"""The forward filter and the sliding window of every entity of one model.

An entity is filtered only as far as it has been needed. Steps here are counted from `origin`, which moves when the
system clock jumps.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from askwhen.arrays import Bools, Floats, Ints, Readings, least, most
from askwhen.engine.cells import Cells, Merger, spread
from askwhen.engine.changes import Births, Changes, Write
from askwhen.engine.reasons import IS_LIMIT
from askwhen.engine.rows import NONE, Rows
from askwhen.engine.stepper import Stepped, Stepper
from askwhen.engine.window import Window, WindowBuilder
from askwhen.specs.model import ModelSpec

_ALL = slice(None)
_SMALL_FLEET = 16384
_LONGEST_REACH = 1024  # steps, for an answer about now


def _reach(spec: ModelSpec) -> int:
    """How many steps back an answer can land: its step may leave the window while it is awaited."""
    reach = window = spec.window_steps
    for query in spec.queries:
        wait = math.ceil(query.expires_s / spec.step_s)
        reach = max(reach, window + min(window, wait) if query.about == "past" else min(wait + 1, _LONGEST_REACH))
    return reach


class Fleet:
    def __init__(self, spec: ModelSpec, durable: bool = False) -> None:
        self.spec = spec
        self.stepper = Stepper(spec)
        self.state_count = len(spec.states)
        self.origin = 0
        self.impossible_count = 0
        self.lay_out(_reach(spec), 2 * math.isqrt(spec.window_steps))
        self.merger = Merger(spec.sensors)
        self.changes = Changes() if durable else None
        self._resting_actions = [int((regime.action_costs @ spec.initial).argmin()) for regime in spec.regimes]
        otherwise = [NONE if query.otherwise is None else query.otherwise for query in spec.queries]
        self._otherwise = np.array([*otherwise, NONE]) if max(otherwise, default=NONE) != NONE else None

    def lay_out(self, reach: int, stride: int) -> None:
        """Start empty, with a ring that reaches back `reach` steps and a checkpoint every `stride`."""
        self.reach, self.stride, self.slots = reach, stride, reach + stride
        self._checkpoint_count = reach // stride + 2
        self.table = Rows(self.stepper, self.slots, self._checkpoint_count)

    def take_over(self, other: "Fleet") -> None:
        """Go on with the entities of another fleet of the same model."""
        self.lay_out(other.reach, other.stride)
        self.table, self.origin = other.table, other.origin

    def step_at(self, time_s: float) -> int:
        return self.spec.step_at(time_s) - self.origin

    def time_of(self, step: int) -> float:
        return (step + self.origin) * self.spec.step_s

    def position_at(self, time_s: float) -> float:
        """The time in steps, with its fraction."""
        return time_s / self.spec.step_s - self.origin

    def rows(self, entities: Sequence[str]) -> Ints:
        """NONE for an unknown entity."""
        return np.fromiter(map(self.table.index.get, entities, repeat(NONE)), np.int64, len(entities))

    def beliefs(self, rows: Ints) -> Floats:
        return self.table.head.take(rows, axis=0)[:, : self.state_count]

    def memory(self, rows: Ints) -> Floats:
        return self.table.head.take(rows, axis=0)[:, self.state_count :]

    def action_costs(self, step: int) -> Floats:
        return self.spec.regimes[self.spec.regime_at(self.time_of(step))].action_costs

    def resting_action(self, step: int) -> int:
        """The action for an entity about which nothing is known."""
        return self._resting_actions[self.spec.regime_at(self.time_of(step))]

    def actions(self, rows: Ints, expected_costs: Floats | None = None) -> Ints:
        """The action of least expected cost, unless a limit holds back a query that names another."""
        if expected_costs is None:
            expected_costs = self.beliefs(rows) @ self.action_costs(most(self.table.step[rows]) if len(rows) else 0).T
        actions: Ints = expected_costs.argmin(axis=1)
        if self._otherwise is None:
            return actions
        otherwise = self._otherwise[self.table.marks["query"][rows]]
        return np.where(IS_LIMIT[self.table.marks["reason"][rows]] & (otherwise != NONE), otherwise, actions)

    def add(self, names: list[str], step: int) -> Ints:
        rows = self.table.add(names, step)
        if self.changes is not None:
            self.changes.births.append(Births(step, rows, names))
        return rows

    def remove(self, rows: Ints) -> None:
        self.table.remove(rows)
        if self.changes is None:
            self.table.free += rows.tolist()
        else:
            self.changes.deaths.append(rows)

    def mark(self, rows: Ints) -> None:
        """Note that these rows' marks have changed."""
        if self.changes is not None and len(rows):
            self.changes.marked.append(rows)

    def take_changes(self) -> Changes:
        assert self.changes is not None
        changes, self.changes = self.changes, Changes()
        for rows in changes.deaths:
            self.table.free += rows.tolist()
        return changes

    def observe(
        self, touched: Ints, rows: Ints, steps: Ints, fractions: Floats, readings: Readings, until: int
    ) -> None:
        """Merge observations into their steps. `touched` is `rows` without repeats."""
        self._open_slots(touched, until)
        new = spread(rows, steps, fractions, readings)
        cells_at, stamps_at = self._places(new)
        repeats = cells_at if len(touched) < len(rows) else None
        merged = self.merger.merge(new, self.table.cells.take(cells_at), self.table.stamps.take(stamps_at), repeats)
        self._write(touched, merged, (cells_at, stamps_at) if repeats is None else self._places(merged), until)

    def write(self, touched: Ints, cells: Cells, until: int) -> None:
        """Set cells outright, and filter the `touched` rows up to `until`."""
        self._open_slots(touched, until)
        self._write(touched, cells, self._places(cells), until)

    def advance(self, rows: Ints, until: int) -> None:
        behind = rows[self.table.step[rows] < until]
        if len(behind):
            self._open_slots(behind, until)
            self._filter(behind, self.table.step[behind] + 1, until)

    def lags(self, rows: Ints | int, step: int) -> Any:
        """Over a window behind, as after downtime. Advancing such a row would shut out its queued readings."""
        return self.table.step[rows] <= step - self.spec.window_steps

    def keep_up(self, until: int) -> None:
        """Advance all of a small fleet. Together that costs less than catching each entity up when it speaks."""
        if len(self.table) <= _SMALL_FLEET:
            self.advance(self.table.alive.nonzero()[0], until)

    def begin_from(self, rows: Ints, carry: Floats, step: int) -> None:
        """Give these rows an empty window that starts at `step`, with this carry in place of the initial one."""
        table = self.table
        table.inherited[rows] = True
        table.step[rows] = table.born[rows] = step
        table.carry[rows] = table.head[rows] = carry
        table.checkpoints[rows, step // self.stride % self._checkpoint_count] = carry

    def windows(self, rows: Ints, length: int | None = None) -> list[Window]:
        """The last `length` steps of rows that stand at the same step."""
        until = int(self.table.step[rows[0]])
        firsts = np.maximum(until - (length or self.spec.window_steps) + 1, self.table.born[rows])
        starts, carry = self._rewind(rows, firsts)
        builder = WindowBuilder(self.stepper, len(rows), int(starts.min()) + self.origin, until + self.origin)
        for step, active, before, cells, stepped in self._run(rows, starts, carry, until):
            builder.add(step + self.origin, active, before, cells, stepped)
        return [builder.window(index, first + self.origin) for index, first in enumerate(firsts.tolist())]

    def _rewind(self, rows: Ints, steps: Ints) -> tuple[Ints, Floats]:
        """For each row, a step no later than the given one, and the carry before it."""
        table = self.table
        starts = np.maximum(steps - steps % self.stride, table.born[rows])
        carry = table.checkpoints[rows, starts // self.stride % self._checkpoint_count]
        return starts, carry

    def _open_slots(self, rows: Ints, until: int) -> None:
        """Clear the ring for the steps that these rows are about to enter."""
        table = self.table
        steps = table.step[rows]
        if (oldest := least(steps)) >= until:
            return
        moving = rows[steps < until]
        if self.stepper.effect_offsets:
            table.head[moving] = self.stepper.close(
                table.head[moving], table.cells[moving, table.step[moving] % self.slots]
            )
        for step in range(max(oldest + 1, until - self.slots + 1), until + 1):
            entering = moving if step == until else rows[steps < step]
            table.cells[entering, step % self.slots] = np.nan
            table.stamps[entering, step % self.slots] = 0

    def _places(self, cells: Cells) -> tuple[Ints, Ints]:
        """In the flattened cells, and in the flattened stamps."""
        slots = cells.rows * self.slots + cells.steps % self.slots
        return slots * self.stepper.column_count + cells.columns, slots * self.stepper.sensor_count + cells.columns

    def _write(self, touched: Ints, cells: Cells, places: tuple[Ints, Ints], until: int) -> None:
        """`touched` is sorted, and not empty."""
        table = self.table
        table.cells.put(places[0], cells.values)
        sensed = cells.stamps.nonzero()[0]
        table.stamps.put(places[1][sensed], cells.stamps[sensed])
        starts = np.minimum(table.step[touched] + 1, until)
        if len(cells.steps) and least(cells.steps) < until:
            np.minimum.at(starts, np.searchsorted(touched, cells.rows), cells.steps)
            born = table.born[touched]
            table.born[touched] = born = np.where(table.inherited[touched], born, np.minimum(born, starts))
            starts = np.maximum(starts, born)
        if self.changes is not None and len(cells.rows):
            self.changes.writes.append(Write(until, cells))
        self._filter(touched, starts, until)

    def _filter(self, rows: Ints, starts: Ints, until: int) -> None:
        """Filter each row from its start, which is at most one step past its head."""
        table = self.table
        ahead = starts - table.step[rows]
        if least(ahead) > 0:
            carry = table.head.take(rows, axis=0)
        elif not np.count_nonzero(ahead):
            carry = table.carry.take(rows, axis=0)
        else:
            carry = np.where((ahead > 0)[:, None], table.head.take(rows, axis=0), table.carry.take(rows, axis=0))
            if len(late := np.flatnonzero(ahead < 0)):
                starts[late], carry[late] = self._rewind(rows[late], starts[late])
        oldest_held = until - self.slots + 1
        if least(starts) < oldest_held:
            for start in np.unique(starts[starts < oldest_held]).tolist():
                group = starts == start
                carry[group] = self.stepper.cross_silence(carry[group], self.time_of(start), oldest_held - start)
            starts = np.maximum(starts, oldest_held)
        for step, active, before, _, stepped in self._run(rows, starts, carry, until):
            if step % self.stride == 0:
                table.checkpoints[rows[active], step // self.stride % self._checkpoint_count] = before
            if stepped.impossible is not None:
                self.impossible_count += int(stepped.impossible.sum())
            if step == until:
                table.carry[rows] = before
                table.head[rows] = stepped.carry
        table.step[rows] = until

    def _run(
        self, rows: Ints, starts: Ints, carry: Floats, until: int
    ) -> Iterator[tuple[int, Bools | slice, Floats, Readings, Stepped]]:
        """Yields each step, which of the rows take part, their carries before it, their cells and the result."""
        table = self.table
        # `take` on two axes merged is several times faster than indexing both.
        all_cells = table.cells.reshape(len(table.cells) * self.slots, self.stepper.column_count)
        all_stamps = table.stamps.reshape(len(table.cells) * self.slots, self.stepper.sensor_count)
        born = table.born[rows]
        earliest, latest, youngest = least(starts), most(starts), most(born)
        for step in range(earliest, until + 1):
            active = _ALL if step >= latest else starts <= step
            members, before = rows[active], carry[active]
            first = (born[active] == step) & ~table.inherited[members] if step <= youngest else None
            if first is not None:
                before[first] = self.stepper.initial_carry
            places = members * self.slots + step % self.slots
            cells, offline = all_cells.take(places, axis=0), all_stamps.take(places, axis=0) < 0
            stepped = self.stepper.step(before, cells, offline, first, self.time_of(step))
            yield step, active, before, cells, stepped
            if step < until:
                carry[active] = self.stepper.close(stepped.carry, cells)
