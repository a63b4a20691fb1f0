"""Drives the engine through a history, and plays the people who answer it."""

import heapq
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from askwhen.arrays import Bools, Floats, Ints
from askwhen.backtest.history_data import History
from askwhen.backtest.steps import Steps, runs
from askwhen.engine.engine import Engine
from askwhen.engine.events import Answer, Batch, Observations
from askwhen.engine.lifecycle import Request
from askwhen.specs.model import ModelSpec

Progress = Callable[[float], None]  # takes the share that is done


@dataclass(eq=False)
class Replay:
    """What the engine did, by cell. A query stands at the step that it is about."""

    beliefs: Floats  # [cell, state], after the step's answers
    actions: Ints  # [cell]
    queries: Ints  # [cell]; -1 for none, and the dearest where there were several
    answered: Bools  # [cell, query]
    query_counts: Ints  # [query]
    rejected: Counter[str] = field(default_factory=Counter)  # by reason


class Player:
    """`answers` [cell, query] reach the engine only through its own requests."""

    def __init__(self, engine: Engine, spec: ModelSpec, history: History, steps: Steps, answers: Ints) -> None:
        self._engine, self._spec = engine, spec
        self._history, self._steps, self._answers = history, steps, answers
        self._entity_index = {name: index for index, name in enumerate(history.entities)}
        self._query_index = {query.name: index for index, query in enumerate(spec.queries)}
        self._first_step = int(steps.step[0])
        self._cell_keys = (steps.step - self._first_step) * len(history.entities) + steps.entity
        self._awaited: list[tuple[float, int, Answer]] = []  # a heap, by the time of arrival
        self._now = -np.inf
        self._request_count = 0
        self._replay = Replay(
            beliefs=np.zeros((len(steps), len(spec.states))),
            actions=np.zeros(len(steps), np.int64),
            queries=np.full(len(steps), -1),
            answered=np.zeros(answers.shape, bool),
            query_counts=np.zeros(len(spec.queries), np.int64),
        )

    def play(self, progress: Progress | None = None) -> Replay:
        history, steps, replay, name = self._history, self._steps, self._replay, self._spec.name
        fleet = self._engine.fleets[name]
        entity_names = np.array(history.entities, object)
        names = entity_names[history.entity[steps.order]].tolist()
        times, readings = history.times[steps.order], history.readings[steps.order]
        askable = (steps.labels >= 0)[steps.row_cells[steps.order]]
        fleet_rows, known = np.full(len(history.entities), -1), 0
        cells = list(runs(steps.step))
        row_bounds = steps.bounds[[*(first for first, _ in cells), len(steps)]]
        nows, row_starts = np.maximum.reduceat(times, row_bounds[:-1]).tolist(), row_bounds.tolist()
        for index, (first, stop) in enumerate(cells):
            rows, now = slice(row_starts[index], row_starts[index + 1]), nows[index]
            while self._awaited and self._awaited[0][0] <= now:
                self._deliver()
            observations = Observations(names[rows], times[rows], readings[rows], askable=askable[rows])
            self._process(Batch({name: observations}), now)
            while self._awaited and self._spec.step_at(self._awaited[0][0]) <= steps.step[first]:
                self._deliver()
            entities = steps.entity[first:stop]
            present = fleet_rows[entities]
            if len(fleet.table) > known:
                known = len(fleet.table)
                present = fleet_rows[entities] = fleet.rows(entity_names[entities].tolist())
            replay.beliefs[first:stop] = fleet.beliefs(present)
            replay.actions[first:stop] = fleet.actions(present)
            if progress and not index % 64:
                progress(first / len(steps))
        return replay

    def _deliver(self) -> None:
        """Hand over the answers that come next."""
        due, answers = self._awaited[0][0], []
        while self._awaited and self._awaited[0][0] == due:
            answers.append(heapq.heappop(self._awaited)[2])
        self._process(Batch(answers=answers, ask=False), max(due, self._now))

    def _process(self, batch: Batch, now: float) -> None:
        self._now = now
        effects = self._engine.process(batch, now)
        for request in effects.requests:
            self._take(request)
        for outcome, _ in effects.outcomes:
            if outcome.request and outcome.outcome == "answered":
                self._replay.answered[self._cell(outcome.request), self._query_index[outcome.request.query]] = True
        for rejection in effects.rejected:
            self._replay.rejected[rejection.reason] += rejection.amount

    def _cell(self, request: Request) -> int | None:
        steps_in = self._spec.step_at(request.about) - self._first_step
        key = steps_in * len(self._entity_index) + self._entity_index[request.entity]
        cell = int(self._cell_keys.searchsorted(key))
        return cell if cell < len(self._cell_keys) and self._cell_keys[cell] == key else None

    def _take(self, request: Request) -> None:
        replay, queries = self._replay, self._spec.queries
        query, cell = self._query_index[request.query], self._cell(request)
        replay.query_counts[query] += 1
        if cell is None:
            return
        if replay.queries[cell] < 0 or queries[replay.queries[cell]].cost < queries[query].cost:
            replay.queries[cell] = query
        if (answer := self._answers[cell, query]) >= 0:
            self._request_count += 1
            arrival = self._now + queries[query].takes_s
            heapq.heappush(self._awaited, (arrival, self._request_count, Answer(request.id, request.answers[answer])))
