"""What routing adds to a Zigbee2MQTT message, with 5 sources and with 5,000.

Run as `python -m benchmarks.routing`.
"""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial

from askwhen.config.load import Config, config_from_document
from askwhen.wire.inbox import Inbox
from askwhen.wire.sources import SourceRouter, new_memory
from askwhen.wire.times import format_time

MESSAGES = 20_000
REPEATS = 9
NOW = 1_767_607_200.0


def site(sources: int) -> Config:
    shared = {"format": "zigbee2mqtt", "sensors": {"motion": "occupancy"}}
    listed = [{"topic": f"zigbee2mqtt/Motion {each}", "entity": f"room-{each}", **shared} for each in range(sources)]
    return config_from_document({"models": {"room": {"preset": "room_occupancy"}}, "sources": listed})


def traffic(devices: int, is_timed: bool) -> list[tuple[str, bytes]]:
    """The devices take turns, and every second message of each is a change."""
    messages = []
    for number in range(MESSAGES):
        turn, device = divmod(number, devices)
        state = {"battery": 87, "linkquality": 120, "occupancy": turn % 4 < 2, "voltage": 2985}
        stamp = {"last_seen": format_time(NOW)} if is_timed else {}
        messages.append((f"zigbee2mqtt/Motion {device}", json.dumps(state | stamp).encode()))
    return messages


def route_all(router: SourceRouter, messages: list[tuple[str, bytes]], inbox: Inbox) -> None:
    for topic, payload in messages:
        router.route(topic, payload, False, inbox, NOW)


def add_all(time_text: str | None, inbox: Inbox) -> None:
    for _ in range(MESSAGES):
        inbox.add("room", "room-0", {"motion": "on"}, time_text)


def microseconds(cases: dict[str, Callable[[Inbox], None]], inbox: Inbox) -> dict[str, float]:
    """The median CPU time a message. The cases take turns, so that a busy machine slows all alike."""
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(REPEATS):
        for name, case in cases.items():
            start = time.process_time()
            case(inbox)
            times[name].append((time.process_time() - start) / MESSAGES * 1e6)
            inbox.take()
    return {name: statistics.median(each) for name, each in times.items()}


def main() -> None:
    few, many = site(5), site(5000)
    start = time.process_time()
    subscriptions = SourceRouter(many, new_memory()).subscriptions
    print(f"5,000 sources: router built in {time.process_time() - start:.2f} s, subscribing to {subscriptions}")
    for is_timed in (False, True):
        cases = {
            "Inbox.add alone": partial(add_all, format_time(NOW) if is_timed else None),
            "5 sources": partial(route_all, SourceRouter(few, new_memory()), traffic(5, is_timed)),
            "5,000 sources, 5 talking": partial(route_all, SourceRouter(many, new_memory()), traffic(5, is_timed)),
            "5,000 sources, all talking": partial(route_all, SourceRouter(many, new_memory()), traffic(5000, is_timed)),
        }
        results = microseconds(dict(cases), Inbox(few.outlines, few.zone))
        print(f"\n{'With' if is_timed else 'Without'} last_seen{'µs':>20}{'beyond add':>12}{'against 5':>11}")
        for name, each in results.items():
            print(
                f"  {name:<28}{each:6.2f}{each - results['Inbox.add alone']:12.2f}{each / results['5 sources']:11.2f}"
            )


if __name__ == "__main__":
    main()
