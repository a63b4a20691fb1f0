"""A stretch of one entity's steps as tables, for the smoother and the planners."""

from typing import NamedTuple

import numpy as np

from askwhen.arrays import Bools, Floats, Ints, Readings
from askwhen.engine.cells import Merger
from askwhen.engine.stepper import Stepped, Stepper
from askwhen.inference.update import weigh
from askwhen.specs.model import ModelSpec


class Window(NamedTuple):
    first_step: int  # since the Unix epoch
    prior: Floats  # [state], before the first table
    tables: Floats  # [step, from, to], with evidence and answers; each has a scale of its own
    action_costs: Floats  # [step, action, state]
    beliefs: Floats  # [step, state], filtered
    cells: Readings  # [step, sensors then queries]


class WindowBuilder:
    """Collects the filter's steps for some entities."""

    def __init__(self, stepper: Stepper, entity_count: int, first_step: int, last_step: int) -> None:
        self._stepper, self._first_step = stepper, first_step
        spec, states = stepper.spec, stepper.state_count
        shape = (entity_count, last_step - first_step + 1)
        self._priors = np.zeros((*shape, states))
        self._beliefs = np.zeros((*shape, states))
        self._transitions = np.zeros((*shape, states, states))
        self._log_likelihoods = np.zeros((*shape, states))
        self._cells = np.full((*shape, stepper.column_count), np.nan, np.float32)
        regimes = [spec.regime_at(step * spec.step_s) for step in range(first_step, last_step + 1)]
        self._action_costs = np.array([regime.action_costs for regime in spec.regimes])[regimes]

    def add(self, step: int, active: Bools | slice, before: Floats, cells: Readings, stepped: Stepped) -> None:
        at, states = (active, step - self._first_step), self._stepper.state_count
        self._priors[at] = before[:, :states]
        self._beliefs[at] = stepped.carry[:, :states]
        self._transitions[at] = stepped.table.transitions
        self._log_likelihoods[at] = stepped.table.log_likelihoods
        self._cells[at] = cells
        if stepped.answered is not None:
            with np.errstate(divide="ignore"):
                self._log_likelihoods[at] += np.log(stepped.answered)

    def window(self, entity: int, first_step: int) -> Window:
        at = (entity, slice(first_step - self._first_step, None))
        priors, beliefs, cells = self._priors[at], self._beliefs[at], self._cells[at]
        tables = self._transitions[at] * weigh(np.ones_like(priors), self._log_likelihoods[at])[0][:, None, :]
        # Where the evidence was impossible the filter started afresh, so the chain is cut there too.
        cut = np.einsum("ti,tij->t", priors, tables) < 1e-200
        tables[cut] = beliefs[cut, None, :]
        if (effects := self._stepper.effects(cells[:-1])) is not None:
            tables[1:] = effects @ tables[1:]
        return Window(first_step, priors[0], tables, self._action_costs[at[1]], beliefs, cells)


def history_window(spec: ModelSpec, times: Floats, readings: Readings, answers: Ints | None = None) -> Window:
    """The window over one entity's whole history. `answers` is [row, query], negative where there is none."""
    stepper = Stepper(spec)
    steps = spec.steps_at(times)
    first, last = int(steps.min()), int(steps.max())
    cells = np.full((last - first + 1, stepper.column_count), np.nan, np.float32)
    fractions = times / spec.step_s - steps
    cells[:, : stepper.sensor_count], offline = Merger(spec.sensors).grid(
        len(cells), steps - first, fractions, readings
    )
    if answers is not None:
        rows, queries = np.nonzero(answers >= 0)
        cells[steps[rows] - first, stepper.sensor_count + queries] = answers[rows, queries]
    builder = WindowBuilder(stepper, 1, first, last)
    carry = stepper.initial_carry[None]
    for index, step in enumerate(range(first, last + 1)):
        one = slice(index, index + 1)
        stepped = stepper.step(carry, cells[one], offline[one], None if index else np.ones(1, bool), step * spec.step_s)
        builder.add(step, slice(None), carry, cells[one], stepped)
        carry = stepped.carry
    return builder.window(0, first)
