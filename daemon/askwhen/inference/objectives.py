"""Four measures of what is still unknown about a chain. Each is a loss, which answers are bought to lower."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from askwhen.arrays import Floats
from askwhen.errors import InputError
from askwhen.inference.chain import Chain
from askwhen.inference.tables import checked_weights

_SMALLEST = np.finfo(np.float64).tiny


def entropy_terms(chances: Floats) -> Floats:
    """-p log2 p for each chance, and 0 where p is 0."""
    terms = np.maximum(chances, _SMALLEST)
    np.log2(terms, out=terms)
    terms *= chances
    return np.negative(terms, out=terms)


def entropy_bits(chances: Floats, axis: int = -1) -> Floats:
    bits: Floats = entropy_terms(chances).sum(axis=axis)
    return bits


class StepObjective(ABC):
    """A loss that each step's belief decides alone, summed over the steps."""

    @abstractmethod
    def losses(self, beliefs: Floats, step: int | slice) -> Floats:
        """The loss of each belief [state, case] at a step, or of each [step, state, case] at a slice of steps."""

    def step_losses(self, chain: Chain) -> Floats:
        """Each step's share [step] of the chain's loss."""
        return self.losses(chain.marginals[:, :, None], slice(None))[:, 0]

    def known_losses(self, chain: Chain) -> Floats:
        """The loss [step, state] that is left once the step is known to be in that state."""
        steps, states = chain.marginals.shape
        return self.losses(np.broadcast_to(np.eye(states), (steps, states, states)), slice(None))


class Risk(StepObjective):
    """The least expected cost of an action, from costs [action, state] or [step, action, state]."""

    def __init__(self, action_costs: ArrayLike) -> None:
        self._costs = np.asarray(action_costs, dtype=np.float64)
        if self._costs.ndim not in (2, 3) or not self._costs.size or not np.isfinite(self._costs).all():
            raise InputError("action_costs needs finite numbers, as [action, state] or [step, action, state]")

    def costs_at(self, step: int | slice) -> Floats:
        return self._costs if self._costs.ndim == 2 else self._costs[step]

    def losses(self, beliefs: Floats, step: int | slice) -> Floats:
        least: Floats = (self.costs_at(step) @ beliefs).min(axis=-2)
        return least


class Confusion(StepObjective):
    """The expected cost [state, state] of mistaking the true state for one drawn from the belief."""

    def __init__(self, costs: ArrayLike) -> None:
        states = len(checked_weights("confusion", costs, None, None))
        self.costs = checked_weights("confusion", costs, states, states)

    def losses(self, beliefs: Floats, step: int | slice) -> Floats:
        expected: Floats = (beliefs * (self.costs @ beliefs)).sum(axis=-2)
        return expected


class StateEntropy(StepObjective):
    """The entropy of each step's state, in bits."""

    def losses(self, beliefs: Floats, step: int | slice) -> Floats:
        return entropy_bits(beliefs, axis=-2)


class PathEntropy:
    """The entropy of the whole path, in bits."""

    def step_losses(self, chain: Chain) -> Floats:
        """Each step's entropy [step] given the state before it. By the chain rule these add up to the path's."""
        later = (chain.marginals[:-1] * entropy_bits(chain.forward)).sum(axis=1)
        return np.concatenate([entropy_bits(chain.marginals[:1]), later])


Objective = StepObjective | PathEntropy


def named_objective(name: str, action_costs: Floats, confusion: Floats) -> Objective:
    """The objective that a config or a command line calls `name`."""
    if name == "risk":
        return Risk(action_costs)
    if name == "confusion":
        return Confusion(confusion)
    return PathEntropy() if name == "path-entropy" else StateEntropy()
