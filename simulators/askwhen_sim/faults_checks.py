"""The promises, each judged by a function of its own from the record of a run."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from askwhen.engine.lifecycle import Request
from askwhen.wire.messages import Message
from askwhen_sim.faults_site import ACCOUNTS, PROMPTS_AN_HOUR, REQUEST_LASTS_S

_SLACK_S = 1e-3


class Sent(NamedTuple):
    time: float  # all times here are true ones, which no jump of the clock moves
    message: Message
    on_disk: bool  # for a request: it and its charge had been committed


class Recovery(NamedTuple):
    differences: list[str]  # from the engine as it was at its last commit
    observations: Counter[str]  # by account
    acknowledged: list[tuple[str, bytes]]


class Rest(NamedTuple):
    """A moment at which the daemon has a link and nothing left to do."""

    open_ids: set[str]
    actions: dict[str, str]  # that it believes it has published, by topic
    received: list[Message]
    names_on_disk: list[str]  # of erased entities


@dataclass(slots=True)
class Record:
    produced: list[tuple[str, bytes]] = field(default_factory=list)
    asked: dict[str, tuple[float, Request]] = field(default_factory=dict)  # at their commit, by id
    sent: list[Sent] = field(default_factory=list)
    silences: list[tuple[str, float, float]] = field(default_factory=list)  # account, from, until
    recoveries: list[Recovery] = field(default_factory=list)  # the last comes after everything has been delivered
    rests: list[Rest] = field(default_factory=list)
    happened: Counter[str] = field(default_factory=Counter)


def _distinct_readings(messages: Iterable[tuple[str, bytes]]) -> Counter[str]:
    return Counter(topic.rpartition("/")[2] for topic, _ in set(messages) if "/obs/login/" in topic)


def _requests(record: Record) -> Iterator[tuple[str, Sent]]:
    return ((json.loads(sent.message.payload)["id"], sent) for sent in record.sent if "/query/" in sent.message.topic)


def acknowledged_is_on_disk(record: Record) -> Iterator[str]:
    for recovery in record.recoveries:
        if missing := _distinct_readings(recovery.acknowledged) - recovery.observations:
            yield f"acknowledged and not recovered: {dict(missing)}"


def counted_once(record: Record) -> Iterator[str]:
    produced, counted = _distinct_readings(record.produced), record.recoveries[-1].observations
    yield from (f"{name}: {counted[name]} of {produced[name]}" for name in ACCOUNTS if counted[name] != produced[name])


def recovered_as_committed(record: Record) -> Iterator[str]:
    for number, recovery in enumerate(record.recoveries):
        if recovery.differences:
            yield f"recovery {number} differs in {', '.join(recovery.differences)}"


def committed_before_published(record: Record) -> Iterator[str]:
    return (f"request {id}" for id, sent in _requests(record) if not sent.on_disk)


def requests_are_stable(record: Record) -> Iterator[str]:
    first: dict[str, Message] = {}
    return (f"request {id}" for id, sent in _requests(record) if first.setdefault(id, sent.message) != sent.message)


def requests_arrive(record: Record) -> Iterator[str]:
    for rest in record.rests:
        arrived = {json.loads(message.payload)["id"] for message in rest.received if "/query/" in message.topic}
        yield from (f"request {id} is open, and never reached the broker" for id in sorted(rest.open_ids - arrived))


def never_sent_after_expiry(record: Record) -> Iterator[str]:
    for id, sent in _requests(record):
        if id in record.asked and (age_s := sent.time - record.asked[id][0]) > REQUEST_LASTS_S + _SLACK_S:
            yield f"request {id} was sent after {age_s:.0f} s"


def budget_holds(record: Record) -> Iterator[str]:
    times = sorted(time for time, request in record.asked.values() if request.responder == "phone")
    for first, last in zip(times, times[PROMPTS_AN_HOUR:], strict=False):
        if last - first < 3600 - _SLACK_S:
            yield f"{PROMPTS_AN_HOUR + 1} prompts in {last - first:.0f} s"


def silences_hold(record: Record) -> Iterator[str]:
    for account, start, end in record.silences:
        for time, request in record.asked.values():
            if request.entity == account and start < time < end - _SLACK_S:
                yield f"{account} was asked while silenced"


def retained_state_is_current(record: Record) -> Iterator[str]:
    for rest in record.rests:
        retained = {message.topic: message.payload for message in rest.received if message.retain}
        actions = {topic: json.loads(payload)["action"] for topic, payload in retained.items() if payload}
        yield from (topic for topic, _ in sorted(actions.items() ^ rest.actions.items()))


def erased_is_gone(record: Record) -> Iterator[str]:
    return (f"{name} is still in the files" for rest in record.rests for name in rest.names_on_disk)


CHECKS: tuple[Callable[[Record], Iterator[str]], ...] = (
    acknowledged_is_on_disk,
    counted_once,
    recovered_as_committed,
    committed_before_published,
    requests_are_stable,
    requests_arrive,
    never_sent_after_expiry,
    budget_holds,
    silences_hold,
    retained_state_is_current,
    erased_is_gone,
)


def judge(record: Record) -> dict[str, str]:
    """The first breach of each promise that was broken, by the name of its check."""
    return {check.__name__: breach for check in CHECKS if (breach := next(check(record), None))}
