"""What each device last said, kept by entity, and which availability topics it hangs on."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from askwhen.engine.durable import DurableMap
from askwhen.errors import Rejected
from askwhen.wire.inbox import MAX_NAME_LENGTH
from askwhen.wire.sources_news import Device, Group

Record = dict[str, Group]  # by sensor
MAX_ENTITIES = 200_000
MAX_DEVICES_PER_SENSOR = 128


def new_memory() -> DurableMap[Record]:
    return DurableMap(Record)


def key_of(model: str, entity: str) -> str:
    return f"{model}\t{entity}"


def parts_of(key: str) -> tuple[str, str]:
    model, _, entity = key.partition("\t")
    return model, entity


class Devices:
    """Bounded: past a limit, those heard from longest ago are dropped, and are new when they speak again."""

    def __init__(self, records: DurableMap[Record], max_entities: int = MAX_ENTITIES) -> None:
        self.records = records
        self._links_down: set[str] = set()
        self._max_entities = max_entities
        self._keys_by_link: dict[str, set[str]] = defaultdict(set)

    def restore(self, is_current: Callable[[str, str, str, Device], bool]) -> None:
        """Takes up stored records, without the devices that the config no longer has."""
        for key, record in list(self.records.items()):
            kept: Record = {}
            for sensor, group in record.items():
                for name, device in group.items():
                    if is_current(key, sensor, name, device):
                        kept.setdefault(sensor, {})[name] = device
                        self._index(key, device)
                        self._links_down.update(device.links_down)
            if not kept:
                self.records.drop(key)
            elif kept != record:
                self.records.put(key, kept)

    def enrol(self, key: str, sensor: str, name: str, topic: str, links: tuple[str, ...]) -> tuple[Group, Device]:
        if len(parts_of(key)[1]) > MAX_NAME_LENGTH:
            raise Rejected("bad_entity", f"an entity's name has at most {MAX_NAME_LENGTH} characters")
        if key not in self.records and len(self.records) >= self._max_entities:
            self._drop_quietest()
        record = self.records.get(key, {})
        group = record.setdefault(sensor, {})
        if name not in group:
            if len(group) >= MAX_DEVICES_PER_SENSOR:
                del group[min(group, key=lambda other: (bool(group[other].value), group[other].heard_at))]
            group[name] = Device(topic, links, tuple(link for link in links if link in self._links_down))
            self._index(key, group[name])
            self.records.put(key, record)
        return group, group[name]

    def behind(self, link: str) -> Iterator[tuple[str, str, Group, list[Device]]]:
        """The key, the sensor, its group and the devices in it that hang on an availability topic."""
        for key in sorted(self._keys_by_link.get(link, ())):
            for sensor, group in self.records.get(key, {}).items():
                if devices := [device for device in group.values() if link in device.links]:
                    yield key, sensor, group, devices

    def note_link(self, link: str, is_online: bool) -> None:
        if is_online:
            self._links_down.discard(link)
        elif len(self._links_down) < self._max_entities:
            self._links_down.add(link)

    def outages(self) -> list[str]:
        return sorted(link for link in self._links_down if link in self._keys_by_link)

    def touch(self, key: str) -> None:
        self.records.changed.add(key)

    def drop(self, key: str) -> None:
        for link in {link for device in self._of(key) for link in device.links}:
            self._keys_by_link[link].discard(key)
            if not self._keys_by_link[link]:
                del self._keys_by_link[link]
                self._links_down.discard(link)
        self.records.drop(key)

    def _of(self, key: str) -> Iterator[Device]:
        return (device for group in self.records.get(key, {}).values() for device in group.values())

    def _index(self, key: str, device: Device) -> None:
        for link in device.links:
            self._keys_by_link[link].add(key)

    def _drop_quietest(self) -> None:
        # A tenth at a time, so that the sort is rare.
        by_age = sorted(self.records, key=lambda key: max(device.heard_at for device in self._of(key)))
        for key in by_age[: len(by_age) // 10 + 1]:
            self.drop(key)
