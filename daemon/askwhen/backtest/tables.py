"""A history as a stream of step tables, for the baselines and the smoother."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from askwhen.arrays import Bools, Floats, Ints, Readings
from askwhen.backtest.history_data import History
from askwhen.backtest.steps import Steps, runs
from askwhen.engine.cells import Merger
from askwhen.engine.stepper import Stepper
from askwhen.evidence.base import Step, hold_first
from askwhen.inference.update import predict, row_sums, weigh
from askwhen.specs.model import ModelSpec

# An entity goes step by step through each block in which it has a row, and leaps over the others.
_BLOCK_STEPS = 64
# No state is ever ruled out altogether, so that no history is impossible.
_FLOOR = 1e-120


class Moment(NamedTuple):
    """One step of the entities that have a cell there. Its transitions include the silent steps before it."""

    step: int
    entities: Ints
    cells: Ints  # [entity]
    transitions: Floats  # [from, to] or [entity, from, to]
    likelihoods: Floats  # [entity, state]
    regime: int
    sensorless: Floats  # the transitions of a model with no sensors

    def forward(self, beliefs: Floats) -> Floats:
        """Filter beliefs [entity, policy, state]."""
        return rescaled(beliefs @ self.transitions * self.likelihoods[:, None])


def rescaled(weights: Floats) -> Floats:
    """Turn weights [..., state] into beliefs, in place."""
    weights += _FLOOR
    weights /= row_sums(weights.reshape(-1, weights.shape[-1])).reshape(*weights.shape[:-1], 1)
    return weights


def moments(
    spec: ModelSpec, history: History, steps: Steps, chosen: Bools, answered: Floats | None = None
) -> Iterator[Moment]:
    """The tables of the `chosen` entities' cells, in order of time. Evidence learns from `answered` [cell, state]."""
    walk = _Walk(spec, len(chosen), *_cell_readings(spec, history, steps, chosen), answered)
    cells = np.flatnonzero(chosen[steps.entity])
    step, entity = steps.step[cells], steps.entity[cells]
    first_steps, last_steps = np.full(len(chosen), step[-1]), np.full(len(chosen), step[0])
    np.minimum.at(first_steps, entity, step)
    np.maximum.at(last_steps, entity, step)
    walked_to = first_steps.copy()
    for start, stop in runs(step // _BLOCK_STEPS):
        begin = int(step[start] - step[start] % _BLOCK_STEPS)
        awake, columns = np.unique(entity[start:stop], return_inverse=True)
        grid = np.full((_BLOCK_STEPS, len(awake)), -1)
        grid[step[start:stop] - begin, columns] = cells[start:stop]
        slept = begin - walked_to[awake]
        for length in np.unique(slept[slept > 0]).tolist():
            walk.leap(awake[slept == length], begin - length, length)
        walked_to[awake] = begin + _BLOCK_STEPS
        nows, firsts = begin + np.arange(_BLOCK_STEPS)[:, None], first_steps[awake]
        alive, born = (firsts <= nows) & (nows <= last_steps[awake]), firsts == nows
        counts = zip(alive.sum(axis=1).tolist(), (grid >= 0).sum(axis=1).tolist(), born.any(axis=1), strict=True)
        for offset, (living, speaking, any_born) in enumerate(counts):
            if living:
                at = slice(None) if living == len(awake) else alive[offset]
                moment = walk.step(begin + offset, awake[at], grid[offset, at], born[offset, at] if any_born else None)
                if speaking < living or walk.has_silence:
                    moment = walk.fold_silence(moment)
                if speaking:
                    yield moment


class _Walk:
    """Carries each entity's memory, and the product of the silent steps since its last cell."""

    def __init__(
        self, spec: ModelSpec, entity_count: int, readings: Readings, offline: Bools, answered: Floats | None
    ) -> None:
        self._spec, self._readings, self._offline, self._answered = spec, readings, offline, answered
        self._stepper, self._identity = Stepper(spec), np.eye(len(spec.states))
        self._memory = np.tile(spec.evidence.initial_memory, (entity_count, 1))
        self._beliefs = np.tile(spec.initial, (entity_count, 1))
        self._waiting = np.zeros(entity_count, bool)
        self.has_silence = False

    @cached_property
    def _silences(self) -> Floats:
        """[entity, with sensors and without, from, to]"""
        return np.tile(self._identity, (len(self._waiting), 2, 1, 1))

    def step(self, step: int, entities: Ints, cells: Ints, first: Bools | None) -> Moment:
        spec, time_s = self._spec, step * self._spec.step_s
        regime = spec.regime_at(time_s)
        seen = Step(self._readings.take(cells, axis=0), self._offline.take(cells, axis=0), first, time_s, regime)
        transitions, log_likelihoods, memory = spec.evidence.table(seen, self._memory.take(entities, axis=0))
        if spec.evidence.memory_names:
            sensed = weigh(predict(self._beliefs.take(entities, axis=0), transitions), log_likelihoods)[0]
            told = None if self._answered is None or (self._answered[cells] == 1).all() else self._answered[cells]
            self._memory[entities] = spec.evidence.learn(memory, sensed, told)
            self._beliefs[entities] = sensed if told is None else rescaled(sensed * told)
        likelihoods = weigh(np.ones(log_likelihoods.shape), log_likelihoods)[0]
        sensorless = hold_first(spec.regimes[regime].transitions, first)
        return Moment(step, entities, cells, transitions, likelihoods, regime, sensorless)

    def leap(self, entities: Ints, step: int, length: int) -> None:
        states, time_s = len(self._identity), step * self._spec.step_s
        beliefs = self._beliefs[entities]
        starts = np.concatenate([beliefs[:, None], np.tile(self._identity, (len(entities), 1, 1))], axis=1)
        carry = np.hstack([starts.reshape(-1, states), self._memory[entities].repeat(states + 1, axis=0)])
        crossed = self._stepper.cross_silence(carry, time_s, length).reshape(len(entities), states + 1, -1)
        arrived, moves = crossed[:, 0, :states], crossed[:, 1:, :states]
        # Each row has lost its scale. Scale the columns so that the entity's own belief arrives where it should.
        moves = moves * (arrived / (predict(beliefs, moves) + _FLOOR))[:, None]
        self._beliefs[entities], self._memory[entities] = arrived, crossed[:, 0, states:]
        sensorless = self._spec.regimes[self._spec.regime_at(time_s)].transitions
        self._silences[entities, 0] @= moves
        self._silences[entities, 1] @= np.linalg.matrix_power(sensorless, length)
        self._waiting[entities] = self.has_silence = True

    def fold_silence(self, moment: Moment) -> Moment:
        """Keep back the silent entities' tables, and put what was kept back in front of the others'."""
        silent, products = moment.cells < 0, self._silences.take(moment.entities, axis=0)
        sensed, sensorless = products[:, 0] @ moment.transitions, products[:, 1] @ moment.sensorless
        weights = sensed * moment.likelihoods[:, None]
        products[:, 0] = rescaled(weights.reshape(len(silent), -1)).reshape(weights.shape)
        products[:, 1] = sensorless
        products[~silent] = self._identity
        self._silences[moment.entities], self._waiting[moment.entities] = products, silent
        self.has_silence = bool(silent.any() or self._waiting.any())
        at = np.flatnonzero(~silent)
        entities, cells, likelihoods = moment.entities[at], moment.cells[at], moment.likelihoods[at]
        return Moment(moment.step, entities, cells, sensed[at], likelihoods, moment.regime, sensorless[at])


def _cell_readings(spec: ModelSpec, history: History, steps: Steps, chosen: Bools) -> tuple[Readings, Bools]:
    """[cell, sensor], merged as the engine merges them. An extra last cell is silent."""
    rows = slice(None) if chosen.all() else np.flatnonzero(chosen[history.entity])
    cells = steps.row_cells[rows]
    fractions = history.times[rows] / spec.step_s - steps.step[cells]
    return Merger(spec.sensors).grid(len(steps) + 1, cells, fractions, history.readings[rows])
