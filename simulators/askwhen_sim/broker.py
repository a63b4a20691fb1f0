"""An MQTT 3.1.1 broker inside this process, for the demo and for tests. It keeps nothing on disk."""

import logging
import socket
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from amqtt.broker import Broker


@asynccontextmanager
async def embedded_broker() -> AsyncIterator[int]:
    """Listens on a free loopback port, which it yields."""
    # amqtt logs a traceback for events as ordinary as a client that leaves.
    for library in ("amqtt", "transitions"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        broker = Broker(settings)
    await broker.start()
    try:
        yield port
    finally:
        await broker.shutdown()
