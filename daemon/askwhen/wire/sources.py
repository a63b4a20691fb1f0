"""Routes the messages of devices that speak their own formats."""

from dataclasses import dataclass, field
from typing import Any

from askwhen.config.load import Config
from askwhen.config.sources_compile import Source
from askwhen.config.sources_topics import Pattern, cover, is_wild, own_filters
from askwhen.engine.durable import DurableMap
from askwhen.errors import Rejected
from askwhen.wire.inbox import Inbox
from askwhen.wire.sources_availability import Link
from askwhen.wire.sources_feeds import Feed, Ignored, read_payload
from askwhen.wire.sources_index import TopicTree
from askwhen.wire.sources_memory import Devices, Record, key_of, new_memory, parts_of
from askwhen.wire.sources_news import Device

__all__ = ["Ignored", "SourceRouter", "new_memory"]

MAX_CACHED_TOPICS = 100_000


@dataclass(slots=True)
class _Route:
    """What one concrete topic means."""

    feeds: list[Feed] = field(default_factory=list)
    link: Link | None = None


class SourceRouter:
    def __init__(self, config: Config, memory: DurableMap[Record]) -> None:
        self._sources, self._zone = config.sources, config.zone
        self._sensors = {
            (model, sensor.name): sensor for model, outline in config.outlines.items() for sensor in outline.sensors
        }
        self._own_status = config.settings.mqtt.prefix + "/status/"
        self._devices = Devices(memory)
        self._routes: dict[str, _Route] = {}
        self._cached_subjects: set[str] = set()
        self._heard: dict[Source, bool] = {}  # whether it has also given a reading
        self._tree: TopicTree[tuple[Source, Pattern, int]] = TopicTree()
        filters = set()
        for source in self._sources:
            # Place 0 is the source's topic, 1 the device's own availability, and the rest its gateways'.
            for place, pattern in enumerate([source.topic, *source.availability_patterns()]):
                self._tree.add(pattern.levels, (source, pattern, place))
                filters.add(pattern.levels)
        if config.settings.home_assistant.discovery:
            filters.add(Pattern(config.settings.home_assistant.birth_topic).levels)
        self.subscriptions = cover(filters, own_filters(config.settings.mqtt.prefix))
        self._devices.restore(self._is_current)

    def route(self, topic: str, payload: bytes, retained: bool, inbox: Inbox, now: float) -> Ignored | None:
        """Adds a message's observations to the inbox, or says why it has none. Raises Rejected."""
        route = self._routes.get(topic) or self._bind(topic)
        feeds = route.feeds
        if route.link is None and len(feeds) == 1:
            return feeds[0].read(read_payload(payload, feeds[0].source.is_bare), retained, inbox, now)
        outcome = route.link.read(payload, inbox, now) if route.link else Ignored.NO_SOURCE
        documents: dict[bool, Any] = {}
        problem = None
        for feed in feeds:
            try:
                is_bare = feed.source.is_bare
                if is_bare not in documents:
                    documents[is_bare] = read_payload(payload, is_bare)
                ignored = feed.read(documents[is_bare], retained, inbox, now)
                outcome = outcome and ignored
            except Rejected as error:
                problem = problem or error
        if problem:
            if outcome:
                raise problem
            inbox.reject(problem)
        return outcome

    def forget(self, model: str, entity: str) -> None:
        self._devices.drop(key_of(model, entity))
        if entity in self._cached_subjects:
            self._clear_routes()

    def unmatched(self) -> list[str]:
        """A sentence for each source that has given no reading since the start."""
        self._note_readers()
        return [
            f"{source.topic.text}: messages came, but none held a reading; check `sensors`, `entity` and `where`"
            if source in self._heard
            else f"{source.topic.text}: no message has matched; check the spelling, the case and the broker's ACL"
            for source in self._sources
            if not self._heard.get(source)
        ]

    def outages(self) -> list[str]:
        """The availability topics that say offline: one for a gateway, however many sensors are behind it."""
        return self._devices.outages()

    def _bind(self, topic: str) -> _Route:
        if len(self._routes) >= MAX_CACHED_TOPICS:
            self._clear_routes()
        route = self._routes[topic] = _Route()
        matches = [] if f"{topic}/".startswith(self._own_status) else self._matches(topic)
        governed = {source for source, place, _ in matches if place}
        for source, place, subject in matches:
            self._cached_subjects.add(subject)
            if place:
                route.link = route.link or Link(topic, source, self._devices, self._sensors)
                # Behind a wildcard it may be a lamp that is online: that makes no entity.
                if place == 1 and subject and not (is_wild(source.topic.levels) or source.tracks_path):
                    route.link.own_feeds += self._feeds(source, source.topic.text, subject)
            elif source not in governed:
                self._heard.setdefault(source, False)
                route.feeds += self._feeds(source, topic, subject)
        return route

    def _matches(self, topic: str) -> list[tuple[Source, int, str]]:
        return [
            (source, place, source.entity or subject)
            for source, pattern, place in self._tree.find(topic)
            if (subject := pattern.match(topic)) is not None
        ]

    def _feeds(self, source: Source, topic: str, subject: str) -> list[Feed]:
        filled_in = set(topic.split("/")) - set(source.topic.levels)
        is_chatter = not source.ignore_levels.isdisjoint(filled_in)
        return [] if is_chatter else [Feed(source, topic, subject, self._devices, self._zone)]

    def _clear_routes(self) -> None:
        self._note_readers()
        self._routes.clear()
        self._cached_subjects.clear()

    def _note_readers(self) -> None:
        self._heard |= {feed.source: True for route in self._routes.values() for feed in route.feeds if feed.has_read}

    def _is_current(self, key: str, sensor: str, name: str, device: Device) -> bool:
        """Whether the config still reads a stored device in a way that its value fits. Renews its links."""
        model, entity = parts_of(key)
        for source, place, subject in self._matches(device.topic):
            if place or source.model != model:
                continue
            feed = Feed(source, device.topic, subject, self._devices, self._zone)
            for reading in dict(feed.entities(subject)).get(entity, ()) if subject else source.readings:
                values = reading.sensor.values
                fits = device.value is None or (device.value in values if values else type(device.value) is float)
                if fits and reading.sensor.name == sensor and f"{name}\t".startswith(f"{feed.device_name(reading)}\t"):
                    device.links = feed.links(subject) if subject else device.links
                    device.links_down = tuple(link for link in device.links_down if link in device.links)
                    return True
        return False
