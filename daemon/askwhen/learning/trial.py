"""Plays a candidate's held-out tables through the planner and the live learning, to find what it would cost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from askwhen.arrays import Bools, Floats, Ints
from askwhen.evidence.base import Evidence, Outcomes, Step, Table
from askwhen.evidence.trust import Trust
from askwhen.inference.update import predict, row_sums
from askwhen.learning.candidate import Candidate, Study
from askwhen.planning.lookahead import Ask, Policy, solve
from askwhen.specs.model import ModelSpec

_LANE_STEPS = 1024
_MOST_SCORED_STEPS = 100_000
_BLOCK_DWELLS = 8  # costs this far apart are taken to be independent
_DOUBTED_ERRORS = 2.5


@dataclass(frozen=True, eq=False)
class Trial:
    candidate: Candidate
    price_factor: float
    cost: float  # a step, on the readings as they are
    cost_with_faults: float
    block_costs: Floats  # [block]: the sum of those two, by stretch of steps
    queries_per_step: float
    confidence: Floats  # [scored step]: the belief in the likeliest state, before any answer
    right: Bools  # [scored step]: it was that state


class _Replay(Evidence):
    """Takes each step's table in place of its readings."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec

    def table(self, step: Step, memory: Floats) -> Table:
        states = len(self._spec.states)
        return Table(step.readings.reshape(-1, states, states).astype(float), np.zeros((len(memory), states)), memory)

    def outcomes(self, regime: int) -> Outcomes:
        return self._spec.evidence.outcomes(regime)


def try_out(study: Study, candidate: Candidate, truth: Ints, price_factors: Sequence[float]) -> Trial:
    """The trial at the first price factor, or at one that clearly beats it.

    Answers come at once, and no responder is ever busy.
    """
    spec = study.compiled(candidate.section)
    steps = _lanes(study.timeline.scored)
    costs, asked, confidence, right = _Player(study, spec, candidate, price_factors).play(steps, truth)
    scored = study.timeline.scored[steps] & (steps >= 0)
    costs *= scored[:, None, None] / scored.sum()
    block_steps = min(round(_BLOCK_DWELLS * study.dynamics.dwell_steps), len(steps))
    blocks = np.add.reduceat(costs.sum(axis=2), np.arange(0, len(steps), block_steps)).swapaxes(0, 1)
    blocks = blocks.reshape(len(price_factors), -1)
    best = clear_winner(blocks, _DOUBTED_ERRORS)
    cost, cost_with_faults = costs[:, best].sum(axis=(0, 2))
    rate = float(asked[:, best, 0][scored].mean())
    calibration = confidence[:, best, 0][scored], right[:, best, 0][scored]
    return Trial(candidate, price_factors[best], cost, cost_with_faults, blocks[best], rate, *calibration)


def clear_winner(costs: Floats, standard_errors: float) -> int:
    """The cheapest choice of [choice, block], once each is charged for the noise in its lead over the first.

    A short history has few mistakes to count, and the plain minimum would often be luck.
    """
    excess = costs - costs[0]
    noise = np.sqrt((excess * excess).sum(axis=1))
    return int((excess.sum(axis=1) + standard_errors * noise).argmin())


