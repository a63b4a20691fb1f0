"""When to plan over an entity's window, and what an answer about the past has changed."""

from collections import deque
from itertools import groupby

import numpy as np

from askwhen.arrays import Ints
from askwhen.engine.assess import Bids
from askwhen.engine.desk import Desk
from askwhen.engine.effects import Effects
from askwhen.engine.fleet import Fleet
from askwhen.engine.holds import all_holds
from askwhen.engine.ledger import Ledger
from askwhen.engine.past import choose_past_step, smoothed
from askwhen.engine.reasons import Reason
from askwhen.engine.waiting import waiting_lines
from askwhen.engine.window import Window

_PLANS_A_WINDOW = 8
_RIPE_SHARE = 0.25  # of the window: a younger step is left for free readings to explain first
_ROWS_AT_ONCE = 64


class Reviewer:
    def __init__(self, fleet: Fleet, desk: Desk, ledger: Ledger) -> None:
        self._fleet, self._desk, self._ledger = fleet, desk, ledger
        self.queries = [index for index, query in enumerate(fleet.spec.queries) if query.about == "past"]
        self.lines = waiting_lines(fleet, ledger, "past")
        self._askable: dict[int, deque[int]] | None = None  # a backtest's labelled steps, by row
        self._cursor = 0

    @property
    def busy(self) -> bool:
        return bool(self.queries) and bool(self._fleet.table.plan_due.any())

    def schedule(self, rows: Ints, step: int) -> None:
        table = self._fleet.table
        interval = max(1, self._fleet.spec.window_steps // _PLANS_A_WINDOW)
        table.plan_due[rows[table.planned[rows] <= step - interval]] = True

    def call_waiting(self, now: float) -> None:
        """Plan again for the best of those that found their responder busy, once it has room."""
        for line in self.lines.values():
            self._fleet.table.plan_due[line.next_up(now)] = True

    def allow_only(self, rows: Ints, step: int) -> None:
        """From now on, ask only about steps that have been named here."""
        self._askable = self._askable or {}
        for row in rows.tolist():
            self._askable.setdefault(row, deque(maxlen=self._fleet.spec.window_steps)).append(step)

    def plan(self, now: float, limit: int | None, bids: list[Bids], effects: Effects) -> None:
        """Plan for the entities that are due, in rotation."""
        fleet, table = self._fleet, self._fleet.table
        step, due = fleet.step_at(now), np.flatnonzero(table.plan_due)
        due = np.roll(due, -int(np.searchsorted(due, self._cursor)))[:limit]
        if not len(due):
            return
        self._cursor = int(due[-1]) + 1
        table.plan_due[due], table.planned[due] = False, step
        table.waiting[due[:, None], self.queries] = np.nan
        due = due[[not self._has_open(row) for row in due.tolist()]]
        fleet.advance(due, step)
        for start in range(0, len(due), _ROWS_AT_ONCE):
            rows = due[start : start + _ROWS_AT_ONCE]
            for row, window in zip(rows.tolist(), fleet.windows(rows), strict=True):
                options = [bid for query in self.queries if (bid := self._bid(row, query, window, now, effects))]
                if options:
                    bids.append(best := max(options, key=lambda bid: bid.ranks[0]))
                    if best.query in self.lines:
                        self.lines[best.query].join(best.rows, best.ranks)

    def timeline(self, row: int, now: float) -> list[tuple[float, float, str]]:
        """The most likely state of each step in reach, as spans of time."""
        fleet, spec = self._fleet, self._fleet.spec
        rows = np.array([row])
        fleet.advance(rows[~fleet.lags(rows, fleet.step_at(now))], fleet.step_at(now))
        window = fleet.windows(rows, fleet.reach)[0]
        spans, start = [], window.first_step
        for state, run in groupby(smoothed(window).argmax(axis=1).tolist()):
            end = start + len(list(run))
            spans.append((start * spec.step_s, end * spec.step_s, spec.states[state]))
            start = end
        return spans

    def _has_open(self, row: int) -> bool:
        table = self._fleet.table
        requests = self._ledger.open_by_entity.get((table.model, table.names[row]), ())
        return any(self._desk.query_index[request.query] in self.queries for request in requests)

    def _bid(self, row: int, query: int, window: Window, now: float, effects: Effects) -> Bids | None:
        fleet, spec = self._fleet, self._fleet.spec
        asked, step = spec.queries[query], fleet.step_at(now)
        steps = np.arange(len(window.tables)) + window.first_step - fleet.origin
        allowed = steps <= step - int(spec.window_steps * _RIPE_SHARE)
        allowed &= steps + fleet.reach > step + asked.takes_s / spec.step_s
        allowed &= np.isnan(window.cells[:, len(spec.sensors) : fleet.stepper.effect_column]).all(axis=1)
        if self._askable is not None:
            allowed &= np.isin(steps, self._askable.get(row, ()))
        choice = (
            choose_past_step(spec, asked, window, allowed, asked.cost * spec.price_factor) if allowed.any() else None
        )
        if choice is None:
            return None
        rows = np.array([row])
        if hold := all_holds(fleet, self._ledger, rows, query, now)[0]:
            effects.held.append((spec.name, asked.name, Reason(hold).code))
            return None
        place, values = [choice[0]], np.array([choice[1] / spec.price_factor])
        cause = np.array([Reason.WORTH_IT], np.uint8)
        return Bids(
            self._desk, fleet, query, rows, steps[place], smoothed(window)[place], values, values - asked.cost, cause
        )
