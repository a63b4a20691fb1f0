"""Load for a real daemon on a real broker, shared by the tests and the benchmarks."""

import asyncio
import json
import resource
import signal
from collections import Counter
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from random import Random

from tests.support.daemon import spawned, until

_CONNECT = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"  # a clean session, with no keep-alive and no client id


def packet(topic, document, qos=1):
    """A PUBLISH. A client library would cost more than the daemon that it is meant to outrun."""
    body = len(topic).to_bytes(2) + topic.encode() + b"\x00\x01" * qos + json.dumps(document).encode()
    header, length = bytearray([0x30 | qos << 1]), len(body)
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + body


@asynccontextmanager
async def firehose(broker):
    """Yields a function that sends packets and waits until the broker has confirmed those at QoS 1."""
    reader, writer = await asyncio.open_connection("127.0.0.1", broker.port)

    async def send(packets):
        writer.write(b"".join(packets))
        await reader.readexactly(4 * sum(each[0] == 0x32 for each in packets))

    try:
        writer.write(_CONNECT)
        await reader.readexactly(4)
        yield send
    finally:
        writer.close()
        with suppress(OSError):
            await writer.wait_closed()


async def settle(http, broker):
    """Wait until the daemon has handled everything that the broker holds for it."""
    before = (await http.entity("login", "marker") or {"observations": 0})["observations"]
    async with firehose(broker) as send:
        await send([packet("askwhen/obs/login/marker", {"risk": "low"})])
    await http.observed("login", "marker", before + 1)


async def ride_out_kills(config, broker, kills, restarts, seed=0):
    """Observations sent and counted, by entity. Each has an id, and is sent until the broker has confirmed it."""
    random, sent, running = Random(seed), Counter(), True

    async def produce():
        while running:
            names, first = [f"user-{random.randrange(50)}" for _ in range(100)], sent.total()
            items = [
                {"entity": name, "id": id, "risk": random.choices(["low", "high"], [50, 1])[0]}
                for id, name in enumerate(names, first)
            ]
            packets = [packet(f"askwhen/obs/login/{item['entity']}", item) for item in items[:50]]
            while not await confirmed([*packets, packet("askwhen/obs/login", items[50:])]):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
            sent.update(names)
            await asyncio.sleep(0.02)

    async def confirmed(packets):
        with suppress(OSError, EOFError):
            async with firehose(broker) as send:
                await send(packets)
                return True

    async def let_it_work(http):
        target = await http.metric("askwhen_observations_total") + 1000
        await http.reaches("askwhen_observations_total", target)
        await asyncio.sleep(0.05 * random.random())

    producer = None
    for life in range(kills + 1):
        async with spawned(config) as http:
            producer = producer or asyncio.create_task(produce())
            await let_it_work(http)
            if life * restarts // kills > (life - 1) * restarts // kills >= 0:
                await asyncio.to_thread(broker.restart)
                await let_it_work(http)
            if life < kills:
                http.process.kill()
                await http.process.wait()
                continue
            running = False
            await producer
            await settle(http, broker)
            counted = Counter({name: (await http.entity("login", name))["observations"] for name in sent})
    return sent, counted


def memory_bytes(process, key="VmRSS"):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(f"{key}:"))


def cap_memory(process, spare_bytes):
    """Past this cap an allocation fails, and the daemon with it."""
    cap = memory_bytes(process, "VmData") + spare_bytes
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (cap, cap))
    return cap


@asynccontextmanager
async def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        await until(lambda: "\nState:\tT" in Path(f"/proc/{process.pid}/status").read_text())
        yield
    finally:
        process.send_signal(signal.SIGCONT)
