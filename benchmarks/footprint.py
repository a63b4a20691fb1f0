"""Start-up, idling and help: python -m benchmarks.footprint"""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.rig import ZONE, rig, spread
from benchmarks.throughput import readings, singly

IDLE_S = 20


def one_start():
    with rig({"models": {"zone": ZONE}}) as running:
        started = time.perf_counter()
        running.start()
        ready = time.perf_counter() - started
        running.feed(singly(readings(100, 1)))
        before = running.cpu_seconds()
        time.sleep(IDLE_S)
        return ready, 100 * (running.cpu_seconds() - before) / IDLE_S, running.process.memory_info().rss / 2**20


def help_seconds():
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("askwhen"), "--help"], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main():
    ready, share, memory = zip(*(one_start() for _ in range(3)), strict=True)
    print("| What | Median (range) |\n| --- | --- |")
    print(f"| Ready, s | {spread(ready, '.2f')} |")
    print(f"| Idle with 100 entities, % of a core | {spread(share, '.2f')} |")
    print(f"| Idle with 100 entities, MB | {spread(memory)} |")
    print(f"| `askwhen --help`, s | {spread([help_seconds() for _ in range(9)], '.3f')} |")


if __name__ == "__main__":
    main()
