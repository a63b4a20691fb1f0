"""The daemon's two connections. Answers have their own, so that they never queue behind a backlog of readings."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import aiomqtt
import structlog

from askwhen.service.connect import subscribe
from askwhen.service.connection import Connection, Hooks
from askwhen.service.link import Link
from askwhen.service.logs import Throttle
from askwhen.service.metrics import Metrics
from askwhen.service.pipeline import Delivery, Pipeline, Receiver
from askwhen.wire.topics import escape

_MESSAGES_A_CYCLE = 2000
_BYTES_A_CYCLE = 1 << 19
_SUBSCRIBE_PATIENCE_S = 300.0  # the broker's reply comes after its backlog
_GOODBYE_S = 2.0

log = structlog.get_logger()


class Session:
    def __init__(
        self, pipeline: Pipeline, metrics: Metrics, now: Callable[[], float], wake: Callable[[], None], shadow: bool
    ) -> None:
        self._pipeline, self._metrics, self._now, self._wake = pipeline, metrics, now, wake
        settings = pipeline.config.settings
        client_id = escape("-".join(filter(None, [settings.mqtt.prefix, settings.instance, "shadow" * shadow])))
        self._status = pipeline.encoder.topics.status
        will = aiomqtt.Will(self._status, "offline", 1, retain=True)
        self.readings = Connection(settings.mqtt, client_id, Hooks(wake, self.subscribe_readings, self._lost))
        self.control = Connection(
            settings.mqtt, f"{client_id}.control", Hooks(wake, self._set_up_control, self._lost), will
        )
        pipeline.sync_topics += [self.readings.sync_topic, self.control.sync_topic]
        self._throttle = Throttle()
        self._broker_forgot = False
        self._held_up = False  # by a full window
        self._announced: Link | None = None

    @property
    def subscribed(self) -> bool:
        return self.readings.link is not None and self.control.link is not None

    @property
    def live(self) -> bool:
        return self.readings.caught_up and self.control.caught_up

    @property
    def waiting_count(self) -> int:
        return sum(len(link.waiting) for link in (*self.control.links, *self.readings.links))

    def take(self, with_readings: bool) -> list[tuple[Receiver, list[Delivery]]]:
        taken: list[tuple[Receiver, list[Delivery]]] = []
        for connection in (self.control, self.readings) if with_readings else (self.control,):
            if link := next((link for link in connection.links if link.waiting), None):
                taken.append((link, link.take(_MESSAGES_A_CYCLE, _BYTES_A_CYCLE)))
        return taken

    def catch_up_again(self) -> None:
        for connection in (self.readings, self.control):
            connection.catch_up_again()

    def take_broker_forgot(self) -> bool:
        """The broker has lost our session since the last call, and so probably its retained messages too."""
        forgot, self._broker_forgot = self._broker_forgot, False
        return forgot

    def take_dropped(self) -> int:
        dropped = 0
        for link in (*self.control.links, *self.readings.links):
            dropped, link.dropped_count = dropped + link.dropped_count, 0
        return dropped

    def publish(self) -> None:
        link, now = self.control.link, self._now()
        while link and link.can_send and (numbered := self._pipeline.next_message(now)):
            link.send(*numbered)
        self._held_up = not (link and link.can_send)

    def announce(self) -> None:
        """Say `online`, once a connection. Those who wait for it may then expect a decision."""
        if (link := self.control.link) is not None and link is not self._announced:
            self._announced = link
            link.say(self._status, b"online")

    async def subscribe_readings(self, link: Link) -> None:
        held, wanted = self._pipeline.subscriptions, self._pipeline.decoder.reading_subscriptions
        await subscribe(link, [self.readings.sync_topic, *wanted], _SUBSCRIBE_PATIENCE_S)
        if stale := [topic for topic in held if topic not in wanted]:
            await link.unsubscribe(stale, timeout=_SUBSCRIBE_PATIENCE_S)
        for topic in stale:
            held.drop(topic)
        for topic in wanted:
            held.put(topic, True)

    async def say_goodbye(self) -> None:
        """Send what is left, then `offline`. A broker that does not answer in time gets the will instead."""
        with suppress(aiomqtt.MqttError, TimeoutError):
            async with asyncio.timeout(_GOODBYE_S):
                while self.control.link and len(self._pipeline.store.outbox):  # noqa: ASYNC110 (once, and brief)
                    await asyncio.sleep(0.01)
                if self.control.link:
                    await self.control.link.publish(self._status, "offline", 1, retain=True)
                for connection in (self.readings, self.control):
                    await connection.close()

    async def _set_up_control(self, link: Link) -> None:
        await subscribe(
            link, [self.control.sync_topic, *self._pipeline.decoder.control_subscriptions], _SUBSCRIBE_PATIENCE_S
        )
        self._pipeline.store.outbox.rewind()
        self._broker_forgot |= not link.has_session
        link.on_confirmed = self._confirmed

    def _confirmed(self, number: int, accepted: bool) -> None:
        self._pipeline.store.outbox.confirm(number)
        if not accepted and self._throttle.allows("refused"):
            log.error("the broker refused a message; let this account write under the prefix in the broker's ACL")
        if self._held_up:
            self.publish()

    def _lost(self, reason: str) -> None:
        self._metrics.disconnects.labels(reason).inc()
        self._wake()
