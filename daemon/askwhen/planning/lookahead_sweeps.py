"""Point-based value iteration, backwards from the horizon, in strides that shorten towards the present."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from askwhen.arrays import Floats
from askwhen.planning.lookahead_policy import Ask, Groundwork
from askwhen.planning.lookahead_spans import Waits
from askwhen.planning.lookahead_vectors import best_at, distinct

_HORIZON_MEMORIES = 4


def strides(groundwork: Groundwork, asks: Sequence[Ask]) -> list[int]:
    """The length of each sweep, from the present outwards."""
    busy_steps = max((max(ask.delay_steps, ask.gap_steps) for ask in asks), default=0)
    horizon_steps = _HORIZON_MEMORIES * (groundwork.memory_steps + busy_steps)
    # With many states, more beliefs do more good than finer time.
    sweeps_per_stride = 9 if len(groundwork.start) <= 8 else 4
    lengths = [1] * (3 * sweeps_per_stride)
    while sum(lengths) < horizon_steps:
        lengths += [2 * lengths[-1]] * sweeps_per_stride
    return lengths


def extra_backups(ask: Ask) -> int:
    """About how many backups the query's timing adds to each sweep."""
    may_lapse = ask.answer_chance < 1
    arrivals = may_lapse + (1 if ask.effects is None else len(np.unique(ask.effects, axis=0)))
    return arrivals * (ask.delay_steps > 0) + (ask.gap_steps > ask.delay_steps + 1) + may_lapse


class Sweeps:
    """Holds the future's cost, from the next step on, at each time swept so far."""

    def __init__(self, groundwork: Groundwork, asks: Sequence[Ask], beliefs: Floats) -> None:
        self._asks = asks
        self._beliefs = beliefs
        self._waits = Waits(groundwork.spans, groundwork.action_costs, beliefs)
        self._action_costs = groundwork.action_costs
        self._acting = best_at(groundwork.action_costs, beliefs)
        self._steps_to_go = [0]
        self._futures = [np.zeros_like(beliefs)]  # a vector per belief

    def sweep(self, stride: int) -> None:
        """Move the present `stride` steps earlier."""
        best = best_unobserved = self._acting + self._futures[-1]
        for ask in self._asks:
            asking = ask.cost + np.sum([best_at(term, self._beliefs) for term in self.terms_asking(ask)], axis=0)
            best = self._cheaper(best, asking)
            if not ask.only_observed:
                best_unobserved = self._cheaper(best_unobserved, asking)
        after_silence = distinct(best_unobserved) if any(ask.only_observed for ask in self._asks) else None
        future = self._waits.span(stride).back_up(distinct(best), self._beliefs, after_silence)
        self._futures.append(future + self._waits.costs(stride))
        self._steps_to_go.append(self._steps_to_go[-1] + stride)

    def terms_waiting(self) -> list[Floats]:
        """The terms whose sum is the cost from now on, if nothing is asked at this step."""
        return [self._action_costs, distinct(self._futures[-1])]

    def terms_asking(self, ask: Ask) -> list[Floats]:
        """The same if `ask` is asked, without its price.

        Actions change neither states nor readings. So a late answer can be weighed in at once, as long as the
        actions before its arrival are chosen without it.
        """
        future = self._future_after(ask, ask.gap_steps)
        terms = [self._action_costs, distinct(self._waits.costs(ask.delay_steps))] if ask.delay_steps else []
        if ask.answer_chance < 1:
            unanswered = self._on_arrival(ask, self._future_after(ask, max(ask.gap_steps, ask.expires_steps)))
            terms += [(1 - ask.answer_chance) * term for term in unanswered]
        by_effect: dict[bytes, list[Floats]] = {}
        for answer, likelihood in enumerate(ask.likelihood.T):
            key = b"" if ask.effects is None else ask.effects[answer].tobytes()
            if key not in by_effect:
                by_effect[key] = self._on_arrival(
                    ask, future if ask.effects is None else future @ ask.effects[answer].T
                )
            terms += [ask.answer_chance * likelihood * term for term in by_effect[key]]
        return terms

    def _on_arrival(self, ask: Ask, future: Floats) -> list[Floats]:
        """The cost from the answer's arrival on, as terms in the present belief."""
        if not ask.delay_steps:
            return [self._action_costs, future]
        arrived = distinct(self._acting + best_at(future, self._beliefs))
        return [distinct(self._waits.span(ask.delay_steps).back_up(arrived, self._beliefs))]

    def _future_after(self, ask: Ask, gap_steps: int) -> Floats:
        """The cost from the step after the answer on, with the rest of the gap waited out."""
        idle_steps = max(gap_steps - 1 - ask.delay_steps, 0)
        future = self._future_in(ask.delay_steps + idle_steps)
        if idle_steps:
            future = self._waits.span(idle_steps).back_up(distinct(self._acting + future), self._beliefs)
            future += self._waits.costs(idle_steps)
        return distinct(future)

    def _future_in(self, steps: int) -> Floats:
        """The future's vectors `steps` from now, interpolated between sweeps."""
        to_go = max(self._steps_to_go[-1] - steps, 0)
        index = bisect_left(self._steps_to_go, to_go)
        if self._steps_to_go[index] == to_go:
            return self._futures[index]
        shorter, longer = self._steps_to_go[index - 1 : index + 1]
        share = (to_go - shorter) / (longer - shorter)
        return share * self._futures[index] + (1 - share) * self._futures[index - 1]

    def _cheaper(self, first: Floats, second: Floats) -> Floats:
        return np.where(np.einsum("bs,bs->b", second - first, self._beliefs)[:, None] < 0, second, first)
