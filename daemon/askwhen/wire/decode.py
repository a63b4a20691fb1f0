"""Turns any message into events in the inbox, or into a counted rejection."""

from collections import Counter
from typing import Any

import msgspec

from askwhen.config.load import Config
from askwhen.engine.durable import DurableMap
from askwhen.engine.events import Answer, Label
from askwhen.errors import Rejected
from askwhen.wire.inbox import MAX_NAME_LENGTH, Inbox
from askwhen.wire.sources import SourceRouter
from askwhen.wire.times import parse_time
from askwhen.wire.topics import Topics, unescape

_MAX_CACHED_TOPICS = 100_000
_ENVELOPE = frozenset({"time", "id", "reply", "entity"})
_decode_json = msgspec.json.Decoder().decode


class _AnswerPayload(msgspec.Struct):
    id: str
    answer: str | float | bool | None = None
    declined: bool = False
    time: str | float | None = None


class _LabelPayload(msgspec.Struct):
    state: str
    time: str | float | None = None


def read_json(payload: bytes, shape: Any = None) -> Any:
    try:
        return _decode_json(payload) if shape is None else msgspec.json.decode(payload, type=shape)
    except msgspec.ValidationError as error:
        raise Rejected("bad_shape", str(error)[:200]) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Rejected("not_json", str(error)[:200]) from None


class Decoder:
    def __init__(self, config: Config, router_memory: DurableMap[Any]) -> None:
        settings = config.settings
        self.topics = Topics(settings.mqtt.prefix, settings.instance)
        self.inbox = Inbox(config.outlines, config.zone)
        self.router = SourceRouter(config, router_memory)
        self.ignored: Counter[str] = Counter()  # by reason; whoever counts them empties this
        self._payload_bytes, self._batch_length = settings.limits.payload_bytes, settings.limits.batch_length
        self._levels = {
            name: {sensor.name for sensor in outline.sensors if sensor.kind == "level"}
            for name, outline in config.outlines.items()
        }
        self._subjects: dict[str, tuple[str, str]] = {}  # model and entity, by topic

    @property
    def reading_subscriptions(self) -> list[str]:
        return [f"{self.topics.observations}#", *self.router.subscriptions]

    @property
    def control_subscriptions(self) -> list[str]:
        return [f"{self.topics.answers}/#", f"{self.topics.labels}#"]

    def decode(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        inbox, topics = self.inbox, self.topics
        inbox.now = now
        try:
            if len(payload) > self._payload_bytes:
                raise Rejected("too_large", f"{len(payload)} bytes; limits.payload_bytes is {self._payload_bytes}")
            if not topic.startswith(topics.prefix):
                self._route(topic, payload, retained, now)
            elif (subject := self._subjects.get(topic) or self._subject_of(topic)) is not None:
                document = read_json(payload)
                if not subject[1]:
                    self._observe_many(topic, subject[0], document, retained)
                elif document.__class__ is dict and not retained and _ENVELOPE.isdisjoint(document):
                    inbox.add(*subject, document)
                else:
                    self._observe(*subject, document, retained)
            elif topic == topics.answers or topic.startswith(f"{topics.answers}/"):
                responder = unescape(topic[len(topics.answers) + 1 :]) if topic != topics.answers else None
                inbox.answers.append(self.read_answer(payload, responder))
            elif topic.startswith(topics.labels):
                self._label(topic, payload, retained)
            else:
                self._route(topic, payload, retained, now)
        except Rejected as error:
            inbox.reject(Rejected(error.reason, f"{topic[:200]}: {error}"))
        except RecursionError:
            # What the parser could just about read may still be too deep to quote in an error.
            inbox.reject(Rejected("not_json", f"{topic[:200]}: nested too deeply"))

    def read_answer(self, payload: bytes, responder: str | None = None) -> Answer:
        told = read_json(payload, _AnswerPayload)
        if len(told.id) > MAX_NAME_LENGTH or told.declined == (told.answer is not None):
            raise Rejected("bad_shape", 'send {"id": ..., "answer": ...} or {"id": ..., "declined": true}')
        return Answer(told.id, told.answer, told.declined, self._time(told.time), responder)

    def _route(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        if (ignored := self.router.route(topic, payload, retained, self.inbox, now)) is not None:
            self.ignored[ignored._name_.lower()] += 1

    def _subject_of(self, topic: str) -> tuple[str, str] | None:
        if not f"{topic}/".startswith(self.topics.observations):
            return None
        model, _, entity = topic[len(self.topics.observations) :].partition("/")
        if model not in self._levels:
            raise Rejected("unknown_model", f"there is no model {model!r:.60}; use one of {', '.join(self._levels)}")
        if "/" in entity:
            raise Rejected("bad_entity", "an entity is one topic level; write a / in its name as %2F")
        subject = (model, unescape(entity))
        if len(self._subjects) < _MAX_CACHED_TOPICS and len(entity) <= MAX_NAME_LENGTH:
            self._subjects[topic] = subject
        return subject

    def _observe_many(self, topic: str, model: str, documents: Any, retained: bool) -> None:
        """A bad item is rejected alone."""
        if not isinstance(documents, list):
            raise Rejected("bad_shape", "send an array of objects here, or add the entity to the topic")
        if len(documents) > self._batch_length:
            raise Rejected("too_large", f"{len(documents)} observations; limits.batch_length is {self._batch_length}")
        add = self.inbox.add
        for document in documents:
            try:
                entity = document.pop("entity", None) if document.__class__ is dict else None
                if entity.__class__ is not str:
                    if entity.__class__ is not int:
                        raise Rejected("bad_entity", "each item is an object with an `entity`")
                    entity = str(entity)
                if not retained and _ENVELOPE.isdisjoint(document):
                    add(model, entity, document)
                else:
                    self._observe(model, entity, document, retained)
            except Rejected as error:
                self.inbox.reject(Rejected(error.reason, f"{topic}: {error}"))

    def _observe(self, model: str, entity: str, document: Any, retained: bool) -> None:
        if not isinstance(document, dict):
            raise Rejected("bad_shape", 'send an object, such as {"sensor": "value"}')
        time, id, reply = document.pop("time", None), document.pop("id", None), document.pop("reply", False)
        if str(document.pop("entity", entity)) != entity:
            raise Rejected("bad_entity", "`entity` differs from the topic's")
        if not isinstance(reply, bool):
            raise Rejected("bad_shape", "`reply` is true or false")
        if retained and time is None:
            # The broker repeats it at every subscription and its age is unknown: only a level still holds.
            document, reply = {name: raw for name, raw in document.items() if name in self._levels[model]}, False
            if not document:
                self.ignored["retained"] += 1
                return
        self.inbox.add(model, entity, document, time, id, reply)

    def _label(self, topic: str, payload: bytes, retained: bool) -> None:
        model, _, entity = topic[len(self.topics.labels) :].partition("/")
        told = read_json(payload, _LabelPayload)
        if retained:
            self.ignored["retained"] += 1
        else:
            self.inbox.commands.append(Label(model, unescape(entity), told.state, self._time(told.time)))

    def _time(self, raw: str | float | None) -> float | None:
        try:
            return None if raw is None else parse_time(raw, self.inbox.zone, self.inbox.now)
        except Rejected as error:
            self.inbox.reject(error)
            return None
