"""The forward filter: the belief at each step, given the evidence up to it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from askwhen.arrays import Floats
from askwhen.errors import InputError
from askwhen.inference.tables import checked_prior, checked_weights
from askwhen.inference.update import predict, weigh


class OnlineFilter:
    """A filter that takes one step at a time, in constant memory.

    After impossible evidence it believes the evidence and goes on, with a log-likelihood of minus infinity.
    """

    def __init__(self, prior: ArrayLike) -> None:
        self.belief: Floats = checked_prior(prior)  # [state]
        self.log_likelihood = 0.0  # of all the evidence so far, in nats
        self.impossible_steps = 0

    def update(self, transitions: ArrayLike | None = None, log_likelihoods: ArrayLike | None = None) -> Floats:
        """Move through `transitions` [from, to], weigh by `log_likelihoods` [state], and return the belief.

        Leave out the first for evidence about the same step, and the second for a step with no evidence.
        """
        states = len(self.belief)
        table = np.eye(states) if transitions is None else checked_weights("transitions", transitions, states, states)
        scores = np.zeros(states) if log_likelihoods is None else np.asarray(log_likelihoods, dtype=np.float64)
        if scores.shape != (states,) or not scores.max() < np.inf:
            raise InputError(f"log_likelihoods needs {states} numbers, none of them NaN or plus infinity")
        return self._advance(table, scores)

    def _advance(self, transitions: Floats, log_likelihoods: Floats) -> Floats:
        moved = predict(self.belief[None], transitions)
        posterior, impossible = weigh(moved, log_likelihoods[None])
        belief: Floats = posterior[0]
        self.belief = belief
        if impossible is None:
            # Bayes' rule at the likeliest state gives the evidence's chance, where a sum could underflow.
            best = self.belief.argmax()
            self.log_likelihood += math.log(moved[0, best] / self.belief[best]) + float(log_likelihoods[best])
        else:
            self.log_likelihood = -math.inf
            self.impossible_steps += 1
        return belief


class Filtered(NamedTuple):
    beliefs: Floats  # [step, state]
    log_likelihood: float  # nats


def forward_filter(prior: ArrayLike, tables: ArrayLike) -> Filtered:
    """Filter through tables [step, from, to], from the belief [state] before the first."""
    online = OnlineFilter(prior)
    states = len(online.belief)
    weights = checked_weights("tables", tables, None, states, states)
    # Each column's scale moves to the log-likelihoods, where no size of table can underflow.
    scales = weights.max(axis=1)
    transitions = weights / np.where(scales > 0, scales, 1.0)[:, None, :]
    with np.errstate(divide="ignore"):
        log_scales = np.log(scales)
    beliefs = np.array([online._advance(*step) for step in zip(transitions, log_scales, strict=True)])
    return Filtered(beliefs, online.log_likelihood)
