"""Queries about the past: which step of an entity's window to ask about next."""

from itertools import pairwise

import numpy as np

from askwhen.arrays import Bools, Floats
from askwhen.engine.window import Window
from askwhen.inference.chain import Chain
from askwhen.inference.objectives import Objective, Risk, named_objective
from askwhen.inference.smoother import smooth_filtered
from askwhen.planning.conditional import plan_conditional
from askwhen.planning.myopic import myopic_values, plan_myopic
from askwhen.planning.subset import plan_subset
from askwhen.specs.model import ModelSpec
from askwhen.specs.query import QuerySpec

_CERTAIN = 1 - 1e-12


def smoothed(window: Window) -> Floats:
    """The belief [step, state] at each step, given the whole window."""
    return smooth_filtered(window.beliefs, window.tables).marginals


def choose_past_step(
    spec: ModelSpec, query: QuerySpec, window: Window, allowed: Bools, price: float
) -> tuple[int, float] | None:
    """The index in the window to ask about next and its value in units of cost, or None if nothing is worth `price`.

    A plan's first query is credited with all that the plan gains. Steps that are not `allowed` cannot be asked
    about, but their loss counts. Answers that are in the window already use up the query's budget.
    """
    column = len(spec.sensors) + [other.name for other in spec.queries].index(query.name)
    unanswered = np.isnan(window.cells[:, column])
    askable = allowed & unanswered
    budget = None if query.budget is None else query.budget - int((~unanswered).sum())
    if not askable.any() or (budget is not None and budget <= 0):
        return None
    worth = query.price_per_bit if query.objective.endswith("entropy") else 1.0
    chain = smooth_filtered(window.beliefs, window.tables)
    whole = named_objective(query.objective, window.action_costs, spec.confusion)
    at_stake = worth * _avoidable_losses(chain, whole)
    if at_stake.sum() <= price:
        return None
    # Planning is cubic, and with no budget to share, the stretches between known steps are separate problems.
    separate = query.planner != "myopic" and budget is None
    for start, stop in _stretches(chain) if separate else [(0, len(chain))]:
        if at_stake[start:stop].sum() <= price or not askable[start:stop].any():
            continue
        objective = named_objective(query.objective, window.action_costs[start:stop], spec.confusion)
        prices = np.where(askable[start:stop], price / worth, np.inf)
        step, gain = _first_step(query, chain.part(start, stop), objective, prices, budget)
        if step is None or price + gain * worth <= price:
            continue
        step += start
        if _can_wait(step, askable, at_stake, price, spec.window_steps):
            # Asked now, the step would stand in for a better one that is still too young, and both would be paid for.
            values = myopic_values(chain, whole, query.likelihood)
            if values[step:].max() > values[step]:
                return None
        return step, price + gain * worth
    return None


def _can_wait(step: int, askable: Bools, at_stake: Floats, price: float, window_steps: int) -> bool:
    """Whether the step is the newest askable, has time left, and the older half holds less than a query's price."""
    oldest, newest = np.flatnonzero(askable)[[0, -1]]
    has_time = step == newest and step - oldest >= window_steps / 4
    return bool(has_time and at_stake[: (oldest + newest + 1) // 2].sum() <= price)


def _avoidable_losses(chain: Chain, objective: Objective) -> Floats:
    """Losses [step] whose sum no answers can beat."""
    losses = objective.step_losses(chain)
    if isinstance(objective, Risk):
        losses -= (chain.marginals * objective.known_losses(chain)).sum(axis=1)
    return losses


def _stretches(chain: Chain) -> list[tuple[int, int]]:
    """The runs of steps whose states are in doubt, oldest first: those leave the window soonest."""
    known = np.flatnonzero(chain.marginals.max(axis=1) >= _CERTAIN).tolist()
    return [(before + 1, after) for before, after in pairwise([-1, *known, len(chain)]) if after > before + 1]


def _first_step(
    query: QuerySpec, chain: Chain, objective: Objective, prices: Floats, budget: int | None
) -> tuple[int | None, float]:
    if query.planner == "conditional":
        conditional = plan_conditional(chain, objective, prices, budget)
        return conditional.next_step({}), conditional.gain
    if query.planner == "subset":
        plan = plan_subset(chain, objective, prices, budget)
    else:
        plan = plan_myopic(myopic_values(chain, objective, query.likelihood), prices)
    return min(plan.steps, default=None), plan.gain
