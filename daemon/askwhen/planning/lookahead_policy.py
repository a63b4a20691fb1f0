"""A query as the planner sees it, and the solved policy that values it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from askwhen.arrays import Floats
from askwhen.planning.lookahead_spans import Span

# Few beliefs are valued in one product. More go in blocks that fit the processor's cache.
_FEW_BELIEFS = 24
_BLOCK_BELIEFS = 1024


@dataclass(frozen=True, eq=False)
class Ask:
    """A query about now. One is open at a time, and its answer is about the step at which it was asked."""

    cost: float
    likelihood: Floats  # [state, answer]
    delay_steps: int = 0
    answer_chance: float = 1.0
    effects: Floats | None = None  # [answer, from, to]: acts from the step after the answer
    only_observed: bool = False  # may be asked only at a step with an observation
    gap_steps: int = 1  # the least time between two asks
    expires_steps: int = 1  # how long a query that gets no answer stays open


@dataclass(frozen=True, eq=False)
class Groundwork:
    """The part of a solve that does not depend on what the queries cost."""

    fingerprint: bytes
    start: Floats  # [state]
    action_costs: Floats  # [action, state]
    spans: list[Span]  # of 1, 2, 4... steps
    reachable: Floats  # [belief, state], under any way of asking

    @property
    def memory_steps(self) -> int:
        """How long the present state goes on mattering."""
        return self.spans[-1].steps


class Policy:
    """Each query's value is a signed sum of terms, and each term the least of some dot products with the belief."""

    def __init__(self, groundwork: Groundwork, asks: Sequence[Ask], terms: Sequence[Floats], signs: Floats) -> None:
        self.groundwork = groundwork
        self.asks = tuple(asks)
        self._terms = terms
        self._signs = signs  # [term, ask]
        self._columns = np.ascontiguousarray(np.vstack(terms).T)
        self._starts = np.cumsum([0, *map(len, terms[:-1])])

    def values(self, beliefs: Floats) -> Floats:
        """[entity, ask]: the cost saved by asking now over not asking now. Ask where that exceeds the price."""
        if len(beliefs) <= _FEW_BELIEFS:
            least = np.minimum.reduceat(beliefs @ self._columns, self._starts, axis=1)
        else:
            by_term = np.empty((len(self._terms), len(beliefs)))
            for first in range(0, len(beliefs), _BLOCK_BELIEFS):
                block = slice(first, first + _BLOCK_BELIEFS)
                columns = np.ascontiguousarray(beliefs[block].T)
                for vectors, row in zip(self._terms, by_term, strict=True):
                    np.minimum.reduce(vectors @ columns, axis=0, out=row[block])
            least = by_term.T
        values: Floats = least @ self._signs
        return values
