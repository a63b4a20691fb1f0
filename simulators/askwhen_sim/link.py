"""A site's end of the daemon's topics: it sends readings and answers, and hears what the daemon decides."""

import asyncio
import math
from typing import Any, NamedTuple

import aiomqtt
import msgspec

from askwhen.backtest.history import History
from askwhen.config.load import Config
from askwhen.errors import InputError
from askwhen.service.connect import subscribe
from askwhen.specs.model import ModelSpec
from askwhen.specs.sensor import OFFLINE
from askwhen.wire.topics import Topics, unescape

Payload = dict[str, Any]


class Heard(NamedTuple):
    kind: str  # query, verdict, outcome or state
    entity: str
    payload: Payload


class SiteLink:
    def __init__(self, client: aiomqtt.Client, config: Config, model: ModelSpec) -> None:
        self._client, self._model = client, model
        # In lock-step each reply is the acknowledgement, and a broker's own would hold that reply up by 40 ms.
        self._qos = 0 if config.settings.clock == "data" else 1
        self._topics = Topics(config.settings.mqtt.prefix, config.settings.instance)
        self._messages = aiter(client.messages)

    async def wait_for_daemon(self, patience_s: float) -> None:
        await subscribe(self._client, [self._topics.status], qos=0)
        try:
            async with asyncio.timeout(patience_s):
                while (await anext(self._messages)).payload != b"online":
                    pass
        except TimeoutError:
            raise InputError(f"no daemon is online at {self._topics.status}; start `askwhen run` first") from None
        await self._client.unsubscribe(self._topics.status)

    async def follow(self, *kinds: str) -> None:
        await subscribe(self._client, [self._topics.about(kind, self._model.name, "") + "+" for kind in kinds], qos=0)

    async def hear(self) -> Heard:
        while True:
            message = await anext(self._messages)
            if message.payload and not message.retain and message.topic.value != self._topics.status:
                kind, _, entity = message.topic.value.split("/")[-3:]
                return Heard(kind, unescape(entity), msgspec.json.decode(message.payload))

    async def observe(self, observations: list[Payload]) -> None:
        await self._publish(self._topics.observations + self._model.name, observations)

    async def answer(self, request: Payload, answer: str) -> None:
        topic = self._topics.answers + (f"/{request['responder']}" if request["responder"] else "")
        await self._publish(topic, {"id": request["id"], "answer": answer})

    async def _publish(self, topic: str, document: object) -> None:
        await self._client.publish(topic, msgspec.json.encode(document), self._qos)


def observation(history: History, row: int) -> Payload:
    payload: Payload = {"entity": history.entities[history.entity[row]]}
    for sensor, reading in zip(history.sensors, history.readings[row].tolist(), strict=True):
        if reading == OFFLINE:
            payload[sensor.name] = None
        elif not math.isnan(reading):
            payload[sensor.name] = sensor.values[int(reading)] if sensor.values else reading
    return payload
