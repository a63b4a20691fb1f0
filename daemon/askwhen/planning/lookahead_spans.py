"""Several steps taken as one, so that a long horizon needs few sweeps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from askwhen.arrays import Bools, Floats, Ints
from askwhen.planning.lookahead_vectors import best_at, distinct

_CLUSTERING_ROUNDS = 4
# States count as forgotten once no two starts lead to futures that differ by more than this.
_FORGOTTEN = 0.1
_LONGEST_MEMORY_STEPS = 2**16


@dataclass(frozen=True, eq=False)
class Span:
    """What `steps` steps without a query may bring."""

    steps: int
    tables: Floats  # [outcome, from, to]
    observed: Bools  # [outcome]: at least one observation arrives

    def successors(self, beliefs: Floats) -> Floats:
        """[outcome, belief, state], each weighted by its outcome's chance."""
        return beliefs @ self.tables

    def back_up(self, vectors: Floats, beliefs: Floats, unobserved: Floats | None = None) -> Floats:
        """At each belief, the vector for meeting `vectors` at the span's end, or `unobserved` after silence."""
        total, rough_beliefs = np.zeros_like(beliefs), _rough(beliefs)
        options = [vectors if unobserved is None else unobserved, vectors]
        # Only the choice among the vectors is made in single precision, so only their differences matter there.
        rough_options = [_rough(option - option[0]).T for option in options]
        for table, rough_table, observed in zip(self.tables, self._rough_tables, self.observed.tolist(), strict=True):
            choices = (rough_beliefs @ (rough_table @ rough_options[observed])).argmin(axis=1)
            total += options[observed].take(choices, axis=0) @ table.T
        return total

    @cached_property
    def _rough_tables(self) -> list[NDArray[np.float32]]:
        return [_rough(table) for table in self.tables]

    def then(self, later: "Span") -> "Span":
        states = self.tables.shape[-1]
        limit = min(max(2 * states, 24), 32)
        first, second = self.merged(limit), later.merged(limit)
        tables = (first.tables[:, None] @ second.tables).reshape(-1, states, states)
        observed = (first.observed[:, None] | second.observed).ravel()
        return Span(self.steps + later.steps, tables, observed).merged(limit)

    def merged(self, limit: int) -> "Span":
        """With like outcomes added together. That blurs the sensors a little and leaves the dynamics exact."""
        masses = self.tables.sum(axis=(1, 2))
        possible = masses > 1e-100
        tables, observed, masses = self.tables[possible], self.observed[possible], masses[possible]
        if len(tables) <= limit:
            return Span(self.steps, tables, observed)
        ends = np.hstack([tables.sum(axis=2), tables.sum(axis=1)]) / masses[:, None]
        # The last column keeps silence apart from observations.
        labels = _cluster(np.column_stack([np.sqrt(ends), 10.0 * observed]), masses, limit)
        members = np.unique(labels)[:, None] == labels
        sums = (members @ tables.reshape(len(tables), -1)).reshape(-1, *tables.shape[1:])
        return Span(self.steps, sums, (members & observed).any(axis=1))


def _rough(numbers: Floats) -> NDArray[np.float32]:
    """Scaled to at most 1, in single precision, and with nothing so small that it would slow the arithmetic."""
    scaled = numbers / (np.abs(numbers).max() or 1.0)
    return np.where(np.abs(scaled) < 1e-11, 0, scaled).astype(np.float32)


def spread_out(features: Floats, weights: Floats, count: int) -> list[int]:
    """Up to `count` rows, each as far as can be from those before it, by weighted squared distance."""
    norms = (features**2).sum(axis=1)
    chosen = [int(weights.argmax())]
    distances = np.full(len(features), np.inf)
    while len(chosen) < count:
        last = chosen[-1]
        np.minimum(distances, norms + norms[last] - features @ (2 * features[last]), out=distances)
        farthest = int((distances * weights).argmax())
        if distances[farthest] < 1e-12:
            break
        chosen.append(farthest)
    return chosen


def _cluster(features: Floats, masses: Floats, count: int) -> Ints:
    centres = features[spread_out(features, np.sqrt(masses), count)]
    for _ in range(_CLUSTERING_ROUNDS):
        labels: Ints = ((centres**2).sum(axis=1) - 2 * features @ centres.T).argmin(axis=1)
        members = (np.unique(labels)[:, None] == labels) * masses
        centres = members @ features / members.sum(axis=1, keepdims=True)
    return labels


def doublings(step: Span) -> list[Span]:
    """Spans of 1, 2, 4... steps, up to the first after which the starting state no longer matters."""
    spans = [step]
    while spans[-1].steps < _LONGEST_MEMORY_STEPS:
        transitions = spans[-1].tables.sum(axis=0)
        if np.abs(transitions[:, None] - transitions).sum(axis=2).max() / 2 < _FORGOTTEN:
            break
        spans.append(spans[-1].then(spans[-1]))
    return spans


class Waits:
    """Spans of any length, each with the action costs that fall strictly inside it."""

    def __init__(self, spans: list[Span], action_costs: Floats, beliefs: Floats) -> None:
        self._beliefs = beliefs
        self._acting = best_at(action_costs, beliefs)
        self._spans = {span.steps: span for span in spans}
        self._costs = {1: np.zeros_like(beliefs)}

    def span(self, steps: int) -> Span:
        if steps not in self._spans:
            first, second = _halves(steps)
            self._spans[steps] = self.span(first).then(self.span(second))
        return self._spans[steps]

    def costs(self, steps: int) -> Floats:
        """A vector per belief."""
        if steps not in self._costs:
            first, second = _halves(steps)
            rest = distinct(self._acting + self.costs(second))
            self._costs[steps] = self.costs(first) + self.span(first).back_up(rest, self._beliefs)
        return self._costs[steps]


def _halves(steps: int) -> tuple[int, int]:
    power = 1 << ((steps - 1).bit_length() - 1)
    return steps - power, power
