"""What a user would write instead: a numpy filter per message and a threshold, with nothing saved.

python -m benchmarks.script CONFIG.json PORT [--receive-only]
"""

import asyncio
import gc
import json
import sys
from pathlib import Path

import aiomqtt
import numpy as np

from askwhen.config.service import MqttSettings
from askwhen.service.link import Link

THRESHOLD = 0.1
LAST = b'"reply": true}'  # ends the message after which the benchmark reads the clock


async def receive_only(port):
    """The daemon's own connection, acknowledging what it reads and doing nothing with it."""
    gc.set_threshold(50_000)
    woken = asyncio.Event()
    async with Link(MqttSettings(url=f"mqtt://127.0.0.1:{port}"), "receiver", "sync", woken.set, None) as link:
        await link.subscribe("askwhen/obs/#", 1)
        link.say("askwhen/status", b"online")
        while await woken.wait():
            woken.clear()
            await asyncio.sleep(0.005)
            while link.waiting:
                link.acknowledge(deliveries := link.take(10_000, 1 << 30))
                if deliveries[-1][1].endswith(LAST):
                    link.say("askwhen/verdict/zone/last", b"{}")


async def main(model, port):
    transitions = np.array(model["transitions"])
    sensor = model["sensors"]["signal"]
    likelihoods = dict(zip(sensor["values"], np.array(sensor["likelihood"]).T, strict=True))
    resting = np.linalg.matrix_power(transitions, 10_000)[0]
    beliefs, asked = {}, set()
    async with aiomqtt.Client("127.0.0.1", port) as client:
        await client.subscribe("askwhen/obs/#", 1)
        await client.publish("askwhen/status", "online", 1, retain=True)
        async for message in client.messages:
            if message.payload.endswith(LAST):
                await client.publish("askwhen/verdict/zone/last", "{}", 1)
            payload = json.loads(message.payload)
            for reading in payload if isinstance(payload, list) else [payload]:
                entity = reading.get("entity") or message.topic.value.rsplit("/", 1)[1]
                belief = beliefs.get(entity, resting) @ transitions * likelihoods[reading["signal"]]
                beliefs[entity] = belief = belief / belief.sum()
                if belief[-1] <= THRESHOLD:
                    asked.discard(entity)
                elif entity not in asked:
                    asked.add(entity)
                    await client.publish(f"askwhen/query/zone/{entity}", json.dumps({"belief": belief.tolist()}), 1)


if __name__ == "__main__":
    zone = json.loads(Path(sys.argv[1]).read_text())["models"]["zone"]
    asyncio.run(receive_only(int(sys.argv[2])) if "--receive-only" in sys.argv else main(zone, int(sys.argv[2])))
