"""Availability topics: a device, or a gateway with many behind it, goes or comes back."""

from collections.abc import Iterable, Mapping

import structlog

from askwhen.config.sources import word_of
from askwhen.config.sources_compile import Source
from askwhen.config.sources_fields import NOTHING, Value, find
from askwhen.errors import Rejected
from askwhen.specs.sensor import SensorSpec
from askwhen.wire.inbox import Inbox
from askwhen.wire.sources_feeds import Feed, Ignored, read_payload
from askwhen.wire.sources_memory import Devices, key_of, parts_of
from askwhen.wire.sources_news import Device, standing

_ONLINE = frozenset({"online", "true", "on", "1", "available", "connected", "alive"})
_OFFLINE = frozenset({"offline", "false", "off", "0", "unavailable", "disconnected", "dead", "lost"})
log = structlog.get_logger()


class Link:
    """One concrete availability topic."""

    def __init__(
        self, topic: str, source: Source, devices: Devices, sensors: Mapping[tuple[str, str], SensorSpec]
    ) -> None:
        self.own_feeds: list[Feed] = []  # of the device whose own topic this is; none for a gateway
        self._topic, self._source, self._devices, self._sensors = topic, source, devices, sensors

    def read(self, payload: bytes, inbox: Inbox, now: float) -> Ignored | None:
        if not payload:
            return Ignored.NO_FIELD
        is_online = self._is_online(payload)
        unheard = self._enrol_unheard()
        self._devices.note_link(self._topic, is_online)
        news: dict[str, dict[str, Value]] = {}
        for key, name, group, governed in self._devices.behind(self._topic):
            sensor = self._sensors[parts_of(key)[0], name]
            if self._mark(key, governed, sensor, is_online) or key in unheard:
                value = standing(group, sensor, self._source, now)
                if value is not NOTHING:
                    news.setdefault(key, {})[name] = value
        if len(news) > 1:
            report = log.info if is_online else log.warning
            report("gateway online" if is_online else "gateway offline", topic=self._topic, entities=len(news))
        for key, readings in news.items():
            inbox.add(*parts_of(key), readings)
        return None if news else Ignored.NO_NEWS

    def _is_online(self, payload: bytes) -> bool:
        is_object = payload.lstrip().startswith(b"{")
        document = read_payload(payload, not is_object)
        said = find(document, self._source.availability_path) if is_object else document
        word = word_of(said) if isinstance(said, str | int) else ""
        if word not in _ONLINE | _OFFLINE:
            raise Rejected("bad_value", f"{payload!r:.60} says neither online nor offline; see `availability_field`")
        return word in _ONLINE

    def _enrol_unheard(self) -> set[str]:
        """A device may be alive, or dead, long before it has anything to say."""
        keys = set()
        for feed in self.own_feeds:
            for entity, readings in feed.entities(feed.subject):
                key = key_of(feed.source.model, entity)
                for reading in readings:
                    sensor, name = reading.sensor.name, feed.device_name(reading)
                    if name not in self._devices.records.get(key, {}).get(sensor, {}):
                        self._devices.enrol(key, sensor, name, feed.topic, feed.links(feed.subject))
                        keys.add(key)
        return keys

    def _mark(self, key: str, governed: Iterable[Device], sensor: SensorSpec, is_online: bool) -> bool:
        """Whether any of the devices went or came back."""
        has_changed = False
        for device in governed:
            if (self._topic in device.links_down) != is_online:
                continue
            was_live = device.is_live
            device.links_down = tuple(sorted({*device.links_down} ^ {self._topic}))
            # A sample has no standing value: it is back only with its next reading.
            device.is_mute |= sensor.kind == "sample" and not is_online
            self._devices.touch(key)
            has_changed |= was_live != device.is_live
        return has_changed
