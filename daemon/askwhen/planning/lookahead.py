"""Ask now, or wait? Solves a model once, into a policy that values its queries at any belief."""

import hashlib
from collections.abc import Sequence

import numpy as np

from askwhen.arrays import Bools, Floats
from askwhen.planning.lookahead_beliefs import reachable, representatives
from askwhen.planning.lookahead_policy import Ask, Groundwork, Policy
from askwhen.planning.lookahead_predict import Prediction, predict
from askwhen.planning.lookahead_spans import Span, doublings
from askwhen.planning.lookahead_sweeps import Sweeps, extra_backups, strides
from askwhen.planning.lookahead_vectors import best_at, prune

__all__ = ["Ask", "Policy", "Prediction", "predict", "solve"]

# Sets the number of beliefs, so that a larger model takes about as long to solve as a small one.
_WORK = 8e9
_FEWEST_BELIEFS, _MOST_BELIEFS = 64, 600
_BELIEFS_A_DIMENSION = 200
_ROUGH_BELIEFS = 48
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
        spans = doublings(Span(1, tables, observed).merged(min(max(4 * len(start), 24), 64)))
        groundwork = Groundwork(fingerprint, start, action_costs.astype(float), spans, reachable(spans, asks, start))
    costs, anywhere = groundwork.action_costs, groundwork.reachable
    if not asks:
        return Policy(groundwork, asks, [costs], np.zeros((1, 0)))
    # A rough solve shows which beliefs a good policy meets. The real one then spends its effort there.
    everywhere = representatives(anywhere, costs, _ROUGH_BELIEFS)
    rough = _solve_at(groundwork, asks, everywhere, everywhere)
    met = reachable(groundwork.spans, asks, start, rough)
    beliefs = np.unique(np.vstack([everywhere, representatives(met, costs, _affordable(groundwork, asks))]), axis=0)
    return _solve_at(groundwork, asks, beliefs, np.vstack([beliefs, met[::4], anywhere[::8]]))


def _affordable(groundwork: Groundwork, asks: Sequence[Ask]) -> int:
    states, outcomes = len(groundwork.start), max(len(span.tables) for span in groundwork.spans)
    products = outcomes + sum(ask.likelihood.shape[1] + outcomes * extra_backups(ask) for ask in asks)
    work_a_pair = len(strides(groundwork, asks)) * products * (states + 12)
    # Few states need few beliefs, and very many cannot be covered anyway. Those between gain most from more work.
    work = _WORK * (3 if 4 < states <= 32 else 1)
    most = min(_MOST_BELIEFS, _BELIEFS_A_DIMENSION * max(states - 1, 1))
    return int(np.clip(np.sqrt(work / work_a_pair), _FEWEST_BELIEFS, most))


def _solve_at(groundwork: Groundwork, asks: Sequence[Ask], beliefs: Floats, checked: Floats) -> Policy:
    """Solve at `beliefs`, and keep the vectors that matter at the `checked` ones."""
    sweeps = Sweeps(groundwork, asks, beliefs)
    for stride in reversed(strides(groundwork, asks)):
        sweeps.sweep(stride)
    acting, future = sweeps.terms_waiting()
    step_cost = float(((best_at(acting, checked) - acting.min(axis=0)) * checked).sum(axis=1).mean())
    terms = [acting, prune(future, checked, _WAITING_TOLERANCE * min(ask.cost for ask in asks))]
    signs = [np.ones(len(asks))] * len(terms)
    for ask, sign in zip(asks, -np.eye(len(asks)), strict=True):
        asking = sweeps.terms_asking(ask)
        tolerance = _ASKING_TOLERANCE * min(step_cost, ask.cost) / np.sqrt(len(asking))
        terms += [prune(term, checked, tolerance) for term in asking]
        signs += [sign] * len(asking)
    return Policy(groundwork, asks, terms, np.array(signs))
