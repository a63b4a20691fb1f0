"""The simulated broker and disk, and the ways in which they fail."""

import sqlite3
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from askwhen.service.pipeline import Delivery
from askwhen.wire.messages import Message


class Crash(BaseException):
    """The process dies here."""


class Broker:
    """A persistent session: a message stays queued, and is sent on each new link, until it is acknowledged."""

    def __init__(self) -> None:
        self.queued: dict[int, tuple[str, bytes]] = {}  # by packet id
        self.acknowledged: list[tuple[str, bytes]] = []
        self.received: list[Message] = []
        self._last_id = 0

    def enqueue(self, topic: str, payload: bytes) -> None:
        self._last_id += 1
        self.queued[self._last_id] = (topic, payload)


class Link:
    """One connection. What is still on its way when it ends is lost."""

    def __init__(self, broker: Broker, random: Random, at_step: Callable[[str], None]) -> None:
        self._broker, self._random, self._at_step = broker, random, at_step
        self._delivered: set[int] = set()
        self._backlog = set(broker.queued)
        self.outgoing: list[tuple[int, Message]] = []
        self.acknowledgements: list[int] = []

    @property
    def caught_up(self) -> bool:
        return self._backlog <= self._delivered

    def deliver(self, most: int, shuffled: bool) -> list[Delivery]:
        ids = [id for id in self._broker.queued if id not in self._delivered]
        if shuffled:
            self._random.shuffle(ids)
        self._delivered.update(ids[:most])
        return [(*self._broker.queued[id], False, id) for id in ids[:most]]

    def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        for delivery in deliveries:
            self._at_step("acknowledge")
            self.acknowledgements.append(delivery[3])

    def carry(self, share: float = 1.0) -> list[int]:
        """Bring this share of what is on its way to the broker. Returns the outbox numbers that it confirms."""
        acknowledged, sent = round(share * len(self.acknowledgements)), round(share * len(self.outgoing))
        arrived, self.outgoing = self.outgoing[:sent], self.outgoing[sent:]
        self._broker.received += [message for _, message in arrived]
        self._broker.acknowledged += [self._broker.queued.pop(id) for id in self.acknowledgements[:acknowledged]]
        del self.acknowledgements[:acknowledged]
        return [number for number, _ in arrived]


class Disk:
    """Stands between the store and its real SQLite connection, so that a transaction can fail at any statement."""

    def __init__(
        self, connection: sqlite3.Connection, at_step: Callable[[str], None], committed: Callable[[], None]
    ) -> None:
        self._connection, self._at_step, self._committed = connection, at_step, committed

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def executemany(self, sql: str, parameters: list[tuple[Any, ...]]) -> None:
        self._at_step("write")
        self._connection.executemany(sql, parameters)

    def execute(self, sql: str, parameters: tuple[Any, ...] = ()) -> sqlite3.Cursor:
        if step := {"BEGIN IMMEDIATE": "begin", "COMMIT": "commit"}.get(sql):
            self._at_step(step)
        cursor = self._connection.execute(sql, parameters)
        if step == "commit":
            self._committed()
            self._at_step("committed")
        return cursor
