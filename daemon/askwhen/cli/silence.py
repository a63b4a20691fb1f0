"""`askwhen silence`."""

import argparse
import getpass
from typing import Any

from askwhen.cli.remote import Remote, add_remote_options, subject_path
from askwhen.errors import InputError
from askwhen.text import printable

_MATCHERS = ("model", "entity", "query")


def configure(parser: argparse.ArgumentParser) -> None:
    add_remote_options(parser)
    parser.epilog = "With neither --for nor --end, the silences in force are listed."
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--for", dest="lasts", metavar="DURATION", help="start a silence of this length, such as 2h")
    action.add_argument("--end", metavar="ID", help="end a silence early")
    parser.add_argument("--reason", help="why; needed with --for")
    parser.add_argument("--owner", help="who to ask about it (default: your user name)")
    for matcher in _MATCHERS:
        parser.add_argument(f"--{matcher}", help=f"only this {matcher}")


def run(options: argparse.Namespace) -> None:
    remote, matchers = Remote(options), {matcher: getattr(options, matcher) for matcher in _MATCHERS}
    if options.end:
        remote.call("DELETE", subject_path("silences", options.end))
        print("The silence has ended.")
    elif options.lasts or options.reason or any(matchers.values()):
        if not (options.lasts and options.reason):
            raise InputError('a silence needs --for and --reason, as in --for 2h --reason "fire drill"')
        told = {"for": options.lasts, "reason": options.reason, "owner": options.owner or getpass.getuser()}
        print(_line(remote.call("POST", "/api/silences", told | matchers)))
    else:
        print("\n".join(map(_line, remote.call("GET", "/api/silences"))) or "No silence is in force.")


def _line(silence: dict[str, Any]) -> str:
    scope = ", ".join(f"{matcher} {silence[matcher]}" for matcher in _MATCHERS if silence[matcher]) or "every query"
    return printable(f"{silence['id']}  {scope}  until {silence['until']}  {silence['owner']}: {silence['reason']}")
