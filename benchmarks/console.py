"""What the console and a scrape cost a daemon with many entities. Needs playwright, and chromium on PATH."""

import argparse
import http.client
import shutil
import statistics
import threading
import time

from benchmarks.rig import ZONE, encode, rig
from playwright.sync_api import sync_playwright

PATHS = ("/api/queries", "/api/entities", "/api/entities?search=77", "/api/health", "/metrics")
REPEATS = 10
BATCH = 5000


def fetch(port, path):
    """Returns the seconds taken."""
    started, connection = time.perf_counter(), http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", path)
    reply = connection.getresponse()
    assert reply.status == 200 and reply.read()
    return time.perf_counter() - started


def verdict_ms(site):
    """The median and the 99th percentile of the time from an observation to its verdict."""
    times = []
    for _ in range(300):
        started = time.perf_counter()
        site.feed([])
        times.append(1000 * (time.perf_counter() - started))
    return f"{statistics.median(times):.1f} ms, 99th percentile {sorted(times)[296]:.1f} ms"


def verdict_ms_while_searching(site):
    done = threading.Event()

    def search():
        while not done.is_set():
            fetch(site.http_port, PATHS[2])

    thread = threading.Thread(target=search)
    thread.start()
    result = verdict_ms(site)
    done.set()
    thread.join()
    return result


def time_browser(port):
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        page.goto(f"http://127.0.0.1:{port}/#page=entities")
        page.wait_for_function("() => document.querySelector('.entities li')")
        loaded = time.perf_counter()
        page.fill("input[type=search]", "zone-77777")
        page.wait_for_function("() => document.querySelector('.entities .name').textContent == 'zone-77777'")
        print(f"  browser: first list {loaded - started:.2f} s, a search {time.perf_counter() - loaded:.2f} s")


def measure(entities):
    with rig({"models": {"zone": ZONE | {"step": "1h"}}}) as site:
        site.start()
        for start in range(0, entities, BATCH):
            names = range(start, start + BATCH)
            rows = [{"entity": f"zone-{n}", "signal": "quiet" if n % 50 else "door"} for n in names]
            site.feed(encode([("askwhen/obs/zone", rows)]))
        print(f"{entities:,} entities; a verdict when idle: {verdict_ms(site)}")
        print(f"  while searched without pause: {verdict_ms_while_searching(site)}")
        for path in PATHS:
            before = site.cpu_seconds()
            wall_s = statistics.median(fetch(site.http_port, path) for _ in range(REPEATS))
            print(f"  {path}: {1000 * wall_s:.0f} ms, CPU {1000 * (site.cpu_seconds() - before) / REPEATS:.0f} ms")
        time_browser(site.http_port)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entities", type=int, nargs="*", default=[100_000, 1_000_000], help="100,000 or more")
    for count in parser.parse_args().entities:
        measure(count)
