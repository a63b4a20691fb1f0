"""A history as a stream of step tables, for the baselines and the smoother."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from askwhen.arrays import Bools, Floats, Ints, Readings
from askwhen.backtest.history_data import History
from askwhen.backtest.steps import Steps, runs
from askwhen.engine.cells import combine, spread
from askwhen.engine.stepper import Stepper
from askwhen.evidence.base import Step, hold_first
from askwhen.inference.update import predict, row_sums, weigh
from askwhen.specs.model import ModelSpec

# Silence is stepped through for this long, and then crossed in strides, as the engine does.
_STEPPED_SILENCE = 64
# No state is ever ruled out altogether, so that no history is impossible.
_FLOOR = 1e-120


class Moment(NamedTuple):
    """One step of some entities, or the leap over a long silence."""

    step: int
    entities: Ints
    cells: Ints  # [entity]; -1 where the history has no row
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
    """The tables of the `chosen` entities, in order of time. Evidence learns from `answered` [cell, state]."""
    readings, offline = _cell_readings(spec, history, steps, chosen)
    step, entity, cells, leaps, first = _with_silence(steps, chosen)
    readings, offline = readings[cells], offline[cells]
    stepper, states, evidence = Stepper(spec), len(spec.states), spec.evidence
    memory = np.tile(evidence.initial_memory, (len(history.entities), 1))
    beliefs = np.tile(spec.initial, (len(history.entities), 1))
    steps_with_first, steps_with_leap = set(step[first].tolist()), set(step[leaps > 0].tolist())
    for start, stop in runs(step):
        at, now = slice(start, stop), int(step[start])
        entities, time_s = entity[at], now * spec.step_s
        regime = spec.regime_at(time_s)
        for length in np.unique(leaps[at][leaps[at] > 0]).tolist() if now in steps_with_leap else ():
            group = entities[leaps[at] == length]
            certain = np.hstack([np.tile(np.eye(states), (len(group), 1)), memory[group].repeat(states, axis=0)])
            crossed = stepper.cross_silence(certain, time_s - length * spec.step_s, length)
            memory[group], transitions = crossed[::states, states:], crossed[:, :states].reshape(-1, states, states)
            beliefs[group] = predict(beliefs[group], transitions)
            no_cells, no_news = np.full(len(group), -1), np.ones((len(group), states))
            sensorless = np.linalg.matrix_power(spec.regimes[regime].transitions, length)
            yield Moment(now - 1, group, no_cells, transitions, no_news, regime, sensorless)
        seen = Step(readings[at], offline[at], first[at] if now in steps_with_first else None, time_s, regime)
        table = evidence.table(seen, memory.take(entities, axis=0))
        memory[entities] = table.memory
        if answered is not None:
            sensed = weigh(predict(beliefs[entities], table.transitions), table.log_likelihoods)[0]
            told = np.where(cells[at, None] >= 0, answered[cells[at]], 1.0)
            memory[entities], beliefs[entities] = evidence.learn(table.memory, sensed, told), rescaled(sensed * told)
        likelihoods = weigh(np.ones(table.log_likelihoods.shape), table.log_likelihoods)[0]
        sensorless = hold_first(spec.regimes[regime].transitions, seen.first)
        yield Moment(now, entities, cells[at], table.transitions, likelihoods, regime, sensorless)


def _cell_readings(spec: ModelSpec, history: History, steps: Steps, chosen: Bools) -> tuple[Readings, Bools]:
    """[cell, sensor], merged as the engine merges them. An extra last cell is silent."""
    readings = np.full((len(steps) + 1, len(spec.sensors)), np.nan, np.float32)
    offline = np.zeros(readings.shape, bool)
    rows = slice(None) if chosen.all() else np.flatnonzero(chosen[history.entity])
    cells = steps.row_cells[rows]
    fractions = (history.times[rows] / spec.step_s - steps.step[cells]).clip(0, 1)
    new = spread(cells, cells, fractions, history.readings[rows])
    if len(new.rows):
        places = new.rows * len(spec.sensors) + new.columns if len(steps) < len(history) else None
        is_event = np.array([sensor.kind == "event" for sensor in spec.sensors])
        merged = combine(new, readings[new.rows, new.columns], np.zeros_like(new.stamps), is_event, places)
        readings[merged.rows, merged.columns] = merged.values
        offline[merged.rows, merged.columns] = merged.stamps < 0
    return readings, offline


def _with_silence(steps: Steps, chosen: Bools) -> tuple[Ints, Ints, Ints, Ints, Bools]:
    """Step, entity, cell, the silent steps to leap before it, and whether it is the entity's first. By step."""
    cells = np.flatnonzero(chosen[steps.entity])
    step, entity = steps.step[cells], steps.entity[cells]
    if len(cells) == (step[-1] - step[0] + 1) * chosen.sum():  # no entity misses a step
        return step, entity, cells, np.zeros(len(cells), np.int64), step == step[0]
    by_entity = np.argsort(entity, kind="stable")
    cells, step, entity = cells[by_entity], step[by_entity], entity[by_entity]
    first = np.append(True, np.diff(entity) != 0)
    silence = np.where(first, 0, np.diff(step, prepend=step[0]) - 1)
    stepped = np.minimum(silence, _STEPPED_SILENCE)
    # Each cell becomes a run: the silent steps just before it, then itself.
    owner = np.repeat(np.arange(len(cells)), stepped + 1)
    before = (np.cumsum(stepped + 1) - 1)[owner] - np.arange(len(owner))
    order = np.argsort(step[owner] - before, kind="stable")
    owner, before = owner[order], before[order]
    leaps = np.where(before == stepped[owner], (silence - stepped)[owner], 0)
    return step[owner] - before, entity[owner], np.where(before == 0, cells[owner], -1), leaps, first[owner]
