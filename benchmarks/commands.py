"""Each command and call at a usual size and at ten times that: python -m benchmarks.commands"""

import json
import tempfile
import time
import urllib.request
from pathlib import Path

from benchmarks.backtest_speed import cpu_seconds
from benchmarks.rig import ZONE, RawClient, encode, rig
from benchmarks.throughput import in_hundreds, readings

CALLS = 500


def offline(scale):
    """CPU-seconds of whole commands on a simulated site: 20 rooms for 2 days, times the scale in days."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield (
            "`simulate write`",
            cpu_seconds("simulate", "write", "room", folder, "--entities", 20, "--days", 2 * scale),
        )
        config, history = next(folder.glob("*.yaml")), next(folder.glob("*.csv*"))
        yield "`fit`", cpu_seconds("fit", config, history, "-o", folder / "fitted.yaml")
        yield "`backtest`, a preset", cpu_seconds("backtest", config, history)
        yield "`backtest --report`", cpu_seconds("backtest", config, history, "--report", folder / "report.html")
        entity = history.read_text().split("\n", 2)[1].split(",")[1]
        for planner, objective, steps in (
            ("myopic", "confusion", 2000),
            ("myopic", "risk", 200),
            ("conditional", "risk", 20),
        ):
            choice = ("--planner", planner, "--objective", objective, "--last", f"{steps * scale}m", "--entity", entity)
            yield (
                f"`plan`, {planner} {objective}, {steps} steps",
                cpu_seconds("plan", config, history, *choice, "--json"),
            )
        source = {"format": "zigbee2mqtt", "model": "zone", "sensors": {"signal": "signal"}}
        sources = [source | {"topic": f"zigbee2mqtt/{n}", "entity": f"e{n}"} for n in range(500 * scale)]
        config.write_text(json.dumps({"models": {"zone": ZONE}, "sources": sources}))
        yield "`check`, 500 sources", cpu_seconds("check", config)


def live(scale):
    """Against a daemon with 10,000 entities times the scale, whose windows hold two readings each."""
    entities = 10_000 * scale
    with rig({"models": {"zone": ZONE | {"queries": {"guard": {"cost": 6, "expires": "1h"}}}}}) as running:
        listener = RawClient(running.port, "askwhen/query/#")
        running.start()
        now = time.time()
        old = [{"entity": f"e{n}", "signal": "quiet", "time": now - 3000} for n in range(entities)]
        running.feed(encode(("askwhen/obs/zone", old[n : n + 100]) for n in range(0, entities, 100)))
        running.feed(in_hundreds(readings(entities, 1)))
        late = [(f"askwhen/obs/zone/e{n}", {"signal": "door", "time": now - 60 * (n % 50)}) for n in range(10 * CALLS)]
        yield f"The daemon, {len(late):,} late readings", running.feed(encode(late))
        running.feed(
            encode(
                (f"askwhen/obs/zone/e{n}", {"signal": "door", "time": now - 60 * back})
                for n in range(CALLS)
                for back in range(4)
            )
        )
        ids = [json.loads(body[body.index(b"{") :])["id"] for body in (listener.read() for _ in range(CALLS))]
        answers = encode(("askwhen/answer", {"id": id, "answer": "staff"}) for id in ids)
        yield f"The daemon, {CALLS} answers one at a time", sum(running.feed([answer]) for answer in answers)
        before = running.cpu_seconds()
        for number in range(CALLS):
            urllib.request.urlopen(f"http://127.0.0.1:{running.http_port}/api/entities/zone/e{number}").close()
        yield f"The daemon, {CALLS} HTTP look-ups", running.cpu_seconds() - before
        yield "`explain`", cpu_seconds("explain", running.config, "zone", "e1")
        yield "`answer`, listing", cpu_seconds("answer", running.config)
        yield "`silence`", cpu_seconds("silence", running.config, "--for", "1h", "--reason", "drill")
        before = running.cpu_seconds()
        yield (
            "`forget`, with the daemon's part",
            cpu_seconds("forget", running.config, "zone", "e1") + running.cpu_seconds() - before,
        )
        yield "`backup`", cpu_seconds("backup", running.config, running.config.with_name("backup"))


def main():
    print("| CPU-seconds | Usual | Ten times | Growth |\n| --- | --- | --- | --- |")
    for cases in (offline, live):
        usual, large = dict(cases(1)), dict(cases(10))
        for name, seconds in usual.items():
            print(f"| {name} | {seconds:.2f} | {large[name]:.2f} | {large[name] / seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
