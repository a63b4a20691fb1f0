"""Serves the console: a few static files, which hold no data and so need no token."""

from importlib.resources import files

from aiohttp import web

_CONTENT_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def console_routes() -> list[web.RouteDef]:
    bodies = {file.name: file.read_bytes() for file in (files(__package__) / "console_files").iterdir()}

    async def serve(request: web.Request) -> web.Response:
        name = request.match_info.get("name", "index.html")
        if name not in bodies:
            raise web.HTTPNotFound
        return web.Response(body=bodies[name], content_type=_CONTENT_TYPES[name.rpartition(".")[2]], charset="utf-8")

    return [web.get("/", serve), web.get("/console/{name}", serve)]
