"""Opens and closes one model's queries, and keeps each entity's own limits."""

from bisect import bisect_right
from hashlib import blake2b

import numpy as np

from askwhen.arrays import distinct
from askwhen.engine.cells import Cells
from askwhen.engine.effects import Closed, Effects
from askwhen.engine.fleet import Fleet
from askwhen.engine.ledger import Ledger, rate_key
from askwhen.engine.lifecycle import TRANSITIONS, Happening, Request, Status
from askwhen.engine.reasons import Reason, describe
from askwhen.engine.rows import NEVER, NONE
from askwhen.specs.query import QuerySpec
from askwhen.specs.sensor import SensorSpec


class Desk:
    def __init__(self, fleet: Fleet, ledger: Ledger, secret: bytes) -> None:
        self._fleet, self._ledger, self._secret = fleet, ledger, secret
        self._queries = fleet.spec.queries
        self.query_index = {query.name: index for index, query in enumerate(self._queries)}
        self._about_now = [index for index, query in enumerate(self._queries) if query.about == "now"]
        self._opened = 0
        self._told: dict[int, list[tuple[int, int, int, int]]] = {}  # row, step, column, code; by the step to filter to
        self.stirred: list[int] = []  # rows whose query has closed, and that need a new decision

    def open(
        self, row: int, query: int, about: int, belief: list[float], value: float, cause: Reason, now: float
    ) -> Request:
        fleet, spec = self._fleet, self._queries[query]
        model, table = fleet.spec, fleet.table
        entity, step = table.names[row], fleet.step_at(now)
        self._opened += 1
        id = blake2b(f"{model.name} {self._opened} {now!r} {entity}".encode(), key=self._secret, digest_size=12)
        expires = now + spec.expires_s
        if spec.about == "past":
            table.waiting[row, query] = np.nan
            expires = min(expires, fleet.time_of(about + fleet.reach))
        else:
            table.open_query[row] = query
            table.marks["asked"][row] = step
            forced = table.marks["forced"][row]
            for sibling in self._about_now:
                table.waiting[row, sibling] = np.nan
                if sibling == query or forced.item(sibling) == Reason.ESCALATED:
                    forced[sibling] = 0
                self._rest(row, sibling, step + 1, Reason.COOLDOWN)
        if spec.cooldown_s:
            self._rest(row, query, fleet.position_at(now + spec.cooldown_s), Reason.COOLDOWN)
        if spec.rates:
            key = rate_key(model.name, spec.name, entity)
            times = [*self._ledger.entity_asks.get(key, ()), now][-max(rate.count for rate in spec.rates) - 1 :]
            self._ledger.entity_asks.put(key, times)
            self._rest_for_rates(row, query, times)
        request = Request(
            id.hexdigest(),
            model.name,
            entity,
            spec.name,
            spec.responder,
            fleet.time_of(about),
            spec.answers,
            expires,
            value,
            spec.cost,
            dict(zip(model.states, belief, strict=True)),
            describe(cause, spec.name, value, spec.cost),
            cause.code,
            now,
        )
        self._ledger.add(request)
        return request

    def close(
        self, request: Request, happening: Happening, why: str, answer: str | None, now: float, effects: Effects
    ) -> Status:
        fleet, query = self._fleet, self.query_index[request.query]
        spec, table = self._queries[query], fleet.table
        status = Status(TRANSITIONS[self._ledger.tickets[request.id].status, happening])
        row = table.index[request.entity]
        next_step = fleet.step_at(request.asked) + 1
        if spec.about == "past":
            table.plan_due[row] |= status == Status.ANSWERED
        elif request.id in self._ledger.open:
            table.open_query[row] = NONE
        if answer is not None:
            failed = spec.otherwise is not None and self._is_bad_sign(request, spec, answer)
            because = Reason.JUST_FAILED if failed else Reason.NOT_FRESH
            for sibling in self._about_now if spec.about == "now" else ():
                self._rest(row, sibling, next_step, because)
            if spec.fresh_after_s:
                self._rest(row, query, fleet.position_at(now + spec.fresh_after_s), because)
        elif status != Status.EXPIRED:
            because = Reason.DECLINED if status == Status.DECLINED else Reason.COOLDOWN
            self._rest(row, query, fleet.position_at(request.expires), because)
        if spec.escalate_to is not None and status in (Status.DECLINED, Status.EXPIRED):
            status, forced = Status.ESCALATED, table.marks["forced"][row]
            is_must = request.cause == Reason.MUST_ASK.code or forced[spec.escalate_to] == Reason.MUST_ASK
            forced[spec.escalate_to] = Reason.MUST_ASK if is_must else Reason.ESCALATED
            if table.marks["ready"][row, spec.escalate_to] == next_step:
                table.marks["ready"][row, spec.escalate_to] = NEVER
        self._ledger.settle(request, status, answer)
        effects.closed.append(Closed(request, status, why, answer, now))
        self.stirred.append(row)
        return status

    def _is_bad_sign(self, request: Request, query: QuerySpec, answer: str) -> bool:
        """The answer makes it dearer to leave the entity at its resting action."""
        fleet, step = self._fleet, self._fleet.step_at(request.asked)
        stakes = fleet.action_costs(step)[fleet.resting_action(step)]
        before = np.array([request.belief.get(state, 0.0) for state in fleet.spec.states])
        after = before * query.likelihood[:, query.answers.index(answer)]
        return bool(after @ stakes * before.sum() >= before @ stakes * after.sum())

    def answer_index(self, query: QuerySpec, raw: str | float | bool | None) -> int:
        """Raises Rejected for anything that is not one of the query's answers."""
        if raw in query.answers:
            return query.answers.index(raw)
        code = SensorSpec(query.name, "sample", () if query.edges else query.answers).encode(raw)
        if code == -np.inf:
            return NONE
        return bisect_right(query.edges, code) if query.edges else int(code)

    def tell(self, row: int, column: int, code: int, time: float, now: float) -> None:
        """Put an answer on its step, or on the nearest that can still be reached. `flush` filters it in."""
        fleet, table = self._fleet, self._fleet.table
        until = fleet.step_at(now)
        if fleet.lags(row, until):
            until = max(int(table.step[row]), min(fleet.step_at(time), until))
        told = self._told.setdefault(until, [])
        told.append(
            (row, min(max(fleet.step_at(time), until - fleet.reach + 1, int(table.born[row])), until), column, code)
        )
        offset = fleet.stepper.effect_offsets.get(column - fleet.stepper.sensor_count)
        if offset is not None:
            told.append((row, until, fleet.stepper.effect_column, offset + code))
        self.stirred.append(row)

    def flush(self) -> None:
        while self._told:
            rows, steps, columns, codes = np.array(self._told.pop(until := min(self._told))).T
            cells = Cells(rows, steps, columns, codes.astype(np.float32), np.zeros(len(rows), np.int16))
            self._fleet.write(distinct(rows), cells, until)

    def reindex(self) -> None:
        """Bring the fleet's arrays in line with the ledger."""
        table = self._fleet.table
        table.open_query[:] = NONE
        for request in self._ledger.open.values():
            if request.model == table.model and self.query_index[request.query] in self._about_now:
                table.open_query[table.index[request.entity]] = self.query_index[request.query]

    def reapply_rates(self) -> None:
        """Work each entity's limit out again, because the rates may have changed."""
        table = self._fleet.table
        table.marks["ready"][table.marks["not_ready_because"] == Reason.ENTITY_LIMIT] = NEVER
        for key, times in self._ledger.entity_asks.items():
            model, query, entity = key.split("\x1f", 2)
            if model == table.model and query in self.query_index and entity in table.index:
                self._rest_for_rates(table.index[entity], self.query_index[query], times)

    def _rest_for_rates(self, row: int, query: int, times: list[float]) -> None:
        for rate in self._queries[query].rates:
            if 0 < rate.count <= len(times):
                self._rest(row, query, self._fleet.position_at(times[-rate.count] + rate.period_s), Reason.ENTITY_LIMIT)

    def _rest(self, row: int, query: int, position: float, because: Reason) -> None:
        marks = self._fleet.table.marks
        if position >= marks["ready"].item(row, query):
            marks["ready"][row, query] = position
            marks["not_ready_because"][row, query] = because
