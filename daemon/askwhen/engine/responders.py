"""A responder's limits, and the price that they put on a query."""

import heapq
from bisect import bisect_right, insort
from collections.abc import Hashable

from askwhen.engine.reasons import Reason
from askwhen.specs.query import ResponderSpec

_PRICE_GAIN = 0.03  # per round: the price follows demand over some tens of steps
UNLIMITED = 1 << 30


class Responder:
    def __init__(self, spec: ResponderSpec, round_s: float) -> None:
        self.spec = spec
        self.limited = spec.capacity is not None or bool(spec.rates)
        self.longest_period_s = max((rate.period_s for rate in spec.rates), default=0.0)
        self.open_count = 0
        self.sent_count = 0
        self.sent: list[float] = []  # times, in order
        self.capacity_price = 0.0
        self._round_s = round_s
        self._round: int | None = None
        self._best_left_out = 0.0
        self._demand: dict[Hashable, tuple[float, float]] = {}  # time and rank of recent candidates, sent or not
        self._rate_prices = [0.0] * len(spec.rates)

    @property
    def price(self) -> float:
        """What one more query would be worth, beyond its cost."""
        return max([self.capacity_price, *self._rate_prices])

    def room(self, now: float, freed: int = 0) -> int:
        """How many more may be sent, counting the reserve, if `freed` open queries were closed first."""
        free = UNLIMITED if self.spec.capacity is None else self.spec.capacity - self.open_count + freed
        return min([free, *(rate.count - self.used(now, rate.period_s) for rate in self.spec.rates)])

    def used(self, now: float, period_s: float) -> int:
        return len(self.sent) - bisect_right(self.sent, now - period_s)

    def refusal(self, now: float, rank: float, must: bool) -> Reason | None:
        kept = 0 if must else self.spec.reserve
        for rate, price in zip(self.spec.rates, self._rate_prices, strict=True):
            used = self.used(now, rate.period_s)
            if used + kept >= rate.count:
                return Reason.RATE_LIMIT
            # With half of the rate unspent there is nothing to save for.
            if not must and price and rank < price * (1 - 1e-6) and 2 * (used + kept) > rate.count:
                return Reason.SAVED_FOR_LATER
        if self.spec.capacity is not None and self.open_count + kept >= self.spec.capacity:
            return Reason.CAPACITY
        return None

    def note_sent(self, now: float, candidate: Hashable, rank: float) -> None:
        self.open_count += 1
        self.sent_count += 1
        if self.spec.rates:
            insort(self.sent, now)
            self._demand.pop(candidate, None)
            self._demand[candidate, now] = (now, rank)

    def note_refused(self, now: float, candidate: Hashable, rank: float, reason: Reason) -> None:
        if reason == Reason.CAPACITY:
            self._best_left_out = max(self._best_left_out, rank)
        else:
            self._demand[candidate] = (now, rank)

    def update_prices(self, now: float) -> None:
        """Once a round, move each price towards the rank of the best query that its limit left out."""
        this_round = int(now // self._round_s)
        rounds, self._round = 0 if self._round is None else this_round - self._round, this_round
        if rounds <= 0:
            return
        self.capacity_price += _PRICE_GAIN * (self._best_left_out - self.capacity_price)
        self.capacity_price *= (1 - _PRICE_GAIN) ** (rounds - 1)
        self._best_left_out = 0.0
        del self.sent[: bisect_right(self.sent, now - self.longest_period_s)]
        still_needed: dict[Hashable, tuple[float, float]] = {}
        for index, rate in enumerate(self.spec.rates):
            recent = [item for item in self._demand.items() if item[1][0] > now - rate.period_s]
            best = heapq.nlargest(2 * rate.count + 2, recent, key=lambda item: item[1][1])
            self._rate_prices[index] = max(0.0, best[rate.count][1][1]) if len(best) > rate.count else 0.0
            still_needed.update(best)
        self._demand = still_needed
