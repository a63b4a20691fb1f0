"""Messages that are committed, until the broker has confirmed them."""

import sqlite3
from collections import deque

from askwhen.store.codec import pack, unpack
from askwhen.store.database import Statement
from askwhen.wire.messages import Message


class Outbox:
    """Messages are numbered in order. A stored row holds one commit's, under the number that follows its last."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._messages: deque[Message] = deque()
        self._end = 0
        for self._end, data in connection.execute("SELECT id, data FROM outbox ORDER BY id"):
            self._messages += unpack(data, self._end, list[Message])
        self._first = self._end - len(self._messages)  # the first that is not confirmed
        self._deleted_to = self._first
        self._confirmed: set[int] = set()
        self._unsent = self._messages.copy()

    def __len__(self) -> int:
        return len(self._messages)

    @property
    def has_confirmations(self) -> bool:
        return self._first > self._deleted_to

    @property
    def end(self) -> int:
        """The number of the next message."""
        return self._end

    def has_deleted(self, end: int) -> bool:
        """The statements so far delete every commit's messages up to the one that had this `end`."""
        return self._deleted_to >= end

    def statements(self, messages: list[Message]) -> list[Statement]:
        statements: list[Statement] = []
        if self.has_confirmations:
            self._deleted_to = self._first
            statements.append(("DELETE FROM outbox WHERE id <= ?", [(self._first,)]))
        if messages:
            end = self._end + len(messages)
            statements.append(("INSERT INTO outbox VALUES (?, ?)", [(end, pack(messages, end))]))
        return statements

    def release(self, messages: list[Message]) -> None:
        """These are on disk now, and may be sent."""
        self._messages += messages
        self._unsent += messages
        self._end += len(messages)

    def next_unsent(self) -> tuple[int, Message] | None:
        return (self._end - len(self._unsent), self._unsent.popleft()) if self._unsent else None

    def confirm(self, number: int) -> None:
        self._confirmed.add(number)
        while self._first in self._confirmed:
            self._confirmed.remove(self._first)
            self._messages.popleft()
            self._first += 1

    def rewind(self) -> None:
        """The connection is new: send again whatever the last one did not confirm."""
        self._confirmed.clear()
        self._unsent = self._messages.copy()
