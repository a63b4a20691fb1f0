"""A connection to the broker for the commands that stay on it."""

import asyncio
import secrets
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress

import aiomqtt

from askwhen.config.service import MqttSettings
from askwhen.errors import InputError
from askwhen.service.connect import explain_failure, make_client

_RETRY_S = 2.0


async def stay_connected(
    mqtt: MqttSettings, role: str, work: Callable[[aiomqtt.Client], Awaitable[None]], reconnect: bool = True
) -> None:
    """Runs `work` until it returns, anew after each lost connection. Failing to connect at first is an InputError."""
    client_id = f"askwhen-{role}-{secrets.token_hex(3)}"
    ever_connected = False
    while True:
        connected = False
        try:
            async with make_client(mqtt, client_id) as client:
                ever_connected = connected = True
                await work(client)
                return
        except* aiomqtt.MqttError as errors:
            problem = explain_failure(errors.exceptions[0], mqtt)
        if not (reconnect and ever_connected):
            raise InputError(problem)
        if connected:
            print(f"askwhen: lost the broker; trying again every {_RETRY_S:g} s", file=sys.stderr)
        await asyncio.sleep(_RETRY_S)


def run_until_stopped(work: Coroutine[None, None, None], seconds: float | None) -> None:
    """The time running out, Ctrl-C and SIGTERM are all ordinary ways to end."""

    async def run() -> None:
        task, loop = asyncio.create_task(work), asyncio.get_running_loop()
        for stop in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(stop, task.cancel)
        if seconds is not None:
            loop.call_later(seconds, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())
