"""Memory and disk over ten million observations, with ids, invented names, queries and eviction."""

import argparse
import asyncio
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tests.support.broker import Mosquitto
from tests.support.daemon import spawned, with_port, write_config
from tests.support.load import firehose, memory_bytes, packet, settle
from tests.support.models import login_site

REGULARS, MESSAGE_ITEMS, ROUND_MESSAGES = 20_000, 1000, 50


def message(random, first_id):
    items = [
        {
            "entity": f"invented-{id}" if id % 20 == 0 else f"user-{random.randrange(REGULARS)}",
            "id": id,
            "risk": "high" if random.random() < 0.01 else "low",
        }
        for id in range(first_id, first_id + MESSAGE_ITEMS)
    ]
    return packet("askwhen/obs/login", items)


async def soak(config, broker, total):
    random, round_size = Random(0), MESSAGE_ITEMS * ROUND_MESSAGES
    print(f"{'observations':>14}{'queries':>10}{'evicted':>10}{'resident MB':>13}{'state MB':>10}")
    async with spawned(config) as http, firehose(broker) as send:
        for first in range(0, total, round_size):
            await send([message(random, id) for id in range(first, first + round_size, MESSAGE_ITEMS)])
            await settle(http, broker)
            if (first + round_size) % max(round_size, total // 10) == 0:
                names = ("observations_total", "queries_total", "evicted_total", "state_bytes")
                taken, queries, evicted, size = [await http.metric(f"askwhen_{name}") for name in names]
                resident = memory_bytes(http.process) / 2**20
                print(f"{taken:14,.0f}{queries:10,.0f}{evicted:10,.0f}{resident:13.0f}{size / 2**20:10.0f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--observations", type=int, default=10_000_000)
    options = parser.parse_args()
    # The limits are lowered so that the run reaches them early.
    document = login_site({"expires": "2s"}, {"step": "5s"}, limits={"entities": 50_000, "audit_megabytes": 16})
    with TemporaryDirectory() as folder, Mosquitto(Path(folder, "broker")) as broker:
        asyncio.run(soak(write_config(Path(folder), broker, with_port(document)), broker, options.observations))


if __name__ == "__main__":
    main()
