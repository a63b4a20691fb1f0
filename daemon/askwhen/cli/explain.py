"""`askwhen explain`."""

import argparse
import json
import time
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from datetime import time as time_of_day
from itertools import pairwise
from typing import Any

from askwhen.cli.remote import Remote, Unreachable, add_remote_options, subject_path
from askwhen.errors import InputError
from askwhen.service.views import audit_view
from askwhen.text import printable
from askwhen.wire.times import parse_time

_MOVES_SHOWN = 5
_LEAST_MOVE = 0.01
_EVENTS_SHOWN = 6

Entry = dict[str, Any]


def configure(parser: argparse.ArgumentParser) -> None:
    add_remote_options(parser)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("entity", metavar="ENTITY")
    parser.add_argument(
        "--at", metavar="TIME", help="a past time, such as 02:14 or 2026-01-05T02:14, in the site's zone"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(options: argparse.Namespace) -> None:
    remote, subject = Remote(options), (options.model, options.entity)
    zone = remote.config.zone
    until = _read_time(options.at, zone) if options.at else None
    decision = steps = None
    try:
        entries = remote.call("GET", subject_path("audit", *subject) + (f"?until={until:.3f}" if until else ""))
        if until is None:
            decision = remote.call("GET", subject_path("entities", *subject))
            steps = remote.call("GET", subject_path("windows", *subject))
    except Unreachable:
        entries = audit_view(remote.folder, *subject, until or float("inf"))
    decisions = [entry for entry in entries if entry["event"] == "decided"]
    if not (decision or decisions):
        raise InputError(
            printable(f"the audit log has nothing on {'/'.join(subject)} by then; check the name and the time")
        )
    explanation = {
        "decision": decision or decisions[-1],
        "moves": _largest_moves(steps or decisions),
        "queries": [entry for entry in entries if entry["event"] != "decided"][-_EVENTS_SHOWN:],
    }
    if options.json:
        print(json.dumps(explanation, indent=2))
    else:
        print("\n".join(map(printable, _lines("/".join(subject), zone, **explanation))))


def _read_time(text: str, zone: tzinfo) -> float:
    """A time of day is the last such. Without seconds, a time takes in its whole minute."""
    rest_of_minute = 59.999 if text.split("+")[0].count(":") == 1 else 0.0
    with suppress(ValueError):
        if ":" in text:
            now = datetime.fromtimestamp(time.time(), zone)
            moment = datetime.combine(now, time_of_day.fromisoformat(text.zfill(5)), zone)
            return (moment if moment <= now else moment - timedelta(days=1)).timestamp() + rest_of_minute
    return parse_time(text, zone) + rest_of_minute


def _largest_moves(steps: list[Entry]) -> list[Entry]:
    moves = []
    for before, after in pairwise([{"belief": {}}, *steps]):
        state = max(after["belief"], key=lambda state: after["belief"][state] - before["belief"].get(state, 0))
        was, seen = before["belief"].get(state), after["readings"] | after.get("answers", {})
        if seen if was is None else after["belief"][state] - was >= _LEAST_MOVE:
            moves.append(
                {"time": after["time"], "seen": seen, "state": state, "from": was, "to": after["belief"][state]}
            )
    largest = sorted(moves, key=lambda move: move["to"] - (move["from"] or move["to"]))[-_MOVES_SHOWN:]
    return [move for move in moves if move in largest]


def _lines(subject: str, zone: tzinfo, decision: Entry, moves: list[Entry], queries: list[Entry]) -> list[str]:
    def local(entry: Entry) -> str:
        return f"{datetime.fromisoformat(entry['time']).astimezone(zone):%Y-%m-%d %H:%M:%S}"

    belief = sorted(decision["belief"].items(), key=lambda item: -item[1])
    lines = [
        f"{subject}, as decided at {local(decision)} ({zone})",
        "  Belief   " + ", ".join(f"{state} {chance:.1%}" for state, chance in belief),
        f"  Action   {decision['action']}",
        f"  Query    {decision['reason']}",
    ]
    if failing := [f"{name} is {health}" for name, health in decision.get("sensors", {}).items() if health != "ok"]:
        lines.append(f"  Sensors  {', '.join(failing)}")
    lines += ["", "What moved the belief"] * bool(moves)
    for move in moves:
        seen = ", ".join(f"{name} = {value}" for name, value in move["seen"].items()) or "no reading"
        start = "" if move["from"] is None else f"{move['from']:.1%} to "
        lines.append(f"  {local(move)}  {seen}: {move['state']} {start}{move['to']:.1%}")
    lines += ["", "Queries"] * bool(queries)
    for event in queries:
        detail = event.get("answer") or (event["reason"] if event["reason"] != event["event"] else "")
        lines.append(f"  {local(event)}  {event['query']} {event['event']}{': ' * bool(detail)}{detail}")
    return lines
