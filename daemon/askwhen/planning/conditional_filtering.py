"""The conditional plan's filtering form: queries go in order of time, so only the latest answer matters."""

from collections.abc import Mapping

import numpy as np

from askwhen.arrays import Floats
from askwhen.inference.chain import Chain
from askwhen.inference.objectives import Objective
from askwhen.planning.plan import cheapest
from askwhen.planning.segments import filtering_segments


class FilteringPlan:
    """A table of the least cost [queries left, node, its state] of all that follows a node."""

    def __init__(self, chain: Chain, objective: Objective, prices: Floats, budget: int | None) -> None:
        self._segments = filtering_segments(chain, objective)
        self._prices = prices
        self._budget = budget
        stopping = self._segments.losses[:, :, -1]
        self._costs = np.tile(stopping, (1 if budget is None else budget + 1, 1, 1))
        # With no budget the table has one level, which a query does not use up.
        before, after = (slice(None), slice(None)) if budget is None else (slice(1, None), slice(-1))
        for node in range(len(chain) - 1, -1, -1):
            self._costs[before, node] = np.minimum(stopping[node], self._asking(node, after).min(axis=0).T)
        self.gain = float(stopping[0, 0] - self._costs[-1, 0, 0]) if self.next_step({}) is not None else 0.0

    def next_step(self, answers: Mapping[int, int]) -> int | None:
        node = state = asked = 0
        while asked != self._budget:
            level = 0 if self._budget is None else self._budget - asked - 1
            asking = self._asking(node, slice(level, level + 1))[:, state, 0]
            offset = cheapest(self._segments.losses[node, state, -1], asking)
            if offset is None:
                break
            step = node + offset
            if step not in answers:
                return step
            node, state, asked = step + 1, answers[step], asked + 1
        return None

    def _asking(self, node: int, levels: slice) -> Floats:
        """The cost [next node, this node's state, level left after it] of asking next at each later node."""
        reach, losses, known = self._segments
        later = slice(node + 1, -1)
        onward = (self._costs[levels, later] + known[later]).transpose(1, 2, 0)
        on_the_way = losses[node, :, later].T + self._prices[node:, None]
        return reach[node, :, later].transpose(1, 0, 2) @ onward + on_the_way[:, :, None]
