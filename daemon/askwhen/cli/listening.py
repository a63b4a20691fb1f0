"""Listens to a broker for a while, publishing nothing and leaving no session behind."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

import aiomqtt

from askwhen.config.service import MqttSettings
from askwhen.errors import InputError
from askwhen.service.connect import explain_failure, make_client, subscribe

Receiver = Callable[[str, bytes, bool], None]  # topic, payload, retained


def listen(mqtt: MqttSettings, subscriptions: Sequence[str], seconds: float, receive: Receiver) -> None:
    """Ctrl-C only ends the listening early."""
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(_listen(mqtt, subscriptions, seconds, receive))
    except aiomqtt.MqttError as error:
        raise InputError(explain_failure(error, mqtt)) from None


async def _listen(mqtt: MqttSettings, subscriptions: Sequence[str], seconds: float, receive: Receiver) -> None:
    async with make_client(mqtt) as client:
        # At QoS 1 a broker queues, and then drops, a large site's retained messages.
        await subscribe(client, subscriptions, qos=0)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                async for message in client.messages:
                    receive(message.topic.value, message.payload, message.retain)
