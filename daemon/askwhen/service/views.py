"""The engine's state as JSON documents."""

from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from askwhen.arrays import Ints
from askwhen.engine.engine import Engine
from askwhen.engine.events import Silence
from askwhen.engine.fleet import Fleet
from askwhen.engine.reasons import describe
from askwhen.engine.unit import Unit
from askwhen.service.listings import health_names, stakes_per_hour
from askwhen.service.survey import sensor_health
from askwhen.service.worker import Worker
from askwhen.store.audit import read_audit, reading_text
from askwhen.store.database import open_read_only
from askwhen.wire.encode import request_document, state_document
from askwhen.wire.times import format_time

_AUDIT_ENTRIES = 40


def site_time(worker: Worker) -> float:
    return worker.pipeline.engine.now if worker.pipeline.by_data_time else worker.clock.now()


def why_not_ready(worker: Worker) -> str | None:
    if worker.is_ready:
        return None
    return (
        "cannot commit" if worker.pipeline.stuck else "catching up" if worker.session.subscribed else "not subscribed"
    )


def site_view(worker: Worker) -> dict[str, Any]:
    engine = worker.pipeline.engine
    return {
        "time": format_time(site_time(worker)),
        "instance": worker.pipeline.config.settings.instance,
        "problem": why_not_ready(worker),
        "open_queries": len(engine.ledger.open),
        "silences": len(engine.ledger.silences),
        "responders": sorted(engine.ledger.responders),
        "models": {
            name: {
                "entities": len(fleet.table),
                "step_seconds": fleet.spec.step_s,
                "stakes": dict(zip(fleet.spec.states, stakes_per_hour(fleet, engine.now).tolist(), strict=True)),
                "sensors": {each.name: {"kind": each.kind, "values": each.values} for each in fleet.spec.sensors},
                "queries": {query.name: query.about for query in fleet.spec.queries},
            }
            for name, fleet in engine.fleets.items()
        },
    }


def _time_to_show(engine: Engine, fleet: Fleet, rows: Ints, live: bool) -> float:
    """While a backlog may wait, an entity stays at its step: moving on could put those readings out of its window."""
    return engine.now if live else fleet.time_of(int(fleet.table.step[rows[0]]))


def entity_view(engine: Engine, unit: Unit, entity: str, live: bool = True) -> dict[str, Any]:
    fleet, spec = unit.fleet, unit.spec
    rows = fleet.rows([entity])
    now = _time_to_show(engine, fleet, rows, live)
    fleet.advance(rows, fleet.step_at(now))
    state = unit.states(rows, now)[0]
    reason, query, value, cost = unit.explanations(rows, now)[0]
    memory = fleet.memory(rows)
    trust = spec.evidence.trust(memory)
    opened = engine.ledger.open_by_entity.get((spec.name, entity), ())
    return {
        "model": spec.name,
        "entity": entity,
        **state_document(state, spec),
        "reason": describe(reason, query, value, cost),
        "cause": reason.code,
        "query": query,
        "value": value,
        "cost": cost,
        "open_queries": [request_document(request) for request in opened if request.expires > engine.now],
        "observations": int(fleet.table.marks["observations"][rows[0]]),
        "sensors": health_names(fleet, sensor_health(fleet, memory)[0].tolist()),
        "trust": None if trust is None else float(trust[0]),
    }


def window_view(engine: Engine, unit: Unit, entity: str, most_steps: int, live: bool) -> list[dict[str, Any]]:
    """The last steps of the window, with the filtered belief and what was seen and answered there."""
    fleet, spec = unit.fleet, unit.spec
    rows = fleet.rows([entity])
    fleet.advance(rows, fleet.step_at(_time_to_show(engine, fleet, rows, live)))
    window, steps = fleet.windows(rows, min(most_steps, spec.window_steps))[0], []
    for step, (belief, cells) in enumerate(
        zip(window.beliefs.tolist(), window.cells.tolist(), strict=True), window.first_step
    ):
        sensed = zip(spec.sensors, cells, strict=False)
        told = zip(spec.queries, cells[len(spec.sensors) :], strict=False)
        steps.append(
            {
                "time": format_time(step * spec.step_s),
                "belief": dict(zip(spec.states, belief, strict=True)),
                "readings": {sensor.name: reading_text(sensor.values, cell) for sensor, cell in sensed if cell == cell},
                "answers": {query.name: query.answers[int(cell)] for query, cell in told if cell == cell},
            }
        )
    return steps


def audit_view(folder: Path, model: str, entity: str, until: float) -> list[dict[str, Any]]:
    """The entity's last entries up to a time, oldest first."""
    with closing(open_read_only(folder)) as connection:
        entries = list(islice(read_audit(connection, model, entity, until), _AUDIT_ENTRIES))
    return [
        entry | {key: format_time(entry[key]) for key in ("time", "about") if key in entry} for entry in entries[::-1]
    ]


def silence_view(silence: Silence) -> dict[str, Any]:
    return msgspec.structs.asdict(silence) | {"until": format_time(silence.until)}
