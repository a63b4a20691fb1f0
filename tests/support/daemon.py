"""A running daemon, in this process or as its own, and a client that watches its topics."""

import asyncio
import inspect
import json
import sys
from contextlib import asynccontextmanager
from urllib.parse import quote

import aiohttp
import aiomqtt
from prometheus_client.parser import text_string_to_metric_families
from tests.support.broker import free_port

from askwhen.config.load import load_config
from askwhen.service.daemon import Daemon

PATIENCE_S = 60


async def until(condition):
    """Wait for a function, plain or async, to return something true, and return that."""
    async with asyncio.timeout(PATIENCE_S):
        while True:
            result = condition()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await asyncio.sleep(0.01)


def write_config(folder, broker, document):
    """`document` is the config as a dict. The broker and a free HTTP port are filled in."""
    mqtt = {"url": broker.url} | document.get("mqtt", {})
    path = folder / "askwhen.yaml"
    path.write_text(json.dumps({"http": {"listen": "127.0.0.1:0"}} | document | {"mqtt": mqtt}))
    return path


class Watcher:
    def __init__(self, client):
        self.client, self.seen = client, []

    async def publish(self, topic, payload, qos=1, retain=False):
        await self.client.publish(
            topic, payload if isinstance(payload, bytes | str) else json.dumps(payload), qos, retain
        )

    def all(self, prefix):
        """Payloads so far on topics that start with `prefix`, parsed where they are JSON objects."""
        found = [payload for topic, payload in self.seen if topic.startswith(prefix)]
        return [json.loads(payload) if payload.startswith(b"{") else payload.decode() for payload in found]

    async def wait_for(self, prefix, count=1):
        """The `count`-th such payload."""
        await until(lambda: len(self.all(prefix)) >= count)
        return self.all(prefix)[count - 1]


@asynccontextmanager
async def watching(broker, topic="#", **options):
    async with aiomqtt.Client("127.0.0.1", broker.port, **options) as client:
        watcher = Watcher(client)

        async def collect():
            async for message in client.messages:
                watcher.seen.append((message.topic.value, message.payload))

        await client.subscribe(topic, 1)
        task = asyncio.create_task(collect())
        try:
            yield watcher
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)


class Http:
    def __init__(self, port, token=None):
        self.port, self.token = port, token

    async def call(self, method, path, body=None, headers=None):
        """The status, and the body as JSON or text. With no `headers`, the token is sent."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        async with aiohttp.request(method, f"http://127.0.0.1:{self.port}{path}", json=body, headers=headers) as reply:
            return reply.status, await (reply.json() if reply.content_type == "application/json" else reply.text())

    async def status(self, path):
        try:
            return (await self.call("GET", path))[0]
        except aiohttp.ClientError:
            return None

    async def is_ready(self):
        return await self.status("/readyz") == 200

    async def entity(self, model, entity):
        status, body = await self.call("GET", f"/api/entities/{model}/{quote(entity, safe='')}")
        return body if status == 200 else None

    async def observed(self, model, entity, count):
        """Wait until the entity has had `count` observations, and return it."""

        async def reached():
            found = await self.entity(model, entity)
            return found if found and found["observations"] >= count else None

        return await until(reached)

    async def metric(self, name, **labels):
        """The sum over the series that have these labels."""
        families = text_string_to_metric_families((await self.call("GET", "/metrics"))[1])
        samples = [sample for family in families for sample in family.samples]
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    async def reaches(self, name, least, **labels):
        async def reached():
            return await self.metric(name, **labels) >= least

        await until(reached)


@asynccontextmanager
async def running(config_path, shadow=False, wait=True):
    """Yields an `Http`, with the Daemon as `.daemon`."""
    daemon = Daemon(load_config(config_path), shadow)
    task = asyncio.create_task(daemon.run())
    try:
        await until(lambda: task.done() or (daemon.ready.is_set() if wait else hasattr(daemon, "http_port")))
        if task.done():
            task.result()
        http = Http(daemon.http_port, daemon.token)
        http.daemon = daemon
        yield http
    finally:
        daemon.stop()
        await task


@asynccontextmanager
async def spawned(config_path, *arguments, wait=True, **options):
    """`askwhen run` as a process, on the port that `with_port` put in its config.

    Yields an `Http`, with `.process` and `.log`, the path of its stderr.
    """
    log = config_path.with_suffix(".log")
    with log.open("ab") as stderr:
        command = [sys.executable, "-m", "askwhen", "run", str(config_path), *arguments]
        process = await asyncio.create_subprocess_exec(*command, stderr=stderr, **options)
    http = Http(load_config(config_path).settings.http.port)
    http.process, http.log = process, log

    async def started():
        assert process.returncode is None, log.read_text()
        return await http.is_ready()

    try:
        if wait:
            await until(started)
        yield http
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


def with_port(document):
    return document | {"http": {"listen": f"127.0.0.1:{free_port()}"}}
