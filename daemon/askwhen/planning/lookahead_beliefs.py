"""The beliefs at which a model is solved: a spread of those that it can reach."""

from collections.abc import Sequence

import numpy as np

from askwhen.arrays import Floats, Ints
from askwhen.planning.lookahead_policy import Ask
from askwhen.planning.lookahead_spans import Span, spread_out

_CHAINS = 96
_STEPS = 64


def draw(weights: Floats, random: np.random.Generator) -> Ints:
    """One index per column of `weights` [choice, chain]."""
    totals = weights.cumsum(axis=0)
    drawn: Ints = (totals < (1 - random.random(weights.shape[1])) * totals[-1]).sum(axis=0)
    return drawn


def normalised(beliefs: Floats) -> Floats:
    return beliefs / beliefs.sum(axis=-1, keepdims=True)


def reachable(spans: Sequence[Span], asks: Sequence[Ask], start: Floats) -> Floats:
    """Beliefs [belief, state] met by chains that ask at random, before and after their answers."""
    random = np.random.default_rng(0)
    states, chains = len(start), np.arange(_CHAINS)
    beliefs = np.vstack([start, np.eye(states)])[chains % (states + 1)]
    # Half of the chains meet surprises far too often, because rare states may be the costly ones.
    tempering = np.where(chains < _CHAINS // 2, 1.0, 0.4)
    ask_chances = random.choice([0.02, 0.08, 0.25], _CHAINS)
    met = [beliefs]
    for step in range(_STEPS):
        span = spans[0] if step % 2 else spans[random.integers(len(spans))]
        successors = span.successors(beliefs)
        beliefs = normalised(successors[draw(successors.sum(axis=2) ** tempering, random), chains])
        met.append(beliefs.copy())
        if not asks:
            continue
        ask = asks[step % len(asks)]
        asking = np.flatnonzero(random.random(_CHAINS) < ask_chances)
        answers = draw((beliefs[asking] @ ask.likelihood).T ** tempering[asking], random)
        beliefs[asking] = normalised(beliefs[asking] * ask.likelihood.T[answers])
        met.append(beliefs[asking])
        if ask.effects is not None:
            beliefs[asking] = np.einsum("ci,cij->cj", beliefs[asking], ask.effects[answers])
            met.append(beliefs[asking])
    return np.vstack(met)


def representatives(beliefs: Floats, action_costs: Floats, count: int) -> Floats:
    """Every certainty, and about `count` of the beliefs: some far apart, the rest where chains spend their time."""
    # A small chance of a costly state counts like a large chance of a cheap one.
    stakes = np.ptp(action_costs, axis=0)
    features = np.sqrt(normalised(beliefs * (stakes + 1e-6 * stakes.max() + 1e-100)))
    apart = spread_out(np.hstack([features, np.sqrt(beliefs)]), np.ones(len(beliefs)), count // 2)
    usual = np.random.default_rng(0).choice(len(beliefs), count - count // 2, replace=False)
    return np.unique(np.vstack([np.eye(beliefs.shape[1]), beliefs[apart], beliefs[usual]]), axis=0)
