"""From an observation in to its verdict out, at 1,000 a second: python -m benchmarks.latency"""

import argparse
import json
import threading
import time

import numpy as np
from benchmarks.rig import ZONE, RawClient, encode, rig, spread
from benchmarks.throughput import readings, singly

RATE = 1000


def delays_ms(running, pairs):
    """Each message is timed from when it was due, so that a stall is not hidden by sending less."""
    packets = encode(
        (f"askwhen/obs/zone/{entity}", {"signal": value, "id": number, "reply": True})
        for number, (entity, value) in enumerate(pairs)
    )
    listener, start = RawClient(running.port, "askwhen/verdict/#"), time.perf_counter() + 0.1

    def send():
        for number, packet in enumerate(packets):
            time.sleep(max(0, start + number / RATE - time.perf_counter()))
            running.sender.socket.sendall(packet)

    threading.Thread(target=send, daemon=True).start()
    arrivals = [(listener.read(), time.perf_counter()) for _ in packets]
    return [1000 * (at - start - json.loads(body[body.index(b"{") :])["id"] / RATE) for body, at in arrivals]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=10_000)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    pairs = readings(options.entities, 2 + options.seconds * RATE // options.entities)
    results = []
    for _ in range(options.repeats):
        # A short step, so that a run crosses many boundaries and saves its pages several times.
        with rig(
            {"models": {"zone": ZONE | {"step": "1s", "queries": {"guard": {"cost": 6, "when": "observed"}}}}}
        ) as running:
            running.start()
            running.feed(singly(pairs[: options.entities]))
            delays = delays_ms(running, pairs[options.entities :][: options.seconds * RATE])
        results.append(np.percentile(delays, [50, 99, 100]))
    print("| Median, ms | 99th percentile | Longest |\n| --- | --- | --- |")
    print("| " + " | ".join(spread(column, ".1f") for column in zip(*results, strict=True)) + " |")


if __name__ == "__main__":
    main()
