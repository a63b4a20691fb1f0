"""One source on one concrete topic: from a payload to observations."""

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any
from zlib import crc32
from zoneinfo import ZoneInfo

import msgspec

from askwhen.config.sources_compile import Source
from askwhen.config.sources_fields import NOTHING, Reading, Value, all_hold, find
from askwhen.config.sources_topics import ENTITY, beside
from askwhen.engine.intake import CLOCK_AHEAD_S, CLOCK_BEHIND_S
from askwhen.errors import Rejected
from askwhen.specs.sensor import UNAVAILABLE_WORDS
from askwhen.wire.inbox import Inbox
from askwhen.wire.sources_memory import Devices, key_of
from askwhen.wire.sources_news import late_news_of, news_of
from askwhen.wire.times import parse_time

_decode_json = msgspec.json.Decoder().decode
_encode_json = msgspec.json.Encoder().encode
_EMPTY: dict[str, Any] = {}
_YEAR_2000 = 946_684_800.0


class Ignored(Enum):
    """Why a message gave no observation, where that is nobody's mistake."""

    NO_SOURCE = "no source reads this topic"
    FILTERED = "it does not pass the source's `where`"
    NO_ENTITY = "it names no entity"
    UNASSIGNED = "the spreadsheet does not list this device"
    NO_FIELD = "it holds nothing that the source reads"
    NO_NEWS = "it repeats what is known"


_NO_FIELD, _NO_NEWS = Ignored.NO_FIELD, Ignored.NO_NEWS  # looking a member up is slow, and each message does


def read_payload(payload: bytes, is_bare: bool) -> Any:
    """JSON or a bare word; None where the whole payload says that the device is unavailable."""
    try:
        return payload.decode().strip() if is_bare else _decode_json(payload)
    except (ValueError, RecursionError):
        pass
    try:
        text = payload.decode()
    except UnicodeDecodeError:
        raise Rejected("binary_payload", "the payload is not text; make the source's topic narrower") from None
    if text.strip().lower() in UNAVAILABLE_WORDS:
        return None
    raise Rejected("not_json", f"{text!r:.60} is not JSON; for a bare value, give the sensor the field '.'")


