"""Retained device messages across reconnects and restarts, against Mosquitto."""

from tests.support.daemon import running, until, watching, write_config

# The state never changes, so the odds of `busy` are 3 to the power of the openings counted.
SITE = {
    "models": {
        "hall": {
            "step": "1m",
            "states": ["calm", "busy"],
            "initial": [0.5, 0.5],
            "transitions": [[1, 0], [0, 1]],
            "sensors": {"door": {"kind": "event", "per_hour": {"calm": 0.001, "busy": 0.003}, "persists": 0}},
        }
    },
    "sources": [{"topic": "ha/{entity}/state", "format": "statestream", "sensors": {"door": "."}}],
}


async def openings(broker, daemon):
    """The openings of the front door, once all that the broker had for the daemon has been taken in."""
    marker = await daemon.entity("hall", "marker")
    async with watching(broker, "none") as watcher:
        await watcher.publish("ha/marker/state", "off")
    await daemon.observed("hall", "marker", marker["observations"] + 1 if marker else 1)
    belief = (await daemon.entity("hall", "front"))["belief"]
    return {1: 0, 3: 1, 9: 2}[round(belief["busy"] / belief["calm"])]


async def retain(broker, payload, qos=1):
    async with watching(broker, "ha/front/state") as watcher:
        await watcher.publish("ha/front/state", payload, qos, retain=True)
        await until(lambda: payload in watcher.all("ha/"))


async def test_a_retained_on_is_no_event_over_five_reconnects(mosquitto, tmp_path):
    await retain(mosquitto, "on")
    async with running(write_config(tmp_path, mosquitto, SITE)) as daemon:
        assert await openings(mosquitto, daemon) == 0
        for _ in range(5):
            mosquitto.restart()
            assert await openings(mosquitto, daemon) == 0
        await retain(mosquitto, "off")
        await retain(mosquitto, "on")
        assert await openings(mosquitto, daemon) == 1


async def test_a_door_that_opened_while_the_daemon_was_down_counts_once(mosquitto, tmp_path):
    config = write_config(tmp_path, mosquitto, SITE)
    await retain(mosquitto, "off")
    async with running(config) as daemon:
        assert await openings(mosquitto, daemon) == 0
    # At QoS 0 the broker queues nothing for the daemon, so it gets only the retained copy.
    await retain(mosquitto, "on", qos=0)
    for _ in range(2):
        async with running(config) as daemon:
            assert await openings(mosquitto, daemon) == 1
