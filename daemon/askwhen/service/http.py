"""The HTTP server, with health, metrics, the API and the console."""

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
from askwhen.service.console import console_routes
from askwhen.service.views import why_not_ready
from askwhen.service.worker import Worker

_MAX_BODY_BYTES = 1 << 16
_SAFETY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Server": "askwhen",
}


async def _add_safety_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_SAFETY_HEADERS)


@asynccontextmanager
async def serve_http(worker: Worker, http: HttpSettings, token: str) -> AsyncIterator[int]:
    """Yields the port."""
    census, one_census = Census(worker), asyncio.Lock()
    worker.metrics.registry.register(census)

    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(request: web.Request) -> web.Response:
        why = why_not_ready(worker)
        return web.Response(text=f"{why or 'ready'}\n", status=503 if why else 200)

    async def metrics(request: web.Request) -> web.Response:
        async with one_census:
            await census.take(with_entities=is_local(request, http) or has_token(request, token))
            body = generate_latest(worker.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application(middlewares=[guard(http, token), refusals], client_max_size=_MAX_BODY_BYTES)
    app.add_routes([web.get("/healthz", health), web.get("/readyz", readiness), web.get("/metrics", metrics)])
    app.add_routes([*Api(worker).routes(), *console_routes()])
    app.on_response_prepare.append(_add_safety_headers)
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
