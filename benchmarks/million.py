"""Memory, a step over every entity, pauses in intake and a restart: python -m benchmarks.million"""

import argparse
import json
import time
import urllib.request
from pathlib import Path

import numpy as np
from benchmarks.rig import ZONE, RawClient, encode, rig
from benchmarks.throughput import in_hundreds, readings

STEP_S = 20


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def across_a_boundary(running, listener):
    """Probes the intake from before a step begins. Returns the CPU-seconds above the probes' own, and the waits."""
    probe = encode([("askwhen/obs/zone/probe", {"signal": "quiet", "reply": True})])[0]

    def probe_for(seconds):
        waits, before, end = [], running.cpu_seconds(), time.time() + seconds
        while time.time() < end:
            sent = time.perf_counter()
            running.sender.socket.sendall(probe)
            listener.read()
            waits.append(time.perf_counter() - sent)
            time.sleep(0.02)
        return running.cpu_seconds() - before, waits

    time.sleep((-time.time() - 4.5) % STEP_S)
    quiet, _ = probe_for(4)
    busy, waits = probe_for(4)
    return busy - quiet, 1000 * max(waits)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    packets = in_hundreds(readings(options.entities, 2))
    model = ZONE | {"step": f"{STEP_S}s", "queries": {"guard": {"cost": 6, "responder": "guards"}}}
    with rig({"models": {"zone": model}, "responders": {"guards": {"capacity": 1000}}}) as running:
        running.start()
        loading = running.feed(packets)
        listener = RawClient(running.port, "askwhen/verdict/zone/probe")
        sweeps, pauses = np.transpose([across_a_boundary(running, listener) for _ in range(options.repeats)])
        memory, restarts = peak_megabytes(running.process), []
        for _ in range(options.repeats):
            running.process.kill()
            running.process.wait()
            started = time.perf_counter()
            running.start()
            restarts.append(time.perf_counter() - started)
        with urllib.request.urlopen(
            f"http://127.0.0.1:{running.http_port}/api/entities/zone/e{options.entities - 1}"
        ) as reply:
            assert json.load(reply)["observations"] == 2
        print(f"| {options.entities:,} entities | Median (worst) |\n| --- | --- |")
        print(f"| Taking two observations of each, CPU-seconds | {loading:.1f} |")
        print(f"| Peak memory, MB | {memory:,.0f}; {peak_megabytes(running.process):,.0f} after a restart |")
        print(f"| A step over all of them, CPU-seconds | {np.median(sweeps):.2f} ({max(sweeps):.2f}) |")
        print(f"| Longest wait for a verdict during it, ms | {np.median(pauses):.0f} ({max(pauses):.0f}) |")
        print(f"| Ready after `kill -9`, s | {np.median(restarts):.1f} ({max(restarts):.1f}) |")


if __name__ == "__main__":
    main()
