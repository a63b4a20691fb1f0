"""The conditional plan's smoothing form: each answer cuts a segment in two, and the halves are planned apart."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from askwhen.arrays import Floats, Ints
from askwhen.inference.chain import Chain
from askwhen.inference.objectives import Objective
from askwhen.planning.plan import cheapest
from askwhen.planning.segments import reciprocal, smoothing_segments

# Segments are solved in batches of about this many numbers, which stay in the processor's cache.
_BATCH_NUMBERS = 60_000


class _Segment(NamedTuple):
    start: int
    start_state: int
    end: int
    end_state: int
    level: int  # the queries that it may use; 1 throughout where there is no budget


class SmoothingPlan:
    """A table of the least cost of each segment, given the states at its ends and its share of the budget.

    Tables are [start's state, end's state, start * nodes + end], so that numpy's inner loops are long. A segment's
    cost takes in the loss of its end node.
    """

    def __init__(self, chain: Chain, objective: Objective, prices: Floats, budget: int | None) -> None:
        reach, losses, known = smoothing_segments(chain, objective)
        self._nodes, states = known.shape
        self._prices = prices
        self._budget = budget
        self._top = 1 if budget is None else budget
        self._reach = reach.transpose(1, 3, 0, 2).reshape(states, states, -1)
        stopping = (losses + known).transpose(1, 3, 0, 2).reshape(states, states, -1)
        self._costs = np.tile(stopping, (self._top + 1, 1, 1, 1))
        self._solve()
        whole = self._costs[:, 0, 0, self._nodes - 1]
        self.gain = float(whole[0] - whole[-1]) if self.next_step({}) is not None else 0.0

    def next_step(self, answers: Mapping[int, int]) -> int | None:
        pending = [_Segment(0, 0, self._nodes - 1, 0, self._top)]
        while pending:
            segment = pending.pop()
            node = self._best_node(segment)
            if node is None:
                continue
            if node - 1 not in answers:
                return node - 1
            pending += reversed(self._best_halves(segment, node, answers[node - 1]))
        return None

    def _solve(self) -> None:
        # A segment with an answer at each end has two queries behind it, so only outer ones need the top levels.
        inner_top = 1 if self._budget is None else max(self._budget - 2, 0)
        inner_levels, outer_levels = range(1, inner_top + 1), range(inner_top + 1, self._top + 1)
        for span in range(2, self._nodes):
            starts = np.arange(self._nodes - span)
            batch = max(_BATCH_NUMBERS // (len(self._reach) ** 3 * span), 1)
            for first in range(0, len(starts), batch):
                self._improve(starts[first : first + batch], span, inner_levels)
            self._improve(starts[[0, -1]], span, outer_levels)

    def _improve(self, starts: Ints, span: int, levels: Sequence[int]) -> None:
        if not levels:
            return
        wholes = starts * (self._nodes + 1) + span
        for level, asking in zip(levels, self._asking(starts, span, levels), strict=True):
            self._costs[level][:, :, wholes] = np.minimum(self._costs[0][:, :, wholes], asking.min(axis=2))

    def _splits(self, level: int) -> list[tuple[int, int]]:
        """The levels that the two halves can be left with."""
        return [(1, 1)] if self._budget is None else [(left, level - 1 - left) for left in range(level)]

    def _asking(self, starts: Ints, span: int, levels: Sequence[int]) -> Iterator[Floats]:
        """For each level, the cost [start's state, end's state, node within, start] of asking first at that node."""
        cuts = starts + np.arange(1, span)[:, None]
        lefts, rights = starts * self._nodes + cuts, cuts * self._nodes + starts + span
        into, onward = self._reach.take(lefts, axis=2), self._reach.take(rights, axis=2)
        inverse = reciprocal(self._reach[:, :, starts * (self._nodes + 1) + span])[:, :, None]
        prices = self._prices[cuts - 1]
        needed = {left for level in levels for left, _ in self._splits(level)}
        left_costs = {level: self._costs[level].take(lefts, axis=2) for level in needed}
        right_costs = {level: self._costs[level].take(rights, axis=2) for level in needed}
        if max(levels) > 1:
            chances = into[:, :, None] * onward
        for level in levels:
            (left, right), *others = self._splits(level)
            if others:
                least = left_costs[left][:, :, None] + right_costs[right]
                for left, right in others:
                    np.minimum(least, left_costs[left][:, :, None] + right_costs[right], out=least)
                asking = np.einsum("ijkcs,ijkcs->ikcs", least, chances)
            else:
                # With no split to choose, each half is averaged over the answer by itself.
                asking = np.einsum("ijcs,jkcs->ikcs", left_costs[left] * into, onward)
                asking += np.einsum("ijcs,jkcs->ikcs", into, right_costs[right] * onward)
            asking *= inverse
            asking += prices
            yield asking

    def _best_node(self, segment: _Segment) -> int | None:
        start, start_state, end, end_state, level = segment
        if not level or end - start < 2:
            return None
        asking = next(self._asking(np.array([start]), end - start, [level]))
        offset = cheapest(self._cost(segment._replace(level=0)), asking[start_state, end_state, :, 0])
        return None if offset is None else start + 1 + offset

    def _best_halves(self, segment: _Segment, node: int, state: int) -> tuple[_Segment, _Segment]:
        halves = [
            (
                segment._replace(end=node, end_state=state, level=left),
                segment._replace(start=node, start_state=state, level=right),
            )
            for left, right in self._splits(segment.level)
        ]
        return min(halves, key=lambda pair: self._cost(pair[0]) + self._cost(pair[1]))

    def _cost(self, segment: _Segment) -> float:
        start, start_state, end, end_state, level = segment
        return float(self._costs[level, start_state, end_state, start * self._nodes + end])