class Feed:
    __slots__ = ("_counts_events", "_devices", "_key", "_names", "_zone", "has_read", "source", "subject", "topic")

    def __init__(self, source: Source, topic: str, subject: str, devices: Devices, zone: ZoneInfo) -> None:
        """`subject` is the entity or device that the topic or the config names, if either does."""
        self.source, self.topic, self.subject = source, topic, subject
        self.has_read = False
        self._devices, self._zone = devices, zone
        self._counts_events = any(each.sensor.kind == "event" and not each.is_state for each in source.readings)
        self._key = key_of(source.model, subject)
        self._names = {reading: f"{topic}\t{reading.field}" for reading in source.readings}

    def device_name(self, reading: Reading) -> str:
        return self._names[reading]

    def links(self, subject: str) -> tuple[str, ...]:
        topics = (beside(self.topic, relative) for relative in self.source.availability)
        return tuple(topic.replace(ENTITY, subject) for topic in topics if topic)

    def entities(self, subject: str) -> Sequence[tuple[str, tuple[Reading, ...]]]:
        assigned = self.source.assigned
        return [(subject, self.source.readings)] if assigned is None else list(assigned.get(subject, {}).items())

    def read(self, document: Any, retained: bool, inbox: Inbox, now: float) -> Ignored | None:
        source = self.source
        if source.root_path is not None and type(document) is dict:
            inner = find(document, source.root_path)
            document = document | inner if type(inner) is dict else document
        passes = not source.where or document is None or all_hold(source.where, document)
        # A tracked object that no longer passes has gone, as far as this source can see.
        if not passes and source.tracks_path is None:
            return Ignored.FILTERED
        if source.assigned is None and source.entity_path is None and source.tracks_path is None:
            return self._observe(self.subject, self.subject, source.readings, document, True, retained, inbox, now)
        outcome: Ignored | None = Ignored.NO_ENTITY
        for subject, is_present in self._subjects(document):
            outcome = outcome and Ignored.UNASSIGNED
            for entity, readings in self.entities(subject):
                ignored = self._observe(
                    subject, entity, readings, document, is_present and passes, retained, inbox, now
                )
                outcome = outcome and ignored
        return outcome if passes else outcome and Ignored.FILTERED

    def _subjects(self, document: Any) -> Iterator[tuple[str, bool]]:
        """Whom a message is about, and whether a tracked object is still there."""
        source = self.source
        names = [self.subject] if source.entity_path is None else _names_in(find(document, source.entity_path))
        if not names and not source.ignores_missing:
            raise Rejected("missing_entity", f"the payload names no entity at /{'/'.join(source.entity_path or ())}")
        is_present = not (source.ends and all_hold(source.ends, document))
        yield from ((name, is_present) for name in names)
        if source.entity_before_path is not None:
            earlier = _names_in(find(document, source.entity_before_path))
            yield from ((name, False) for name in earlier if name not in names)

    def _observe(
        self,
        subject: str,
        entity: str,
        readings: tuple[Reading, ...],
        document: Any,
        is_present: bool,
        retained: bool,
        inbox: Inbox,
        now: float,
    ) -> Ignored | None:
        source, devices = self.source, self._devices
        key = self._key if entity is self.subject else key_of(source.model, entity)
        record = devices.records.get(key, _EMPTY)
        time, stamp = (None, 0.0) if source.time_path is None else self._time(find(document, source.time_path), now)
        tracked = "" if source.tracks_path is None else f"\t{find(document, source.tracks_path)!s:.200}"
        outcome = _NO_FIELD
        problems: list[Rejected] = []
        news: dict[str, Value] = {}
        identity = None
        for reading in readings:
            sensor, name = reading.sensor, self._names[reading] + tracked
            group = record.get(sensor.name, _EMPTY)
            device = group.get(name)
            if not is_present or (reading.where and document is not None and not all_hold(reading.where, document)):
                value = reading.off if tracked and device is not None and sensor.kind == "level" else NOTHING
            else:
                try:
                    value = self._value(reading, document, device is not None)
                except Rejected as error:
                    problems.append(error)
                    continue
            if value is NOTHING:
                continue
            self.has_read, outcome = True, _NO_NEWS
            if device is None:
                if self._needs_no_memory(reading):
                    if not retained:
                        news[sensor.name] = value
                    continue
                group, device = devices.enrol(key, sensor.name, name, self.topic, self.links(subject))
            # Repeats are most of the traffic, and change nothing that must survive a restart.
            if value != device.value or device.is_mute or device.links_down:
                devices.touch(key)
            if stamp and 0 < device.newest_stamp - stamp < CLOCK_BEHIND_S:
                value = NOTHING if retained or tracked else late_news_of(group, device, reading, value, stamp, now)
            else:
                if time is not None and reading.is_state and value != device.value:
                    # The inbox would take on, off, on under one timestamp for a repeat.
                    device.changes += 1
                    identity = f"{device.changes} {time!s:.40} {name[-180:]}"
                value = news_of(group, device, source, reading, value, stamp, retained, now)
            if value is not NOTHING:
                news[sensor.name] = value
        if problems:
            if outcome is Ignored.NO_FIELD:
                raise problems[0]
            inbox.reject(problems[0])
        if not news:
            return outcome
        if source.id_path is not None:
            identity = self._own_id(document, news) or identity
        if identity is None and time is not None and self._counts_events:
            # Log events often share a timestamp, and differ only in fields that no sensor reads.
            identity = f"{crc32(_encode_json(document))} {time!s:.40} {' '.join(news):.100}"
        inbox.add(source.model, entity, news, time, identity)
        return None

    def _value(self, reading: Reading, document: Any, is_known: bool) -> Any:
        if document is None:
            return NOTHING if self.source.ignores_missing and not is_known else None
        raw = True if reading.path is None else find(document, reading.path)
        if raw is not NOTHING:
            return reading.convert(raw)
        # A device that has sent the field before may leave it out of a partial update.
        if self.source.ignores_missing or reading.is_optional or (is_known and reading.is_state):
            return NOTHING
        present = f"; it has {', '.join(document):.200}" if type(document) is dict and document else ""
        raise Rejected("missing_field", f"the payload has no {reading.field} for {reading.sensor.name}{present}")

    def _needs_no_memory(self, reading: Reading) -> bool:
        """A stream of log events may be about millions of entities, none of them a device."""
        source, sensor = self.source, reading.sensor
        is_log = source.entity_path is not None and not (reading.is_state or source.availability or source.tracks_path)
        return is_log and sensor.kind != "level" and sensor.combine == "any"

    def _time(self, raw: Any, now: float) -> tuple[Any, float]:
        """The time for the inbox, and the stamp to order the device's messages by: 0 if it cannot be right."""
        if raw is NOTHING or raw is None:
            return None, 0.0
        try:
            time = parse_time(raw, self._zone, now)
        except Rejected:
            return raw, 0.0  # the inbox counts it
        return time, time if _YEAR_2000 < time < now + CLOCK_AHEAD_S else 0.0

    def _own_id(self, document: Any, news: dict[str, Value]) -> str | None:
        """With the sensors' names, since two sources may read one message."""
        own = NOTHING if self.source.id_path is None else find(document, self.source.id_path)
        return f"{own!s:.150} {' '.join(news):.100}" if isinstance(own, str | int) else None


def _names_in(found: object) -> list[str]:
    members = found if type(found) is list else [found]
    return list(dict.fromkeys(str(member) for member in members if type(member) in (str, int) and member != ""))
