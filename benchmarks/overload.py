"""A minute of ten times more messages than the daemon can take, under a memory cap; then the drain.

A producer on the same machine cannot outrun it tenfold, so during that minute it is paused for most of the time.
"""

import argparse
import asyncio
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.broker import Mosquitto
from tests.support.daemon import spawned, with_port, write_config
from tests.support.load import cap_memory, firehose, frozen, memory_bytes, packet
from tests.support.models import login_site


async def overload(config, broker, seconds):
    patient = [packet(f"askwhen/obs/login/user-{number}", {"risk": "low"}) for number in range(1000)]
    hasty = [packet(f"askwhen/obs/login/user-{number}", {"risk": "low"}, qos=0) for number in range(100)]
    async with spawned(config) as http, firehose(broker) as send:
        cap, sent, handled, checks = cap_memory(http.process, 100 << 20), 0, 0, 0
        print(f"at the start {memory_bytes(http.process) >> 20} MB resident; data capped at {cap >> 20} MB")
        ends_at = time.monotonic() + seconds
        while time.monotonic() < ends_at:
            async with frozen(http.process):
                pause = asyncio.create_task(asyncio.sleep(4))
                while sent < 10 * (handled + 25_000):
                    await send(patient + hasty)
                    sent += len(patient + hasty)
                await pause
            assert await http.status("/healthz") == 200
            handled, checks = await http.metric("askwhen_observations_total"), checks + 1
        print(f"offered {sent:,}, handled {handled:,.0f}: {sent / handled:.1f} times; /healthz answered {checks} times")
        while True:
            handled, dropped = [await http.metric(f"askwhen_{name}_total") for name in ("observations", "rejected")]
            if handled + dropped >= sent or time.monotonic() > ends_at + 10 * seconds:
                break
            await asyncio.sleep(1)
        print(f"drained in {time.monotonic() - ends_at:.0f} s: handled {handled:,.0f}, dropped at QoS 0 {dropped:,.0f}")
        print(f"unaccounted for {sent - handled - dropped:.0f}; peak {memory_bytes(http.process, 'VmHWM') >> 20} MB")
        return handled + dropped == sent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    with TemporaryDirectory() as folder, Mosquitto(Path(folder, "broker")) as broker:
        config = write_config(Path(folder), broker, with_port(login_site()))
        sys.exit(not asyncio.run(overload(config, broker, options.seconds)))


if __name__ == "__main__":
    main()
