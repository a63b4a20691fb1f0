"""An exact answer cuts the chain. These are the losses of the pieces, on which the dynamic programs build.

Node t + 1 is step t. Node 0 comes before the first step and the last node after the last: both are always in
state 0 and tell nothing. A segment is the steps strictly between two nodes.
"""

from typing import NamedTuple

import numpy as np

from askwhen.arrays import Floats
from askwhen.inference.chain import Chain
from askwhen.inference.objectives import (
    Confusion,
    Objective,
    PathEntropy,
    Risk,
    StateEntropy,
    entropy_bits,
    entropy_terms,
)

# Ends less likely than this weigh nothing in any plan, and dividing by their chance could overflow.
_NEGLIGIBLE = 1e-100


class Segments(NamedTuple):
    reach: Floats  # [start, its state, end, its state]: the end's chance given the start; 0 unless start < end
    losses: Floats  # given both ends, shaped like `reach`; in the filtering form [start, its state, end]
    known: Floats  # [node, state]: the node's own loss, once it is known to be in that state


def smoothing_segments(chain: Chain, objective: Objective) -> Segments:
    """Segments whose steps learn from both ends. Path entropy is counted from its value before any answer."""
    reach = _reach(chain)
    nodes, states = reach.shape[:2]
    flat = reach.reshape(nodes * states, -1)
    inverse = reciprocal(flat)
    if isinstance(objective, PathEntropy):
        # Answers lower the path's entropy by their own surprise, which is a sum over the segments between them.
        weighted = -entropy_terms(flat)
    elif isinstance(objective, StateEntropy):
        weighted = _weighted_entropies(flat, nodes)
    elif isinstance(objective, Confusion):
        weighted = _twice_weighted_confusions(flat, objective.costs) * inverse
    elif isinstance(objective, Risk):
        weighted = _weighted_risks(flat, objective, states)
    else:
        raise TypeError(f"the dynamic programs do not know the objective {type(objective).__name__}")
    weighted *= inverse
    return Segments(reach, weighted.reshape(reach.shape), _known_losses(chain, objective))


def filtering_segments(chain: Chain, objective: Objective) -> Segments:
    """Segments whose steps learn only from the start."""
    reach = _reach(chain)
    nodes, states = reach.shape[:2]
    flat = reach.reshape(nodes * states, nodes, states)
    step_losses = np.zeros((nodes * states, nodes))  # [(start, its state), node + 1]
    for step in range(len(chain)):
        starts = (step + 1) * states
        if not isinstance(objective, PathEntropy):
            step_losses[:starts, step + 2] = objective.losses(flat[:starts, step + 1].T, step)
        elif step:
            surprises = entropy_bits(chain.forward[step - 1])
            step_losses[:starts, step + 2] = flat[:starts, step] @ surprises
            step_losses[starts - states : starts, step + 2] = surprises
        else:
            step_losses[:starts, step + 2] = entropy_bits(chain.marginals[0])
    losses = step_losses.cumsum(axis=1).reshape(nodes, states, nodes)
    return Segments(reach, losses, _known_losses(chain, objective))


def reciprocal(chances: Floats) -> Floats:
    """1 / chance, or 0 for a case that does not happen."""
    inverse: Floats = (chances > _NEGLIGIBLE) / np.maximum(chances, _NEGLIGIBLE)
    return inverse


def _reach(chain: Chain) -> Floats:
    steps, states = chain.marginals.shape
    identity = np.eye(states)
    kernels = [np.tile(chain.marginals[0], (states, 1)), *chain.forward, np.tile(identity[0], (states, 1))]
    reach = np.zeros((steps + 2, states, steps + 2, states))
    flat = reach.reshape(steps + 2, states, -1)
    for node in range(steps, -1, -1):
        beyond = (node + 2) * states
        reach[node, :, node + 1] = kernels[node]
        flat[node, :, beyond:] = kernels[node] @ flat[node + 1, :, beyond:]
    return reach


def _known_losses(chain: Chain, objective: Objective) -> Floats:
    known = np.zeros((len(chain) + 2, chain.marginals.shape[1]))
    if not isinstance(objective, PathEntropy):
        known[1:-1] = objective.known_losses(chain)
    return known


# Given both ends, a step's belief is reach(start, step) * reach(step, end) / reach(start, end). Leaving the
# divisor out turns each objective into matrix products over all starts and ends at once.


def _weighted_entropies(reach: Floats, nodes: int) -> Floats:
    terms = entropy_terms(reach)
    node = np.arange(nodes).repeat(len(reach) // nodes)
    steps_between = node - node[:, None] - 1
    weighted: Floats = terms @ reach + reach @ terms - steps_between * terms
    return weighted


def _twice_weighted_confusions(reach: Floats, costs: Floats) -> Floats:
    states = len(costs)
    one, other = np.triu_indices(states)
    pair_costs = np.where(one == other, costs[one, other], costs[one, other] + costs[other, one])
    weighted = np.zeros_like(reach)
    for low in range(states, len(reach) - states, states):
        high = low + states
        into, onward = reach[:low, low:high], reach[low:high, high:]
        weighted[:low, high:] += (into[:, one] * into[:, other] * pair_costs) @ (onward[one] * onward[other])
    return weighted


def _weighted_risks(reach: Floats, risk: Risk, states: int) -> Floats:
    weighted = np.zeros_like(reach)
    for step, low in enumerate(range(states, len(reach) - states, states)):
        high = low + states
        into, onward = reach[:low, low:high], reach[low:high, high:]
        first, *others = into * risk.costs_at(step)[:, None, :]
        least = first @ onward
        for action in others:
            np.minimum(least, action @ onward, out=least)
        weighted[:low, high:] += least
    return weighted
