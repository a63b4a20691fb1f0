"""How the states follow one another, whatever the sensors say."""

from dataclasses import dataclass

import numpy as np

from askwhen.arrays import Floats
from askwhen.config.moves import stationary
from askwhen.evidence.trust import dwell_steps
from askwhen.learning.scan import Posterior, restarted, smoothed
from askwhen.learning.timeline import Timeline

_MOST_ROUNDS = 12
_SETTLED = 0.02  # relative change in how often the state moves


@dataclass(frozen=True, eq=False)
class Dynamics:
    transitions: Floats  # [from, to]
    prior_moves: Floats  # [from, to]: counted as if seen, so that a state that is hardly seen keeps sane numbers
    posterior: Posterior

    @property
    def shares(self) -> Floats:
        return stationary(self.transitions)

    @property
    def dwell_steps(self) -> float:
        return dwell_steps(self.transitions, self.shares)


def label_changes(timeline: Timeline) -> int:
    """How often a label names another state than the one before it."""
    return int(np.count_nonzero(np.diff(timeline.told[timeline.labelled].argmax(axis=1))))


def transitions_of(moves: Floats) -> Floats:
    transitions: Floats = moves / moves.sum(axis=1, keepdims=True)
    return transitions


def fit_dynamics(timeline: Timeline, given: Floats | None) -> Dynamics:
    """Expectation-maximisation on the labels alone. The config's own transitions count as one visit to each state."""
    states = timeline.told.shape[1]
    if given is None:
        leaving = min((label_changes(timeline) + 1) / timeline.watched.sum(), 0.5)
        transitions = np.where(np.eye(states, dtype=bool), 1 - leaving, leaving / (states - 1))
        # With nothing else known, a state is entered seldom and does not last.
        prior_moves = 0.5 * transitions / max(leaving, 0.02)
        prior_moves[~np.eye(states, dtype=bool)] = 0.25 / (states - 1)
    else:
        transitions = given + 1e-9
        prior_moves = transitions / np.maximum(1 - given.diagonal(), 1e-6)[:, None]
    for _ in range(_MOST_ROUNDS):
        tables = np.broadcast_to(transitions, (len(timeline), states, states))
        tables = restarted(tables, timeline.first, stationary(transitions)) * timeline.told[:, None, :]
        posterior = smoothed(tables, timeline.first)
        earlier, transitions = transitions, transitions_of(posterior.moves + prior_moves)
        if np.allclose(1 - earlier.diagonal(), 1 - transitions.diagonal(), rtol=_SETTLED):
            break
    return Dynamics(transitions, prior_moves, posterior)
