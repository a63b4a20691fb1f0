"""The beliefs at which a model is solved: a spread of those that it can reach."""

from collections.abc import Sequence

import numpy as np

from askwhen.arrays import Floats, Ints
from askwhen.inference.tables import normalised
from askwhen.inference.update import predict
from askwhen.planning.lookahead_policy import Ask, Policy
from askwhen.planning.lookahead_spans import Span, spread_out

_CHAINS = 96
_STEPS = 64
_EAGERNESS = 0.3  # the chance of asking at a step where the guide would


def draw(weights: Floats, random: np.random.Generator) -> Ints:
    """One index per column of `weights` [choice, chain]."""
    totals = weights.cumsum(axis=0)
    drawn: Ints = (totals < (1 - random.random(weights.shape[1])) * totals[-1]).sum(axis=0)
    return drawn


def reachable(spans: Sequence[Span], asks: Sequence[Ask], start: Floats, guide: Policy | None = None) -> Floats:
    """Beliefs [belief, state] that chains meet. They ask at random, or a little later than `guide` would."""
    random = np.random.default_rng(0)
    states, chains = len(start), np.arange(_CHAINS)
    beliefs = np.vstack([start, np.eye(states)])[chains % (states + 1)]
    # Some chains meet surprises far too often, because rare states may be the costly ones.
    tempering = np.where(chains % 4, 1.0, 0.4)
    ask_chances = random.choice([0.02, 0.08, 0.25], _CHAINS)
    costs = np.array([ask.cost for ask in asks])
    met, level = [beliefs], 0
    for step in range(_STEPS):
        if guide is None:
            level = 0 if step % 2 else int(random.integers(len(spans)))
        successors = spans[level].successors(beliefs)
        beliefs = normalised(successors[draw(successors.sum(axis=2) ** tempering, random), chains])
        met.append(beliefs.copy())
        if guide is None:
            choices = np.where(random.random(_CHAINS) < ask_chances, step % max(len(asks), 1), -1)
        else:
            gains = guide.values(beliefs) - costs
            choices = np.where(
                (gains.max(axis=1) > 0) & (random.random(_CHAINS) < _EAGERNESS), gains.argmax(axis=1), -1
            )
            # Longer strides while few chains ask, so that slow drifts reach the point of asking too.
            asking_share = (choices >= 0).mean()
            level = int(np.clip(level + int(asking_share < 0.03) - int(asking_share > 0.12), 0, len(spans) - 1))
        for index, ask in enumerate(asks):
            asking = np.flatnonzero(choices == index)
            answers = draw((beliefs[asking] @ ask.likelihood).T ** tempering[asking], random)
            beliefs[asking] = normalised(beliefs[asking] * ask.likelihood.T[answers])
            met.append(beliefs[asking])
            if ask.effects is not None:
                beliefs[asking] = predict(beliefs[asking], ask.effects[answers])
                met.append(beliefs[asking])
    return np.vstack(met)


def representatives(beliefs: Floats, action_costs: Floats, count: int) -> Floats:
    """Every certainty, and about `count` of the beliefs: most far apart, a few where chains spend their time."""
    # A small chance of a costly state counts like a large chance of a cheap one.
    stakes = np.ptp(action_costs, axis=0)
    features = np.sqrt(normalised(beliefs * (stakes + 1e-6 * stakes.max() + 1e-100)))
    apart = spread_out(np.hstack([features, np.sqrt(beliefs)]), np.ones(len(beliefs)), count - count // 10)
    usual = np.random.default_rng(0).choice(len(beliefs), count // 10, replace=False)
    return np.unique(np.vstack([np.eye(beliefs.shape[1]), beliefs[apart], beliefs[usual]]), axis=0)
