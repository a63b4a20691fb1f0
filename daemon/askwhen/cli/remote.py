"""Calls the HTTP API of the daemon that runs a config."""

import argparse
import json
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import quote

from askwhen.config.load import load_config
from askwhen.errors import InputError
from askwhen.service.access import read_token
from askwhen.service.pipeline import state_folder
from askwhen.text import printable

_PATIENCE_S = 120.0
_OWN_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Unreachable(InputError):
    pass


def add_remote_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the running daemon's config")
    parser.add_argument("--shadow", action="store_true", help="the daemon was started with --shadow")


def subject_path(kind: str, *names: str | None) -> str:
    return f"/api/{kind}/" + "/".join(quote(name, safe="") for name in names if name is not None)


class Remote:
    def __init__(self, options: argparse.Namespace) -> None:
        self.config = load_config(options.config)
        self.folder = state_folder(self.config, options.shadow)

    def call(self, method: str, path: str, body: object = None) -> Any:
        http = self.config.settings.http
        connection = HTTPConnection(_OWN_ADDRESS.get(http.host, http.host), http.port, timeout=_PATIENCE_S)
        try:
            token = read_token(http, self.folder)
        except PermissionError:
            token = ""  # reading needs none on loopback, and for the rest the daemon says what is missing
        try:
            connection.request(method, path, json.dumps(body) if body else None, {"Authorization": f"Bearer {token}"})
            reply = connection.getresponse()
            document = json.load(reply)
        except (OSError, HTTPException, ValueError) as error:
            raise Unreachable(f"no daemon answers at {http.listen} ({error}); is `askwhen run` running?") from None
        finally:
            connection.close()
        if reply.status >= 400 and "error" in document:
            raise InputError(printable(document["error"]))
        return document
