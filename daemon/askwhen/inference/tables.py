"""Step tables: the weight of moving from one state to another and seeing what was seen."""

import numpy as np
from numpy.typing import ArrayLike

from askwhen.arrays import Floats
from askwhen.errors import InputError


def checked_weights(name: str, weights: ArrayLike, *shape: int | None) -> Floats:
    """`weights` as finite, non-negative floats of this shape, where None stands for any length but 0."""
    array = np.asarray(weights, dtype=np.float64)
    fits = array.ndim == len(shape) and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    if not fits or not array.size:
        wanted = ", ".join("1 or more" if length is None else str(length) for length in shape)
        raise InputError(f"{name} has the shape {list(array.shape)}; it needs [{wanted}]")
    if not (array.min() >= 0 and array.max() < np.inf):
        raise InputError(f"{name} must hold finite numbers, none below 0")
    return array


def checked_prior(prior: ArrayLike) -> Floats:
    """A belief [state], scaled to sum to 1."""
    weights = checked_weights("prior", prior, None)
    if not weights.any():
        raise InputError("prior is 0 throughout; give at least one state a chance")
    belief: Floats = weights / weights.sum()
    return belief


def hmm_tables(transitions: ArrayLike, likelihoods: ArrayLike) -> Floats:
    """Tables [step, from, to] of a plain HMM, from transitions [from, to] and likelihoods [step, state].

    The first table moves nothing, so the prior that goes with them is the belief at the first step itself.
    """
    seen = checked_weights("likelihoods", likelihoods, None, None)
    states = seen.shape[1]
    tables = checked_weights("transitions", transitions, states, states) * seen[:, None, :]
    tables[0] = np.diag(seen[0])
    return tables


def normalised(weights: Floats, otherwise: Floats | float = 0.0) -> Floats:
    """Rows scaled to sum to 1. A row of zeros becomes `otherwise`."""
    totals = np.einsum("...i->...", weights)[..., None]
    rows = np.empty_like(weights)
    rows[...] = otherwise
    np.divide(weights, totals, out=rows, where=totals > 0)
    return rows
