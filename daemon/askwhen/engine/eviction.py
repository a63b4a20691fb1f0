"""Forgets entities that are idle, or that must make way, but never one that matters."""

import numpy as np

from askwhen.arrays import Bools, Ints
from askwhen.engine.effects import Effects
from askwhen.engine.fleet import Fleet
from askwhen.engine.ledger import Ledger, rate_key
from askwhen.engine.reasons import Reason
from askwhen.engine.rows import NEVER, NONE
from askwhen.specs.model import SiteSpec

_SUSPICIOUS_RISK = 1.25  # times the risk of an entity about which nothing is known
_EVICTED_SHARE = 0.01  # of a full fleet, at once: looking for victims costs a pass over all of it
_MOST_EVICTED = 4096


class Evictor:
    def __init__(self, fleet: Fleet, ledger: Ledger, site: SiteSpec) -> None:
        self._fleet, self._ledger, self._most = fleet, ledger, site.max_entities
        spec = fleet.spec
        self._idle_steps = site.evict_after_s / spec.step_s
        self._rate_steps = (
            max((rate.period_s for query in spec.queries for rate in query.rates), default=0) / spec.step_s
        )
        self._unknown = spec.initial @ np.linalg.matrix_power(spec.regimes[0].transitions, 1 << 20)
        self._hopeless_step = NEVER

    def evict_idle(self, rows: Ints, step: int, effects: Effects) -> Ints:
        """Returns the rows that stay. After this long a belief is at rest, whatever it is."""
        idle = self._fleet.table.marks["seen"][rows] < step - self._idle_steps
        if idle.any():
            self._fleet.advance(rows[idle], step)
            idle[idle] = self._expendable(rows[idle], step)
            self.forget(rows[idle], effects)
        return rows[~idle]

    def make_room(self, wanted: int, spared: Ints, step: int, effects: Effects) -> int:
        """How many of `wanted` new entities fit. Those heard from least, as invented names are, make way first."""
        table = self._fleet.table
        missing = len(table) + wanted - self._most
        if missing > 0 and step != self._hopeless_step:
            marks = table.marks
            eligible = table.alive & (marks["reason"] == Reason.NOT_WORTH_IT)
            eligible[spared[spared != NONE]] = False
            rows = np.flatnonzero(eligible)
            rows = rows[self._expendable(rows, step)]
            # Where the resting belief is itself alarming, as with a state that nobody leaves, risk tells nothing.
            rows = rows[self._fleet.actions(rows) == self._fleet.resting_action(step)]
            order = np.minimum(marks["observations"][rows], 8) * 2.0**40 + marks["seen"][rows]
            count = max(missing, min(int(self._most * _EVICTED_SHARE), _MOST_EVICTED))
            if count < len(rows):
                rows = rows[np.argpartition(order, count)[:count]]
            elif len(table) > _MOST_EVICTED:
                self._hopeless_step = step
            self.forget(rows, effects)
        return max(0, min(wanted, self._most - len(table)))

    def forget(self, rows: Ints, effects: Effects) -> None:
        table, spec = self._fleet.table, self._fleet.spec
        for row, published in zip(rows.tolist(), table.marks["published"][rows].tolist(), strict=True):
            effects.forgotten.append((spec.name, table.names[row], published != NONE))
            for query in spec.queries:
                self._ledger.entity_asks.drop(rate_key(spec.name, query.name, table.names[row]))
        if len(rows):
            self._fleet.remove(rows)

    def _expendable(self, rows: Ints, step: int) -> Bools:
        fleet, table = self._fleet, self._fleet.table
        marks, costs = table.marks, fleet.action_costs(step)[fleet.resting_action(step)]
        usual_risk = max(costs @ self._unknown, costs @ fleet.spec.initial)
        busy = np.zeros(len(table.alive), bool)
        busy[[table.index[entity] for model, entity in self._ledger.open_by_entity if model == table.model]] = True
        expendable: Bools = ~busy[rows] & (fleet.beliefs(rows) @ costs <= _SUSPICIOUS_RISK * usual_risk + 1e-12)
        expendable &= ~marks["forced"][rows].any(axis=1) & (marks["asked"][rows] <= step - self._rate_steps)
        expendable &= marks["ready"][rows].max(axis=1, initial=NEVER) <= step
        return expendable
