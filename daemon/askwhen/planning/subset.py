"""The best set of steps to ask about, chosen before any answer, after Krause and Guestrin."""

import numpy as np
from numpy.typing import ArrayLike

from askwhen.arrays import Floats
from askwhen.inference.chain import Chain
from askwhen.inference.objectives import Objective
from askwhen.planning.plan import Plan, binding_budget, cheapest, step_prices
from askwhen.planning.segments import filtering_segments, smoothing_segments


def plan_subset(
    chain: Chain, objective: Objective, price: ArrayLike = 0.0, budget: int | None = None, *, filtering: bool = False
) -> Plan:
    """The optimal subset of exact queries, at one price or a price [step], and at most `budget` of them.

    With `filtering`, an answer informs only its own step and later ones.
    """
    prices = step_prices(price, len(chain))
    budget = binding_budget(budget, prices)
    stopping, hops = _expected_costs(chain, objective, prices, filtering)
    onward = _least_onward_costs(stopping, hops, budget)
    steps: list[int] = []
    node = 0
    while len(steps) != budget:
        remaining = onward[0 if budget is None else budget - len(steps) - 1]
        offset = cheapest(stopping[node], (hops[node] + remaining)[node + 1 :])
        if offset is None:
            break
        node += offset + 1
        steps.append(node - 1)
    return Plan(tuple(steps), float(stopping[0] - onward[-1, 0]) if steps else 0.0)


def _expected_costs(chain: Chain, objective: Objective, prices: Floats, filtering: bool) -> tuple[Floats, Floats]:
    """The cost [node] of asking no more after a node, and [node, node] of going on to the next one and asking there."""
    marginals = np.vstack([np.eye(chain.marginals.shape[1])[0], chain.marginals])
    if filtering:
        _, losses, known = filtering_segments(chain, objective)
        between = np.einsum("ai,aib->ab", marginals, losses[:-1])
    else:
        reach, losses, known = smoothing_segments(chain, objective)
        between = np.einsum("ai,aibj,aibj->ab", marginals, reach[:-1], losses[:-1])
    hops = between[:, :-1] + (marginals * known[:-1]).sum(axis=1) + np.append(0.0, prices)
    hops[np.tril_indices(len(hops))] = np.inf
    return between[:, -1], hops


def _least_onward_costs(stopping: Floats, hops: Floats, budget: int | None) -> Floats:
    """The least cost [queries left, node] of all that follows a node. With no budget there is one row."""
    onward = np.tile(stopping, (1 if budget is None else budget + 1, 1))
    if budget is None:
        for node in range(len(stopping) - 1, -1, -1):
            onward[0, node] = min(stopping[node], (hops[node] + onward[0]).min())
    for left in range(1, len(onward)):
        onward[left] = np.minimum(stopping, (hops + onward[left - 1]).min(axis=1))
    return onward
