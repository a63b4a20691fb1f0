"""The engine's state as JSON documents."""

from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from askwhen.engine.engine import Engine
from askwhen.engine.events import Silence
from askwhen.engine.reasons import describe
from askwhen.engine.unit import Unit
from askwhen.evidence.base import Health
from askwhen.store.audit import read_audit, reading_text
from askwhen.store.database import open_read_only
from askwhen.wire.encode import request_document, state_document
from askwhen.wire.times import format_time

_AUDIT_ENTRIES = 40


def entity_view(engine: Engine, unit: Unit, entity: str) -> dict[str, Any]:
    fleet, spec = unit.fleet, unit.spec
    rows = fleet.rows([entity])
    state = unit.states(rows, engine.now)[0]
    reason, query, value, cost = unit.explanations(rows, engine.now)[0]
    health, trust = spec.evidence.health(fleet.memory(rows)), spec.evidence.trust(fleet.memory(rows))
    codes = [Health.OK] * len(spec.sensors) if health is None else health[0].tolist()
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
        "sensors": {sensor.name: Health(code).name.lower() for sensor, code in zip(spec.sensors, codes, strict=True)},
        "trust": None if trust is None else float(trust[0]),
    }


def window_view(engine: Engine, unit: Unit, entity: str) -> list[dict[str, Any]]:
    """Each step of the window, with the filtered belief and what was seen and answered there."""
    fleet, spec = unit.fleet, unit.spec
    rows = fleet.rows([entity])
    fleet.advance(rows, fleet.step_at(engine.now))
    window, steps = fleet.window(int(rows[0])), []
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
