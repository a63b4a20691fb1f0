"""Which entities want which query about now, before any responder has been considered."""

from typing import NamedTuple

import numpy as np

from askwhen.arrays import Codes, Floats, Ints, most
from askwhen.engine.desk import Desk
from askwhen.engine.effects import Effects
from askwhen.engine.events import Batch
from askwhen.engine.fleet import Fleet
from askwhen.engine.holds import all_holds, own_holds
from askwhen.engine.intake import Turn
from askwhen.engine.ledger import Ledger
from askwhen.engine.lifecycle import Happening, Request
from askwhen.engine.reasons import IS_RESPONDERS_LIMIT, Reason
from askwhen.engine.rows import NONE
from askwhen.engine.valuation import Valuation
from askwhen.engine.waiting import waiting_lines

MUST_RANK = 1e30
# Added to a rank, by cause.
_PRECEDENCE = np.array([{Reason.MUST_ASK: MUST_RANK, Reason.ESCALATED: 1e25}.get(reason, 0.0) for reason in Reason])
_AWAITING = np.uint8(Reason.AWAITING_OBSERVATION)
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
    causes: Codes


class Assessment(NamedTuple):
    rows: Ints
    beliefs: Floats
    values: Floats  # [entity, query about now]
    earlier_reasons: Codes


