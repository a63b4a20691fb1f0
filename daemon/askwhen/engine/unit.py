"""Everything that the engine keeps for one model, and that model's part in a batch."""

from itertools import compress

import numpy as np

from askwhen.arrays import Ints, distinct
from askwhen.engine.announce import changes_to_announce
from askwhen.engine.assess import Assessment, Assessor, Bids
from askwhen.engine.desk import Desk
from askwhen.engine.effects import Decisions, Effects, State, Verdict
from askwhen.engine.events import Batch, Observations
from askwhen.engine.eviction import Evictor
from askwhen.engine.fingerprints import Fingerprints
from askwhen.engine.fleet import Fleet
from askwhen.engine.intake import Intake, Turn
from askwhen.engine.ledger import Ledger
from askwhen.engine.reasons import HOLDS, Reason, describe
from askwhen.engine.review import Reviewer
from askwhen.engine.rows import NONE
from askwhen.engine.sweep import Sweep
from askwhen.specs.model import ModelSpec, SiteSpec


class Unit:
    def __init__(
        self, spec: ModelSpec, site: SiteSpec, ledger: Ledger, fingerprints: Fingerprints, secret: bytes, durable: bool
    ) -> None:
        self.spec, self._ledger = spec, ledger
        self.fleet = fleet = Fleet(spec, durable)
        self.desk = Desk(fleet, ledger, secret)
        self.evictor = Evictor(fleet, ledger, site)
        self.intake = Intake(fleet, fingerprints, self.evictor)
        self.assessor = Assessor(fleet, self.desk, ledger)
        self.reviewer = Reviewer(fleet, self.desk, ledger)
        self.sweep = Sweep(fleet)

    def assess(self, batch: Batch, now: float, bids: list[Bids], effects: Effects) -> Assessment | None:
        """Take the model's observations, and assess every entity that has reason for a new decision."""
        fleet, table, step = self.fleet, self.fleet.table, self.fleet.step_at(now)
        turns = []
        observations = batch.observations.get(self.spec.name)
        if observations and batch.ask and not batch.sweep and len(observations.entities) < len(table):
            fleet.keep_up(step - 1)
        if observations and observations.entities:
            turns += self.intake.take(observations, now, not batch.ask, effects)
            for turn in turns if self.reviewer.queries and observations.askable is not None else ():
                self.reviewer.allow_only(turn.rows[turn.may_ask], step)
        if batch.sweep and self.sweep.busy(step):
            rows = self.evictor.evict_idle(self.sweep.next_rows(step), step, effects)
            # An entity that spoke in the last step will probably speak in this one: evidence comes before a query.
            silent = (table.marks["seen"][rows] < step - 1) | self.sweep.thorough
            turns.append(Turn(rows, np.zeros(len(rows), bool), silent | np.isfinite(table.waiting[rows]).any(axis=1)))
        if self.desk.stirred:
            rows = distinct(np.array(self.desk.stirred))
            self.desk.stirred.clear()
            fleet.mark(rows := rows[table.alive[rows]])
            turns.append(Turn.unobserved(rows if batch.ask else rows[~fleet.lags(rows, step)], batch.sweep))
        if batch.sweep and batch.ask:
            turns += [Turn.unobserved(line.next_up(now), True) for line in self.assessor.lines.values()]
            self.reviewer.call_waiting(now)
        turns = [turn for turn in turns if len(turn.rows)]
        assessment = None
        if turns:
            turn = Turn.merged(turns)
            fleet.advance(turn.rows, step)
            if not batch.ask:
                turn.may_ask[:] = False
            assessment = self.assessor.assess(turn, now, batch, bids, effects)
            if self.reviewer.queries:
                self.reviewer.schedule(turn.rows, step)
        if self.reviewer.queries and batch.ask and batch.plans != 0:
            self.reviewer.plan(now, batch.plans, bids, effects)
        return assessment

    def conclude(self, assessment: Assessment, now: float, effects: Effects) -> None:
        """Choose the actions, now that it is known which queries were sent."""
        fleet, rows, beliefs = self.fleet, assessment.rows, assessment.beliefs
        marks, step = fleet.table.marks, fleet.step_at(now)
        expected_costs = beliefs @ fleet.action_costs(step).T
        actions = fleet.actions(rows, expected_costs)
        reasons, queries = marks["reason"][rows], marks["query"][rows]
        changed = reasons != assessment.earlier_reasons
        values = assessment.values
        values = (
            values[:, 0] if values.shape[1] == 1 else values[np.arange(len(rows)), self.assessor.column_of[queries]]
        )
        if fleet.changes is not None:
            fleet.mark(rows[changed])
        if len(places := changes_to_announce(fleet, rows, actions, expected_costs, step)):
            changed[places] = True
            fleet.mark(rows[places])
            announced = zip(rows[places].tolist(), beliefs[places].tolist(), actions[places].tolist(), strict=True)
            effects.states += [State(self.spec.name, fleet.table.names[row], now, *rest) for row, *rest in announced]
        effects.decisions.append(
            Decisions(self.spec.name, now, rows, beliefs, actions, queries, values, reasons, changed)
        )

    def states(self, rows: Ints, now: float) -> list[State]:
        fleet = self.fleet
        columns = zip(rows.tolist(), fleet.beliefs(rows).tolist(), fleet.actions(rows).tolist(), strict=True)
        return [State(self.spec.name, fleet.table.names[row], now, belief, action) for row, belief, action in columns]

    def explanations(self, rows: Ints, now: float) -> list[tuple[Reason, str | None, float, float]]:
        """Each entity's last reason, with the query that it is about, that query's present value and its cost."""
        fleet, valuation = self.fleet, self.assessor.valuation
        if not len(valuation.queries):
            return [(Reason.NOT_WORTH_IT, None, 0.0, 0.0)] * len(rows)
        marks = fleet.table.marks
        regime = self.spec.regime_at(fleet.time_of(fleet.step_at(now)))
        values = valuation.values(fleet.beliefs(rows), regime, memory=fleet.memory(rows))
        columns = self.assessor.column_of[marks["query"][rows]]
        chosen = zip(
            marks["reason"][rows].tolist(),
            valuation.queries[columns].tolist(),
            values[np.arange(len(rows)), columns].tolist(),
            strict=True,
        )
        queries = self.spec.queries
        return [(Reason(reason), queries[query].name, value, queries[query].cost) for reason, query, value in chosen]

    def give_verdicts(self, observations: Observations, now: float, effects: Effects) -> None:
        """For those that have just been decided on, which leaves out an old backlog that nobody still waits for."""
        fleet, step = self.fleet, self.fleet.step_at(now)
        found = fleet.rows([observations.entities[place] for place in observations.replies]).tolist()
        decided = [row != NONE and fleet.table.step[row] == step for row in found]
        places, rows = compress(observations.replies, decided), np.array(found)[decided]
        for place, state, (reason, query, value, cost) in zip(
            places, self.states(rows, now), self.explanations(rows, now), strict=True
        ):
            opened = self._ledger.open_by_entity.get((state.model, state.entity), ())
            about_now = (each for each in opened if self.desk.query_index[each.query] not in self.reviewer.queries)
            held = reason.code if reason in HOLDS and reason != Reason.NOT_FRESH else None
            why = describe(reason, query, value, cost)
            if place in self.intake.unheard:
                held, why = "too_late", "the observation is older than the window, and was not used"
                fallbacks = (each.otherwise for each in self.spec.queries if each.otherwise is not None)
                state = state._replace(action=next(fallbacks, state.action))
            effects.verdicts.append(Verdict(observations.replies[place], state, next(about_now, None), why, held))
