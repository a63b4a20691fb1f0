"""Ask now, or wait? Solves a model once, into a policy that values its queries at any belief."""

import hashlib
from collections.abc import Sequence

import numpy as np

from askwhen.arrays import Bools, Floats
from askwhen.planning.lookahead_beliefs import reachable, representatives
from askwhen.planning.lookahead_policy import Ask, Groundwork, Policy
from askwhen.planning.lookahead_predict import Prediction, predict
from askwhen.planning.lookahead_spans import Span, Waits, doublings
from askwhen.planning.lookahead_sweeps import Sweeps, strides
from askwhen.planning.lookahead_vectors import best_at, prune

__all__ = ["Ask", "Policy", "Prediction", "predict", "solve"]

# Sets the number of beliefs, so that a larger model takes about as long to solve as a small one.
_WORK = 8e9
_FEWEST_BELIEFS, _MOST_BELIEFS = 96, 600
# Too high a cost of waiting only brings a query forward, and wastes at most this share of its price.
_WAITING_TOLERANCE = 0.003
# Too high a cost of asking could put a query off for ever, so this is a share of one step's cost.
_ASKING_TOLERANCE = 0.01


def solve(
    tables: Floats,
    observed: Bools,
    action_costs: Floats,
    asks: Sequence[Ask],
    *,
    start: Floats,
    warm: Policy | None = None,
) -> Policy:
    """Plan for the least cost of actions and queries in the long run.

    `tables` [outcome, from, to] is what one step may bring, `observed` [outcome] whether an observation comes with
    it, and `action_costs` [action, state] the cost of one step. `warm` saves time where only the queries' costs or
    timing differ. It never changes the result.
    """
    inputs = [tables, observed, action_costs, start, *(part for ask in asks for part in (ask.likelihood, ask.effects))]
    fingerprint = hashlib.sha256(b"|".join(part.tobytes() for part in inputs if part is not None)).digest()
    if warm and warm.groundwork.fingerprint == fingerprint:
        groundwork = warm.groundwork
    else:
        groundwork = _lay_groundwork(fingerprint, Span(1, tables, observed), action_costs, asks, start)
    sweeps = Sweeps(groundwork, asks)
    for stride in reversed(strides(groundwork.memory_steps, asks) if asks else []):
        sweeps.sweep(stride)
    return _pruned_policy(groundwork, asks, sweeps)


def _lay_groundwork(
    fingerprint: bytes, step: Span, action_costs: Floats, asks: Sequence[Ask], start: Floats
) -> Groundwork:
    action_costs, states = np.asarray(action_costs, dtype=np.float64), len(start)
    spans = doublings(step.merged(min(max(4 * states, 24), 64)))
    memory_steps = spans[-1].steps
    products = max(len(span.tables) for span in spans) + sum(ask.likelihood.shape[1] for ask in asks)
    affordable = np.sqrt(_WORK / (len(strides(memory_steps, ())) * products * (states + 12)))
    met = reachable(spans, asks, start)
    beliefs = representatives(met, action_costs, int(np.clip(affordable, _FEWEST_BELIEFS, _MOST_BELIEFS)))
    return Groundwork(fingerprint, start, action_costs, memory_steps, Waits(spans, action_costs, beliefs), met, beliefs)


def _pruned_policy(groundwork: Groundwork, asks: Sequence[Ask], sweeps: Sweeps) -> Policy:
    beliefs, action_costs = np.vstack([groundwork.beliefs, groundwork.reachable[::3]]), groundwork.action_costs
    regrets = (best_at(action_costs, beliefs) - action_costs.min(axis=0)) * beliefs
    step_cost = float(regrets.sum(axis=1).mean())
    cheapest = min((ask.cost for ask in asks), default=0.0)
    acting, future = sweeps.terms_waiting()
    terms = [acting, prune(future, beliefs, _WAITING_TOLERANCE * cheapest)]
    signs = [np.ones(len(asks))] * len(terms)
    for ask, sign in zip(asks, -np.eye(len(asks)), strict=True):
        asking = sweeps.terms_asking(ask)
        tolerance = _ASKING_TOLERANCE * min(step_cost, ask.cost) / np.sqrt(len(asking))
        terms += [prune(term, beliefs, tolerance) for term in asking]
        signs += [sign] * len(asking)
    return Policy(groundwork, asks, terms, np.array(signs))