class Assessor:
    def __init__(self, fleet: Fleet, desk: Desk, ledger: Ledger) -> None:
        self._fleet, self._desk, self._ledger = fleet, desk, ledger
        spec = fleet.spec
        self.lines = waiting_lines(fleet, ledger, "now")
        self.valuation = Valuation(spec, set(self.lines))
        self._queries: list[int] = self.valuation.queries.tolist()
        self.column_of = np.zeros(len(spec.queries) + 1, np.intp)
        self.column_of[self._queries] = np.arange(len(self._queries))
        self._can_force = any(query.must_ask or query.escalate_to is not None for query in spec.queries)
        self._belief_rules = [
            (column, rule)
            for column, query in enumerate(self._queries)
            for rule in spec.queries[query].must_ask
            if rule.state is not None
        ]

    def assess(self, turn: Turn, now: float, batch: Batch, bids: list[Bids], effects: Effects) -> Assessment:
        """Marks each entity with a reason, and appends its bids."""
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
        for query in self.lines:
            table.waiting[rows, query] = np.nan
        if fleet.spec.audit_every_steps:
            self._add_audits(turn, step, fleet.spec.audit_every_steps, causes)
        for column, rule in self._belief_rules:
            causes[(beliefs[:, rule.state] >= rule.low) & (beliefs[:, rule.state] <= rule.high), column] = (
                Reason.MUST_ASK
            )
        stirring = table.open_query[rows] != NONE
        stirring[causes.nonzero()[0]] = True
        if self._can_force:
            stirring[marks["forced"][rows].nonzero()[0]] = True
        if len(at := stirring.nonzero()[0]):
            turn = Turn(rows[at], turn.observed[at], turn.may_ask[at])
            self._cancel_overtaken(turn, values[at], now, effects)
            self._bid(turn, Assessment(turn.rows, beliefs[at], values[at], earlier[at]), causes[at], now, batch, bids)
        return Assessment(rows, beliefs, values, earlier)

    def _add_audits(self, turn: Turn, step: int, every_steps: int, causes: Codes) -> None:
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
        cheap = values[np.arange(len(values)), columns] < _SETTLED_SHARE * self.valuation.costs[columns]
        seen = marks["seen"][turn.rows] == self._fleet.step_at(now)
        urgent = marks["forced"][turn.rows] == Reason.MUST_ASK
        for place in np.flatnonzero((opened != NONE) & (cheap & seen | urgent.any(axis=1))).tolist():
            row, name = int(turn.rows[place]), self._fleet.spec.queries[opened[place]].name
            request = next(
                each for each in self._ledger.open_by_entity[table.model, table.names[row]] if each.query == name
            )
            if request.cause == Reason.MUST_ASK.code:
                marks["forced"][row, opened[place]] = 0
            elif any(self._could_replace(request, query, now) for query in np.flatnonzero(urgent[place]).tolist()):
                self._desk.close(request, Happening.CANCEL, "superseded", None, now, effects)
            elif (
                request.cause == Reason.WORTH_IT.code and not urgent[place].any() and not self._is_awaited(request, now)
            ):
                self._desk.close(request, Happening.CANCEL, "settled", None, now, effects)

    def _is_awaited(self, request: Request, now: float) -> bool:
        """A quiet login that replaces a risky one in its step must not call off the risky one's challenge."""
        query = self._fleet.spec.queries[self._desk.query_index[request.query]]
        return query.when == "observed" and self._fleet.step_at(request.asked) == self._fleet.step_at(now)

    def _could_replace(self, request: Request, query: int, now: float) -> bool:
        freed = self._ledger.responders_for(request.responder)
        needed = self._ledger.responders_for(self._fleet.spec.queries[query].responder)
        return all(responder.room(now, freed=responder in freed) > 0 for responder in needed)

    def _bid(self, turn: Turn, found: Assessment, causes: Codes, now: float, batch: Batch, bids: list[Bids]) -> None:
        fleet, rows, marks = self._fleet, turn.rows, self._fleet.table.marks
        opened = fleet.table.open_query[rows]
        is_open, reasons = opened != NONE, np.zeros(causes.shape, np.uint8)
        for column, query in enumerate(self._queries):
            spec, cause, forced = fleet.spec.queries[query], causes[:, column], marks["forced"][rows, query]
            holds = self._holds(rows, query, cause, forced, now)
            if spec.when == "observed":
                # What a responder's limit has refused stays refused, so that the action does not fall back to rest.
                refused = np.where(IS_RESPONDERS_LIMIT[found.earlier_reasons], found.earlier_reasons, _AWAITING)
                np.copyto(holds, refused, where=(holds == 0) & ~turn.observed & (forced == 0))
            holds[(holds == 0) & ~turn.may_ask] = _AWAITING if batch.ask else Reason.CATCHING_UP
            reasons[:, column] = holds * ((cause > 0) & (cause != Reason.AUDIT))
            if not len(at := ((cause > 0) & (holds == 0) & ~is_open).nonzero()[0]):
                continue
            beliefs, values = found.beliefs[at], found.values[at, column]
            ranks = self._worth(rows[at], query, beliefs, values, now) - spec.cost + _PRECEDENCE[cause[at]]
            if batch.sweep and query in self.lines:
                waits = (cause[at] != Reason.AUDIT) & ((forced[at] > 0) | (spec.when != "observed"))
                self.lines[query].join(rows[at[waits]], ranks[waits])
            abouts = np.full(len(at), fleet.step_at(now))
            bids.append(Bids(self._desk, fleet, query, rows[at], abouts, beliefs, values, ranks, cause[at]))
        closest = (_PRECEDENCE[causes] - (causes == 0) * MUST_RANK + found.values - self.valuation.costs).argmax(axis=1)
        marks["reason"][rows] = np.where(is_open, Reason.ALREADY_OPEN, reasons[np.arange(len(rows)), closest])
        marks["query"][rows] = np.where(is_open, opened, self.valuation.queries[closest])

    def _holds(self, rows: Ints, query: int, cause: Codes, forced: Codes, now: float) -> Codes:
        """A rule on the belief meets only the entity's own holds, and an alarm none. Writes `forced` into `cause`."""
        holds = all_holds(self._fleet, self._ledger, rows, query, now)
        if self._belief_rules:
            np.copyto(holds, own_holds(self._fleet, rows, query, now), where=cause == Reason.MUST_ASK)
        if most(forced):
            np.copyto(cause, forced, where=(forced > 0) & (cause != Reason.MUST_ASK))
            holds[forced == Reason.MUST_ASK] = 0
            self._fleet.table.marks["forced"][rows[holds > 0], query] = 0  # an escalation that is held lapses
        return holds

    def _worth(self, rows: Ints, query: int, beliefs: Floats, values: Floats, now: float) -> Floats:
        """The values, or higher ones where the responder has a price: a later query would be dearer than this."""
        fleet = self._fleet
        price = max(each.price for each in self._ledger.responders_for(fleet.spec.queries[query].responder))
        if not price:
            return values
        regime = fleet.spec.regime_at(fleet.time_of(fleet.step_at(now)))
        memory = fleet.memory(rows) if self.valuation.heeds_trust else None
        return self.valuation.values(beliefs, regime, price, memory)[:, self.column_of[query]]