def _lanes(scored: Bools) -> Ints:
    """Steps [offset, lane] to play side by side; -1 past the end."""
    steps = np.arange(-(-len(scored) // _LANE_STEPS) * _LANE_STEPS).reshape(-1, _LANE_STEPS)
    steps[steps >= len(scored)] = -1
    steps = steps[(scored[steps] & (steps >= 0)).any(axis=1)]
    count = len(steps) * _MOST_SCORED_STEPS // max(int(scored.sum()), _MOST_SCORED_STEPS)
    lanes: Ints = steps[np.unique(np.linspace(0, len(steps) - 1, count).astype(int))]
    return lanes.T[: len(scored)]


class _Player:
    """A fleet with an entity for each price factor, tested copy and lane."""

    def __init__(self, study: Study, spec: ModelSpec, candidate: Candidate, price_factors: Sequence[float]) -> None:
        self._study, self._spec, self._tables = study, spec, candidate.held_out
        self._queries = [query for query in spec.queries if query.about == "now"]
        self._costs = np.array([query.cost for query in self._queries])
        self._price_factors = price_factors
        self._evidence: Evidence = _Replay(spec)
        if isinstance(spec.evidence, Trust):
            transitions, action_costs = [spec.regimes[0].transitions], [regime.action_costs for regime in spec.regimes]
            self._evidence = Trust(self._evidence, transitions, action_costs, study.dynamics.shares, spec.states)
        self._gaps = [max(1, round(max(own.fresh_after_s, own.cooldown_s) / spec.step_s)) for own in self._queries]
        self._policies: list[Policy] = []
        tables, observed = self._evidence.outcomes(0)
        for factor in price_factors if self._queries else ():
            asks = [
                Ask(query.cost * factor, query.likelihood, only_observed=query.when == "observed", gap_steps=gap)
                for query, gap in zip(self._queries, self._gaps, strict=True)
            ]
            warm = self._policies[-1] if self._policies else None
            costs = spec.regimes[0].action_costs
            self._policies.append(solve(tables, observed, costs, asks, start=spec.initial, warm=warm))

    def play(self, steps: Ints, truth: Ints) -> tuple[Floats, Bools, Floats, Bools]:
        """Costs, queries, confidence and whether it was right, each [offset, price, copy, lane]."""
        spec, evidence, timeline = self._spec, self._evidence, self._study.timeline
        shape = (len(self._price_factors), len(self._tables), steps.shape[1])
        count, generator = int(np.prod(shape)), np.random.default_rng(2)
        scored, lanes = timeline.scored, np.arange(count) % shape[2]
        regimes = np.zeros(len(timeline), dtype=int)
        if spec.schedule:
            regimes[:] = np.frombuffer(spec.schedule.minutes, np.uint8)[self._study.minutes_of_week]
        action_costs = np.array([regime.action_costs for regime in spec.regimes])
        # A lane that starts in the middle of an entity's history knows what came just before.
        beliefs = np.eye(len(spec.states))[truth[steps[0] - 1]][lanes]
        memory = evidence.learn(np.tile(evidence.initial_memory, (count, 1)), beliefs, None)
        unasked = generator.integers(spec.audit_every_steps or 1, size=count).take(lanes)
        costs, confidence = np.zeros((2, len(steps), count))
        asked, right = np.zeros((2, len(steps), count), dtype=bool)
        for offset, lane_steps in enumerate(steps):
            at = lane_steps[lanes]
            if (first := timeline.first[at]).any():
                beliefs[first], memory[first], unasked[first] = spec.initial, evidence.initial_memory, 0
            tables = np.tile(self._tables[:, lane_steps].reshape(count // shape[0], -1), (shape[0], 1))
            table = evidence.table(Step(tables, first, None, 0.0, 0), memory)
            beliefs = predict(beliefs, table.transitions) + 1e-60
            beliefs /= row_sums(beliefs)[:, None]
            states, likeliest = truth[at], beliefs.argmax(axis=1)
            confidence[offset], right[offset] = beliefs[np.arange(count), likeliest], likeliest == states
            unasked += 1
            choices = self._choices(beliefs, unasked, scored[at], timeline.present[at])
            asked[offset] = choices >= 0
            answered = self._answers(choices, states, generator) if asked[offset].any() else None
            memory = evidence.learn(table.memory, beliefs, answered)
            if answered is not None:
                beliefs = beliefs * answered
                beliefs /= row_sums(beliefs)[:, None]
                costs[offset] = self._costs[choices] * asked[offset]
                unasked[asked[offset]] = 0
            expected = (beliefs @ action_costs.swapaxes(1, 2))[regimes[at], np.arange(count)]
            costs[offset] += action_costs[regimes[at], expected.argmin(axis=1), states]
        shaped = (len(steps), *shape)
        return costs.reshape(shaped), asked.reshape(shaped), confidence.reshape(shaped), right.reshape(shaped)

    def _choices(self, beliefs: Floats, unasked: Ints, askable: Bools, observed: Bools) -> Ints:
        """The query to ask of each entity, or -1."""
        if not self._queries:
            return np.full(len(beliefs), -1)
        by_price = zip(
            self._policies, self._price_factors, beliefs.reshape(len(self._policies), -1, beliefs.shape[1]), strict=True
        )
        gains = np.vstack([policy.values(own) - factor * self._costs for policy, factor, own in by_price])
        if self._spec.audit_every_steps:
            gains[observed & (unasked >= self._spec.audit_every_steps), self._costs.argmin()] = np.inf
        for column, query, gap in zip(gains.T, self._queries, self._gaps, strict=True):
            column[~askable | (unasked < gap) | (~observed & (query.when == "observed"))] = 0.0
        choices: Ints = np.where(gains.max(axis=1) > 0, gains.argmax(axis=1), -1)
        return choices

    def _answers(self, choices: Ints, states: Ints, generator: np.random.Generator) -> Floats:
        answered = np.ones((len(choices), len(self._spec.states)))
        for index, query in enumerate(self._queries):
            rows = np.flatnonzero(choices == index)
            bounds = query.likelihood.cumsum(axis=1)[states[rows], :-1]
            answered[rows] = query.likelihood.T[(bounds <= generator.random((len(rows), 1))).sum(axis=1)]
        return answered
