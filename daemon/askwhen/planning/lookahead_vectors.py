"""Concave functions of a belief, held as vectors [vector, state]: the function is the least dot product."""

import numpy as np

from askwhen.arrays import Floats


def best_at(vectors: Floats, beliefs: Floats) -> Floats:
    """The cheapest vector at each belief, which need not be normalised."""
    best: Floats = vectors.take((beliefs @ vectors.T).argmin(axis=1), axis=0)
    return best


def distinct(vectors: Floats) -> Floats:
    """The vectors without their repeats."""
    signatures = vectors @ np.sqrt(np.arange(2.0, vectors.shape[1] + 2))
    return vectors[np.unique(signatures, return_index=True)[1]]


def prune(vectors: Floats, beliefs: Floats, tolerance: float) -> Floats:
    """A few of the vectors, which at each of the beliefs come within `tolerance` of them all."""
    regrets = vectors @ beliefs.T
    regrets -= regrets.min(axis=0)
    kept = [int(regrets.sum(axis=1).argmin())]
    remaining = regrets[kept[0]].copy()
    while remaining[worst := remaining.argmax()] > tolerance:
        kept.append(int(regrets[:, worst].argmin()))
        np.minimum(remaining, regrets[kept[-1]], out=remaining)
    return vectors[kept]
