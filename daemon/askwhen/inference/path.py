"""The most likely path, by Viterbi's algorithm."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from askwhen.arrays import Ints
from askwhen.errors import InputError
from askwhen.inference.tables import checked_prior, checked_weights


class LikeliestPath(NamedTuple):
    states: Ints  # [step]
    log_probability: float  # of the path and the evidence together, in nats


def most_likely_path(prior: ArrayLike, tables: ArrayLike) -> LikeliestPath:
    """The likeliest states through tables [step, from, to]. The state before the first table is summed out."""
    belief = checked_prior(prior)
    weights = checked_weights("tables", tables, None, len(belief), len(belief))
    with np.errstate(divide="ignore"):
        log_tables, scores = np.log(weights), np.log(belief @ weights[0])
    came_from = np.zeros(weights.shape[:2], dtype=np.int64)
    for step in range(1, len(weights)):
        moves = scores[:, None] + log_tables[step]
        came_from[step], scores = moves.argmax(axis=0), moves.max(axis=0)
    if np.isneginf(scores.max()):
        raise InputError("no path explains this evidence; replace the zeros that rule it out with small chances")
    states = np.full(len(weights), scores.argmax(), dtype=np.int64)
    for step in range(len(weights) - 1, 0, -1):
        states[step - 1] = came_from[step, states[step]]
    return LikeliestPath(states, float(scores.max()))
