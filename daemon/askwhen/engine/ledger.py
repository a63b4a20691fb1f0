"""The durable record of queries, what they have used of each limit, and silences."""

import heapq
from collections import deque
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from askwhen.engine.durable import DurableMap
from askwhen.engine.events import Silence
from askwhen.engine.lifecycle import Request, Status, Ticket
from askwhen.engine.responders import Responder
from askwhen.specs.model import SiteSpec
from askwhen.specs.query import ResponderSpec

MAX_OPEN = 100_000
MAX_SILENCES = 1_000
_CLOSED_KEPT = 20_000  # so that a repeated or late answer is told from an unknown one


def rate_key(model: str, query: str, entity: str) -> str:
    return f"{model}\x1f{query}\x1f{entity}"


class Ledger:
    def __init__(self, site: SiteSpec) -> None:
        self.tickets: DurableMap[Ticket] = DurableMap(Ticket)
        self.charges: DurableMap[tuple[float, str | None]] = DurableMap(tuple[float, str | None])  # time, responder
        self.entity_asks: DurableMap[list[float]] = DurableMap(list[float])  # times, by `rate_key`
        self.silences: DurableMap[Silence] = DurableMap(Silence)
        self.prices: DurableMap[float] = DurableMap(float)
        round_s = min(model.step_s for model in site.models.values())
        named = {query.responder for model in site.models.values() for query in model.queries} | set(site.responders)
        self.responders = {
            name: Responder(site.responders.get(name) or ResponderSpec(name), round_s) for name in named if name
        }
        self.overall = Responder(site.overall, round_s)
        self._limited = [responder for responder in (*self.responders.values(), self.overall) if responder.limited]
        self._charges_last_s = max((responder.longest_period_s for responder in self._limited), default=0.0)
        self.open: dict[str, Request] = {}
        self.open_by_entity: dict[tuple[str, str], list[Request]] = {}
        self._expiries: list[tuple[float, str]] = []
        self._closed: deque[str] = deque()
        self._charge_order: deque[str] = deque()

    @property
    def maps(self) -> dict[str, DurableMap[Any]]:
        """By the names under which they are stored."""
        return {
            "tickets": self.tickets,
            "charges": self.charges,
            "entity_asks": self.entity_asks,
            "silences": self.silences,
            "prices": self.prices,
        }

    def responders_for(self, name: str | None) -> tuple[Responder, ...]:
        """Everyone whose limits a query to this responder must fit."""
        return (self.responders[name], self.overall) if name in self.responders else (self.overall,)

    def reindex(self) -> None:
        """Derive everything else from the maps."""
        self.open, self.open_by_entity, self._expiries, self._closed = {}, {}, [], deque()
        for name, responder in (*self.responders.items(), ("", self.overall)):
            responder.open_count, responder.sent = 0, []
            responder.capacity_price = self.prices.get(name, 0.0) if responder.spec.capacity is not None else 0.0
        for ticket in sorted(self.tickets.values(), key=lambda ticket: ticket.request.asked):
            if ticket.status == Status.OPEN:
                self._index(ticket.request)
                for responder in self.responders_for(ticket.request.responder):
                    responder.open_count += 1
            else:
                self._closed.append(ticket.request.id)
        self._charge_order = deque(sorted(self.charges, key=lambda id: self.charges[id][0]))
        for id in self._charge_order:
            time, charged = self.charges[id]
            for responder in self.responders_for(charged):
                if responder.spec.rates:
                    responder.sent.append(time)

    def add(self, request: Request) -> None:
        self.tickets.put(request.id, Ticket(request))
        self._index(request)
        if self._charges_last_s and any(each.spec.rates for each in self.responders_for(request.responder)):
            self.charges.put(request.id, (request.asked, request.responder))
            self._charge_order.append(request.id)

    def settle(self, request: Request, status: Status, answer: str | None) -> None:
        self.tickets.put(request.id, Ticket(request, status, answer))
        if self.open.pop(request.id, None) is None:
            return
        siblings = self.open_by_entity[request.model, request.entity]
        siblings.remove(request)
        if not siblings:
            del self.open_by_entity[request.model, request.entity]
        for responder in self.responders_for(request.responder):
            responder.open_count -= 1
        self._closed.append(request.id)
        if len(self._closed) > _CLOSED_KEPT:
            self.tickets.drop(self._closed.popleft())
        if len(self._expiries) > 2 * len(self.open) + 1000:
            self._expiries = sorted((request.expires, request.id) for request in self.open.values())

    @property
    def next_expiry(self) -> float:
        return self._expiries[0][0] if self._expiries else float("inf")

    def expired(self, now: float) -> Iterator[Request]:
        while self.next_expiry <= now:
            if request := self.open.get(heapq.heappop(self._expiries)[1]):
                yield request

    def tidy(self, now: float) -> None:
        """Update prices, and drop what has run out."""
        for responder in self._limited:
            responder.update_prices(now)
            name = "" if responder is self.overall else responder.spec.name
            if abs(responder.capacity_price - self.prices.get(name, 0.0)) > 1e-9:
                self.prices.put(name, responder.capacity_price)
        while self._charge_order and self.charges[self._charge_order[0]][0] <= now - self._charges_last_s:
            self.charges.drop(self._charge_order.popleft())
        if self.silences:
            for id in [id for id, silence in self.silences.items() if silence.until <= now]:
                self.silences.drop(id)

    def shift(self, seconds: float) -> None:
        """Move every time, because the clock has moved."""
        for id, ticket in self.tickets.items():
            request = ticket.request
            moved = {name: getattr(request, name) + seconds for name in ("about", "expires", "asked")}
            self.tickets.put(id, replace(ticket, request=replace(request, **moved)))
        for id, (time, responder) in self.charges.items():
            self.charges.put(id, (time + seconds, responder))
        for key, times in self.entity_asks.items():
            self.entity_asks.put(key, [time + seconds for time in times])
        for id, silence in self.silences.items():
            self.silences.put(id, replace(silence, until=silence.until + seconds))
        self.reindex()

    def _index(self, request: Request) -> None:
        self.open[request.id] = request
        self.open_by_entity.setdefault((request.model, request.entity), []).append(request)
        heapq.heappush(self._expiries, (request.expires, request.id))
