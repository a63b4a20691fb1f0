"""Who may do what over HTTP."""

import hmac
import secrets
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from askwhen.config.service import HttpSettings, is_loopback
from askwhen.store.database import create_private

TOKEN_FILE = "token"
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP")


def read_token(http: HttpSettings, folder: Path) -> str:
    """Empty if there is none yet."""
    path = folder / TOKEN_FILE
    return http.token.get_secret_value() if http.token else path.read_text().strip() if path.exists() else ""


def read_or_make_token(http: HttpSettings, folder: Path) -> str:
    if not (token := read_token(http, folder)):
        token = secrets.token_urlsafe(24)
        (folder / TOKEN_FILE).unlink(missing_ok=True)
        create_private(folder / TOKEN_FILE, f"{token}\n".encode())
    return token


def has_token(request: web.Request, token: str) -> bool:
    offered = request.headers.get("Authorization", "").removeprefix("Bearer ")
    return hmac.compare_digest(offered.encode(errors="replace"), token.encode())


def is_local(request: web.Request, http: HttpSettings) -> bool:
    """The Host header is checked too, since a web page can point its own name at the loopback address."""
    host = request.host if request.host.endswith("]") else request.host.rsplit(":", 1)[0]
    proxied = any(header in request.headers for header in _PROXY_HEADERS)
    return is_loopback(http.host) and is_loopback(host.strip("[]")) and not proxied


def guard(http: HttpSettings, token: str) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        reads = request.method in ("GET", "HEAD")
        free = reads and (is_local(request, http) or not request.path.startswith("/api/"))
        if not free and not has_token(request, token):
            error = (
                "this needs `Authorization: Bearer TOKEN`; the token is http.token, or the file `token` in state_dir"
            )
            return web.json_response({"error": error}, status=401, headers={"WWW-Authenticate": "Bearer"})
        return await handler(request)

    return check
