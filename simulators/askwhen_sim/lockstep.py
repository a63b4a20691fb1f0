"""Plays a history into a daemon under `clock: data`, waiting at each step for what the daemon decides."""

import asyncio
import heapq
import secrets
from collections.abc import AsyncIterator, Callable
from datetime import UTC
from typing import NamedTuple

import numpy as np

from askwhen.backtest.steps import runs
from askwhen.errors import InputError
from askwhen.wire.times import parse_time
from askwhen_sim.link import Heard, Payload, SiteLink, observation
from askwhen_sim.script import Reply, Script

_ROWS_A_MESSAGE = 500  # their verdicts must fit in a broker's queue, by default 1,000 messages
_PATIENCE_S = 30.0


class Exchange(NamedTuple):
    """A query that has been answered."""

    request: Payload
    reply: Reply
    outcome: Payload


class Lockstep:
    """With `every_verdict` off it follows the published state: far fewer messages, but damped against flapping."""

    def __init__(self, script: Script, every_verdict: bool = True) -> None:
        self._script, self._every_verdict = script, every_verdict
        self.actions = np.zeros(len(script.steps), np.int64)  # [cell]
        self.queries = np.full(len(script.steps), -1)  # [cell]: the dearest, where there were several
        self.query_counts = np.zeros(len(script.model.queries), np.int64)
        self.answered = 0
        self.cells_played = 0
        self.messages = 0  # in both directions
        self.now = -np.inf
        self.on_exchange: Callable[[Exchange], None] = lambda exchange: None
        self._standing = np.full(len(script.history.entities), -1)  # each entity's latest action
        self._awaited: list[tuple[float, int, Payload, Reply]] = []  # a heap of answers on their way
        self._run_id = secrets.token_hex(4)

    @property
    def open_queries(self) -> int:
        return len(self._awaited)

    async def play(self, link: SiteLink) -> AsyncIterator[float]:
        """Yields the share that is done after each step. The order within a step is the backtest's."""
        script, steps, self._link = self._script, self._script.steps, link
        await self._link.wait_for_daemon(_PATIENCE_S)
        await self._link.follow("query", "verdict", "outcome", *([] if self._every_verdict else ["state"]))
        for first, stop in runs(steps.step):
            rows = steps.order[steps.bounds[first] : steps.bounds[stop]]
            now = float(script.history.times[rows].max())
            while self._awaited and self._awaited[0][0] <= now:
                await self._answer_next()
            self.now = now
            for start in range(0, len(rows), _ROWS_A_MESSAGE):
                await self._observe(rows[start : start + _ROWS_A_MESSAGE].tolist())
            while self._awaited and script.model.step_at(self._awaited[0][0]) <= steps.step[first]:
                await self._answer_next()
            self.actions[first:stop] = self._standing[steps.entity[first:stop]]
            self.cells_played = stop
            yield stop / len(steps)

    async def _observe(self, rows: list[int]) -> None:
        history = self._script.history
        # An id keeps the daemon from taking two equal rows for one message sent twice.
        payloads = [
            observation(history, row) | {"time": float(history.times[row]), "id": f"{self._run_id}-{row}"}
            for row in rows
        ]
        last_of = dict(zip(history.entity[rows].tolist(), payloads, strict=True))
        waiting = set()
        for entity, payload in last_of.items():
            if self._every_verdict or self._standing[entity] < 0 or payload is payloads[-1]:
                payload["reply"] = True
                waiting.add(payload["id"])
        await self._link.observe(payloads)
        self.messages += 1
        while waiting:
            heard = await self._hear()
            if heard.kind == "verdict":
                waiting.discard(heard.payload["id"])

    async def _answer_next(self) -> None:
        _, _, request, reply = heapq.heappop(self._awaited)
        assert reply.answer is not None
        await self._link.answer(request, reply.answer)
        self.messages += 1
        while (heard := await self._hear()).kind != "outcome" or heard.payload["id"] != request["id"]:
            pass
        if heard.payload["outcome"] == "answered":
            self.answered += 1
            self.on_exchange(Exchange(request, reply, heard.payload))

    async def _hear(self) -> Heard:
        try:
            async with asyncio.timeout(_PATIENCE_S):
                heard = await self._link.hear()
        except TimeoutError:
            fix = "see its log, and check that it runs this same config"
            raise InputError(f"the daemon has not replied for {_PATIENCE_S:g} s; {fix}") from None
        self.messages += 1
        script, payload = self._script, heard.payload
        if heard.kind == "query":
            self._take(payload)
        elif heard.entity in script.entity_index and payload.get("action") in script.model.actions:
            self._standing[script.entity_index[heard.entity]] = script.model.actions.index(payload["action"])
            if heard.kind == "verdict" and parse_time(payload["time"], UTC) > self.now + script.model.step_s:
                fix = "start it with `clock: data` and an empty state_dir"
                raise InputError(f"the daemon's clock is at {payload['time']}, ahead of the history; {fix}")
        return heard

    def _take(self, request: Payload) -> None:
        reply = self._script.reply_to(request["entity"], request["query"], parse_time(request["about"], UTC))
        if reply is None:
            return
        self.query_counts[reply.query] += 1
        if reply.cell is not None:
            queries, before = self._script.model.queries, self.queries[reply.cell]
            if before < 0 or queries[before].cost < queries[reply.query].cost:
                self.queries[reply.cell] = reply.query
        if reply.answer is not None:
            heapq.heappush(self._awaited, (self.now + reply.takes_s, self.messages, request, reply))
