"""The HTTP server, with health and metrics."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from askwhen.config.service import HttpSettings
from askwhen.errors import InputError
from askwhen.service.access import guard, has_token, is_local
from askwhen.service.api import Api, refusals
from askwhen.service.census import Census
from askwhen.service.worker import Worker

_MAX_BODY_BYTES = 1 << 16


@asynccontextmanager
async def serve_http(worker: Worker, http: HttpSettings, token: str) -> AsyncIterator[int]:
    """Yields the port."""
    census, one_census = Census(worker), asyncio.Lock()
    worker.metrics.registry.register(census)

    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(request: web.Request) -> web.Response:
        if worker.is_ready:
            return web.Response(text="ready\n")
        why = "catching up" if worker.session.subscribed else "not subscribed"
        return web.Response(text=f"{'cannot commit' if worker.pipeline.stuck else why}\n", status=503)

    async def metrics(request: web.Request) -> web.Response:
        async with one_census:
            await census.take(with_entities=is_local(request, http) or has_token(request, token))
            body = generate_latest(worker.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application(middlewares=[guard(http, token), refusals], client_max_size=_MAX_BODY_BYTES)
    app.add_routes([web.get("/healthz", health), web.get("/readyz", readiness), web.get("/metrics", metrics)])
    app.add_routes(Api(worker).routes())
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, http.host, http.port).start()
        except OSError as error:
            raise InputError(f"cannot listen on {http.listen} ({error.strerror}); change http.listen") from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
