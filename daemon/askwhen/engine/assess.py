"""Which entities want which query about now, before any responder has been considered."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askwhen.arrays import Floats, Ints, most
from askwhen.engine.desk import Desk
from askwhen.engine.effects import Effects
from askwhen.engine.fleet import Fleet
from askwhen.engine.intake import Turn
from askwhen.engine.ledger import Ledger
from askwhen.engine.lifecycle import Status
from askwhen.engine.reasons import Reason
from askwhen.engine.rows import NONE
from askwhen.engine.valuation import Valuation

MUST_RANK = 1e30
_WAIVED_FOR_MUST_ASK = (Reason.QUIET_HOURS, Reason.SILENCED, Reason.OUTAGE)
_SETTLED_SHARE = 0.25  # of its cost: an open query that is now worth less is cancelled


class Bids(NamedTuple):
    """Entities that want one query and are free to be sent it."""

    desk: Desk
    fleet: Fleet
    query: int
    rows: Ints
    abouts: Ints  # steps
    beliefs: Floats
    values: Floats
    ranks: Floats
    causes: NDArray[np.uint8]


class Assessment(NamedTuple):
    rows: Ints
    beliefs: Floats
    values: Floats  # [entity, query about now]
    earlier_reasons: NDArray[np.uint8]


class Assessor:
    def __init__(self, fleet: Fleet, desk: Desk, ledger: Ledger) -> None:
        self._fleet, self._desk, self._ledger = fleet, desk, ledger
        spec = fleet.spec
        self.scarce = {
            index
            for index, query in enumerate(spec.queries)
            if query.about == "now" and any(responder.limited for responder in ledger.responders_for(query.responder))
        }
        self.valuation = Valuation(spec, self.scarce)
        self._queries: list[int] = self.valuation.queries.tolist()
        self.column_of = np.zeros(len(spec.queries) + 1, np.intp)
        self.column_of[self._queries] = np.arange(len(self._queries))
        self._belief_rules = [
            (column, rule)
            for column, query in enumerate(self._queries)
            for rule in spec.queries[query].must_ask
            if rule.state is not None
        ]

    def assess(
        self, turn: Turn, now: float, idle_reason: Reason, queue: bool, bids: list[Bids], effects: Effects
    ) -> Assessment:
        """Marks each entity with a reason and appends its bids. With `queue`, those that lose may wait their turn."""
        fleet, rows = self._fleet, turn.rows
        table, marks = fleet.table, fleet.table.marks
        step, beliefs = fleet.step_at(now), fleet.beliefs(rows)
        earlier = marks["reason"][rows]
        if not self._queries:
            return Assessment(rows, beliefs, np.zeros((len(rows), 1)), earlier)
        regime = fleet.spec.regime_at(fleet.time_of(step))
        memory = fleet.memory(rows) if self.valuation.heeds_trust else None
        values = self.valuation.values(beliefs, regime, memory=memory)
        surplus = values - self.valuation.costs
        causes = (surplus > 0).view(np.uint8)  # 1 is WORTH_IT
        marks["reason"][rows] = Reason.NOT_WORTH_IT.value
        marks["query"][rows] = (
            self._queries[0] if len(self._queries) == 1 else self.valuation.queries[surplus.argmax(1)]
        )
        if self.scarce:
            table.waiting[rows] = np.nan
        if fleet.spec.audit_every_steps:
            self._add_audits(turn, step, fleet.spec.audit_every_steps, causes)
        for column, rule in self._belief_rules:
            causes[(beliefs[:, rule.state] >= rule.low) & (beliefs[:, rule.state] <= rule.high), column] = (
                Reason.MUST_ASK
            )
        stirring = np.maximum(marks["forced"][rows], table.open_query[rows]) != NONE
        stirring[causes.nonzero()[0]] = True
        if len(at := stirring.nonzero()[0]):
            turn = Turn(rows[at], turn.observed[at], turn.may_ask[at])
            self._cancel_overtaken(turn, values[at], now, effects)
            self._bid(turn, beliefs[at], values[at], causes[at], now, idle_reason, queue, bids)
        return Assessment(rows, beliefs, values, earlier)

    def _add_audits(self, turn: Turn, step: int, every_steps: int, causes: NDArray[np.uint8]) -> None:
        table, rows = self._fleet.table, turn.rows
        unasked = step - np.maximum(table.marks["asked"][rows], table.born[rows])
        if most(unasked) >= 0.75 * every_steps:
            # Each entity has its own interval, so that those that began together are not audited together.
            due = unasked >= every_steps * (0.75 + table.marks["key"][rows] % 64 / 128)
            causes[due & turn.observed & ~causes.any(axis=1), self.valuation.costs.argmin()] = Reason.AUDIT

    def _cancel_overtaken(self, turn: Turn, values: Floats, now: float, effects: Effects) -> None:
        """Cancel open queries that new readings have made pointless, or that stand in the way of a must-ask one."""
        table = self._fleet.table
        opened = table.open_query[turn.rows]
        if most(opened) == NONE:
            return
        marks, columns = table.marks, self.column_of[opened]
        forced = marks["forced"][turn.rows]
        cheap = values[np.arange(len(values)), columns] < _SETTLED_SHARE * self.valuation.costs[columns]
        seen = marks["seen"][turn.rows] == self._fleet.step_at(now)
        urgent = (forced != NONE) & (marks["forced_by"][turn.rows] == Reason.MUST_ASK)
        for place in np.flatnonzero((opened != NONE) & (cheap & seen | urgent)).tolist():
            row, name = int(turn.rows[place]), self._fleet.spec.queries[opened[place]].name
            request = next(
                each for each in self._ledger.open_by_entity[table.model, table.names[row]] if each.query == name
            )
            if urgent[place] and forced[place] == opened[place] and request.cause == "must_ask":
                marks["forced"][row] = NONE
            elif urgent[place] or request.cause == "worth_it":
                self._desk.close(
                    request, Status.CANCELLED, "superseded" if urgent[place] else "settled", None, now, effects
                )

    def _bid(
        self,
        turn: Turn,
        beliefs: Floats,
        values: Floats,
        causes: NDArray[np.uint8],
        now: float,
        idle_reason: Reason,
        queue: bool,
        bids: list[Bids],
    ) -> None:
        fleet, rows = self._fleet, turn.rows
        table, marks = fleet.table, fleet.table.marks
        step, forced, opened = fleet.step_at(now), marks["forced"][rows], table.open_query[rows]
        is_forced, is_open = forced != NONE, opened != NONE
        any_forced = most(is_forced)
        if any_forced:
            causes[is_forced] = 0
            causes[is_forced, self.column_of[forced[is_forced]]] = marks["forced_by"][rows[is_forced]]
        reasons = np.zeros(causes.shape, np.uint8)
        for column, query in enumerate(self._queries):
            spec, cause = fleet.spec.queries[query], causes[:, column]
            holds = self._desk.holds(rows, query, now)
            if self._belief_rules:
                holds[(cause == Reason.MUST_ASK) & np.isin(holds, _WAIVED_FOR_MUST_ASK)] = 0
            if any_forced:
                holds[is_forced & (cause == Reason.MUST_ASK)] = 0
                marks["forced"][rows[(cause == Reason.ESCALATED) & (holds > 0)]] = NONE
            if spec.when == "observed":
                holds[(holds == 0) & ~turn.observed & ~is_forced] = Reason.AWAITING_OBSERVATION
            holds[(holds == 0) & ~turn.may_ask] = idle_reason
            reasons[:, column] = holds * ((cause > 0) & (cause != Reason.AUDIT))
            at = ((cause > 0) & (holds == 0) & ~is_open).nonzero()[0]
            if not len(at):
                continue
            ranks = values[at, column] - spec.cost
            if query in self.scarce:
                if price := max(responder.price for responder in self._ledger.responders_for(spec.responder)):
                    regime = fleet.spec.regime_at(fleet.time_of(step))
                    memory = fleet.memory(turn.rows[at]) if self.valuation.heeds_trust else None
                    ranks = self.valuation.values(beliefs[at], regime, price, memory)[:, column] - spec.cost
                ranks[cause[at] == Reason.MUST_ASK] = MUST_RANK
                if queue:
                    waits = (cause[at] != Reason.AUDIT) & (is_forced[at] | (spec.when != "observed"))
                    table.waiting[rows[at[waits]], query] = ranks[waits]
            abouts = np.full(len(at), step)
            bids.append(
                Bids(self._desk, fleet, query, rows[at], abouts, beliefs[at], values[at, column], ranks, cause[at])
            )
        closest = (np.where(causes > 0, 0, -MUST_RANK) + values - self.valuation.costs).argmax(axis=1)
        marks["reason"][rows] = np.where(is_open, Reason.ALREADY_OPEN, reasons[np.arange(len(rows)), closest])
        marks["query"][rows] = np.where(is_open, opened, self.valuation.queries[closest])
