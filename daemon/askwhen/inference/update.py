"""One forward step for many chains at once."""

from functools import cache

import numpy as np

from askwhen.arrays import Bools, Floats, least, most

# Below this, products have started to lose digits to underflow.
_SAFE_TOTAL = 1e-200
_SAFE_LOG = 200.0
_ones = cache(np.ones)


def row_sums(table: Floats) -> Floats:
    """`table.sum(axis=-1)`, several times faster for short rows."""
    return table @ _ones(table.shape[-1])


def predict(beliefs: Floats, transitions: Floats) -> Floats:
    """Move beliefs [chain, state] through one table [from, to], or through one each [chain, from, to]."""
    if transitions.ndim == 2:
        return beliefs @ transitions
    moved: Floats = np.einsum("ci,cij->cj", beliefs, transitions)
    return moved


def weigh(priors: Floats, log_likelihoods: Floats) -> tuple[Floats, Bools | None]:
    """Bayes' rule on rows [chain, state]. Returns the posteriors and, if any, the rows that met impossible evidence.

    Such a row believes its evidence and drops its prior, so that it recovers. Where no state explains the
    evidence, it keeps the prior.
    """
    if not len(priors):
        return priors, None
    if most(log_likelihoods) < _SAFE_LOG:
        weights = np.exp(log_likelihoods)
        weights *= priors
        if least(totals := row_sums(weights)) > _SAFE_TOTAL:
            weights /= totals[:, None]
            return weights, None
    with np.errstate(divide="ignore"):
        log_priors = np.log(priors)
    scores = log_priors + log_likelihoods
    impossible = np.isneginf(scores.max(axis=1))
    for fallback in (log_likelihoods, log_priors, np.zeros_like(priors)):
        lost = np.isneginf(scores.max(axis=1))
        scores[lost] = fallback[lost]
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / row_sums(weights)[:, None], impossible if impossible.any() else None
