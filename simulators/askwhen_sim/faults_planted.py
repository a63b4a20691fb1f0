"""Bugs to plant in the production code, each with the check that has to catch it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple
from unittest.mock import Mock, patch

from askwhen.engine.effects import Effects
from askwhen.engine.fleet import Fleet
from askwhen.service.pipeline import Pipeline, Work
from askwhen.store.database import Database, Statement
from askwhen.store.outbox import Outbox
from askwhen.wire.messages import Message
from askwhen_sim.faults import run_seed
from askwhen_sim.faults_checks import judge

_cycle, _finish, _commit = Pipeline.cycle, Pipeline.finish, Database.commit


class Plant(NamedTuple):
    check: str
    apply: Callable[[], AbstractContextManager[Any]]


def _acknowledge_first(pipeline: Pipeline, work: Work, now: float) -> Effects:
    for receiver, deliveries in work.deliveries:
        receiver.acknowledge(deliveries)
    work.deliveries = [(Mock(), deliveries) for _, deliveries in work.deliveries]
    return _cycle(pipeline, work, now)


def _publish_first(pipeline: Pipeline) -> Effects:
    assert pipeline._decided
    pipeline.store.outbox.release(pipeline._decided.messages)
    pipeline._decided.messages = []
    pipeline._publish()
    return _finish(pipeline)


def _stamp_requests(pipeline: Pipeline, now: float) -> tuple[int, Message] | None:
    numbered = pipeline.store.outbox.next_unsent()
    if numbered and numbered[1].request:
        return numbered[0], numbered[1]._replace(payload=numbered[1].payload[:-1] + b',"sent":%f}' % now)
    return numbered


def _losing(marker: str) -> Callable[[], AbstractContextManager[Any]]:
    """Commits leave out the rows that hold the marker in their SQL or as their first value."""

    def commit(database: Database, statements: list[Statement]) -> None:
        kept = [(sql, [row for row in rows if marker not in sql and row[:1] != (marker,)]) for sql, rows in statements]
        _commit(database, kept)

    return lambda: patch.object(Database, "commit", commit)


def _replacing(owner: type, name: str, method: Callable[..., Any]) -> Callable[[], AbstractContextManager[Any]]:
    return lambda: patch.object(owner, name, method)


PLANTS = {
    "acknowledge before the commit": Plant(
        "acknowledged_is_on_disk", _replacing(Pipeline, "cycle", _acknowledge_first)
    ),
    "publish before the commit": Plant("committed_before_published", _replacing(Pipeline, "finish", _publish_first)),
    "store no fingerprints": Plant("counted_once", _losing("INTO fingerprints")),
    "journal no marks": Plant("recovered_as_committed", _replacing(Fleet, "mark", lambda fleet, rows: None)),
    "store no outbox": Plant("retained_state_is_current", _losing("INTO outbox")),
    "store no charges": Plant("budget_holds", _losing("charges")),
    "store no silences": Plant("silences_hold", _losing("silences")),
    "send nothing again on a new link": Plant("requests_arrive", _replacing(Outbox, "rewind", lambda outbox: None)),
    "rewrite a request each time": Plant("requests_are_stable", _replacing(Pipeline, "next_message", _stamp_requests)),
    "send expired requests": Plant(
        "never_sent_after_expiry",
        _replacing(Pipeline, "next_message", lambda pipeline, now: pipeline.store.outbox.next_unsent()),
    ),
    "ignore jumps of the clock": Plant("budget_holds", _replacing(Pipeline, "shift_clock", lambda *_: None)),
    "leave the log unscrubbed": Plant("erased_is_gone", _replacing(Database, "scrub", lambda database: None)),
}


def first_seed_to_catch(name: str, seeds: range) -> int | None:
    plant = PLANTS[name]
    with plant.apply():
        return next((seed for seed in seeds if plant.check in judge(run_seed(seed))), None)
