"""Keeps one link to the broker up: connects, subscribes, waits out the backlog, and backs off when it fails."""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import aiomqtt
import structlog

from askwhen.config.service import MqttSettings
from askwhen.errors import InputError
from askwhen.service.connect import broker_address, explain_failure
from askwhen.service.link import Link

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.1, 3.0
_SHORT_LIFE_S = 10.0
_TAKEOVERS = 3  # this many short connections in a row look like a fight over the client id
_LONGEST_TAKEOVER_WAIT_S = 60.0
_POLL_S = 0.005
_QUIET_POLLS, _TRICKLE_MESSAGES = 200, 20  # with no echo of the sync message, input this slow ends the backlog
_SYNC_EVERY_S = 5.0
_LONGEST_BACKLOG_S = 300.0

log = structlog.get_logger()


@dataclass(slots=True)
class Hooks:
    wake: Callable[[], None]
    set_up: Callable[[Link], Awaitable[None]]  # subscribes
    lost: Callable[[str], None]  # with a reason for the metrics


class Connection:
    def __init__(self, mqtt: MqttSettings, client_id: str, hooks: Hooks, will: aiomqtt.Will | None = None) -> None:
        self._mqtt, self._client_id, self._hooks, self._will = mqtt, client_id, hooks, will
        self.sync_topic = f"{mqtt.prefix}/sync/{client_id}"
        self.links: list[Link] = []  # the latest, for as long as its messages may be waiting
        self.link: Link | None = None  # once subscribed
        self.caught_up = False
        self._behind = asyncio.Event()
        self._closing = self._must_subscribe = False

    def subscribe_again(self) -> None:
        self._must_subscribe, self.caught_up = True, False
        self._behind.set()

    def catch_up_again(self) -> None:
        if self.caught_up:
            self.caught_up = False
            self._behind.set()

    async def close(self) -> None:
        """Disconnect for good, after the acknowledgements that are still queued."""
        self._closing = True
        if self.link:
            await self.link.__aexit__(None, None, None)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        retry_s, short_lives, last_problem = _FIRST_RETRY_S, 0, ""
        while True:
            link = await self._new_link()
            self.links = [link]
            connected_at = None
            try:
                await link.__aenter__()
                connected_at = loop.time()
                await self._serve(link)
            except (aiomqtt.MqttError, UnicodeError) as error:  # the second for a malformed host name
                problem = explain_failure(error, self._mqtt)
            else:
                problem = f"the connection to {broker_address(self._mqtt)} was lost"
            finally:
                self.link, self.caught_up = None, False
                link.abandon()
            if self._closing:
                return
            if connected_at is not None and link.lost.done():
                # A rival that backs off as we do leaves us connected for about as long as we last waited.
                short_lives = short_lives + 1 if loop.time() - connected_at < _SHORT_LIFE_S + 2 * retry_s else 0
                retry_s, last_problem = _FIRST_RETRY_S, ""
            else:
                retry_s, short_lives = min(2 * retry_s, _LONGEST_RETRY_S), 0
            reason = "lost" if connected_at is not None else "unreachable"
            if short_lives >= _TAKEOVERS:
                reason, retry_s = "taken_over", min(2.0 ** (short_lives - _TAKEOVERS), _LONGEST_TAKEOVER_WAIT_S)
                problem = (
                    f"the broker keeps closing the connection; another instance probably has the same client id, "
                    f"{self._client_id}. Stop it, or give each its own `instance`"
                )
            if problem != last_problem:
                log.warning(problem, client_id=self._client_id, retry_in_s=retry_s)
            last_problem = problem
            self._hooks.lost(reason)
            await asyncio.sleep(retry_s)
            # The broker will send these again. While nothing can be committed, each new link would add a copy.
            while link.waiting or link.dropped_count:  # noqa: ASYNC110 (rare)
                await asyncio.sleep(_FIRST_RETRY_S)

    async def _new_link(self) -> Link:
        """The certificate files are read anew each time, and may be in the middle of a renewal."""
        while True:
            try:
                return Link(self._mqtt, self._client_id, self.sync_topic, self._hooks.wake, self._will)
            except InputError as error:
                log.warning(str(error), retry_in_s=_LONGEST_RETRY_S)
                await asyncio.sleep(_LONGEST_RETRY_S)

    async def _serve(self, link: Link) -> None:
        """Returns when the connection is lost."""
        starting = asyncio.create_task(self._start(link))
        try:
            await asyncio.wait([starting, link.lost], return_when=asyncio.FIRST_COMPLETED)
            if not link.lost.done():
                starting.result()
        finally:
            starting.cancel()
            if starting.done() and not starting.cancelled():
                starting.exception()

    async def _start(self, link: Link) -> None:
        self._must_subscribe = False
        await self._hooks.set_up(link)
        self.link = link
        log.info("connected", broker=broker_address(self._mqtt), client_id=self._client_id)
        self._hooks.wake()
        while True:
            self._behind.clear()
            if self._must_subscribe:
                self._must_subscribe = False
                await self._hooks.set_up(link)
            await self._catch_up(link)
            self.caught_up = not self._must_subscribe
            self._hooks.wake()
            await self._behind.wait()

    async def _catch_up(self, link: Link) -> None:
        link.synced = False
        loop = asyncio.get_running_loop()
        started, synced_at = loop.time(), -math.inf
        # Counted in polls, not seconds: a slow commit holds up the loop, and that is no pause in the input.
        counts = deque([link.received_count], maxlen=_QUIET_POLLS)
        while not link.synced:
            quiet = len(counts) == _QUIET_POLLS and counts[-1] - counts[0] < _TRICKLE_MESSAGES and not link.waiting
            if quiet or loop.time() > started + _LONGEST_BACKLOG_S:
                log.info("no echo came, so the backlog's end is a guess; check the broker's ACL", topic=self.sync_topic)
                break
            if loop.time() >= synced_at + _SYNC_EVERY_S:
                # Again and again, because a broker with a full queue drops it.
                link.sync()
                synced_at = loop.time()
            await asyncio.sleep(_POLL_S)
            if link.waiting and counts[-1] == link.received_count:
                counts.clear()  # the broker is waiting for us
            counts.append(link.received_count)
        backlog_ends_at = link.received_count
        while link.received_count - len(link.waiting) < backlog_ends_at:  # noqa: ASYNC110 (rare, and brief)
            await asyncio.sleep(_POLL_S)
