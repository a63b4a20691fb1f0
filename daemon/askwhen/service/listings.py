"""Lists over the whole site, as JSON documents. Each lets the intake run while it is drawn up."""

import asyncio
import heapq
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

import numpy as np

from askwhen.arrays import Floats
from askwhen.engine.engine import Engine
from askwhen.engine.fleet import Fleet
from askwhen.engine.lifecycle import Request
from askwhen.engine.reasons import HOLDS, Reason
from askwhen.engine.rows import NONE
from askwhen.evidence.base import Health
from askwhen.service.survey import ITEMS_AT_ONCE, in_parts, survey
from askwhen.wire.encode import request_document

_MUST_ASK = Reason.MUST_ASK.code


def stakes_per_hour(fleet: Fleet, now: float) -> Floats:
    """What each state costs if the entity is left at its resting action."""
    step = fleet.step_at(now)
    stakes: Floats = fleet.action_costs(step)[fleet.resting_action(step)] * 3600 / fleet.spec.step_s
    return stakes


def health_names(fleet: Fleet, codes: Iterable[int]) -> dict[str, str]:
    return {sensor.name: Health(code).name.lower() for sensor, code in zip(fleet.spec.sensors, codes, strict=True)}


def _rank(request: Request) -> tuple[bool, float]:
    return request.cause == _MUST_ASK, request.value - request.cost


async def list_queries(engine: Engine, model: str | None, responder: str | None, limit: int) -> dict[str, Any]:
    """Must-ask queries first, then by value less cost."""
    requests, now, total = list(engine.ledger.open.values()), engine.now, 0
    best: list[Request] = []
    for start in range(0, len(requests), ITEMS_AT_ONCE):
        part = [
            each
            for each in requests[start : start + ITEMS_AT_ONCE]
            if each.expires > now and model in (None, each.model) and responder in (None, each.responder)
        ]
        total, best = total + len(part), heapq.nlargest(limit, best + part, key=_rank)
        await asyncio.sleep(0)
    return {"total": total, "queries": [request_document(each) for each in best if each.id in engine.ledger.open]}


async def list_entities(engine: Engine, model: str | None, search: str, limit: int) -> dict[str, Any]:
    """By risk. A name that is exactly the search comes first, so that it cannot be crowded out."""
    best: list[tuple[tuple[bool, float], Fleet, str]] = []
    total, needle = 0, search.casefold()
    for fleet in [each for name, each in engine.fleets.items() if model in (None, name)]:
        stakes, names = stakes_per_hour(fleet, engine.now), fleet.table.names
        async for rows in in_parts(fleet):
            if needle:
                rows = rows[np.array([needle in names[row].casefold() for row in rows.tolist()])]
            risks = fleet.beliefs(rows) @ stakes
            ranks = np.where(rows == fleet.table.index.get(search, NONE), np.inf, risks)
            places = np.sort(np.argpartition(-ranks, limit)[:limit]) if len(rows) > limit else np.arange(len(rows))
            ranked = zip(rows[places].tolist(), risks[places].tolist(), strict=True)
            best += [((names[row] == search, risk), fleet, names[row]) for row, risk in ranked]
            total, best = total + len(rows), heapq.nlargest(limit, best, key=itemgetter(0))
    lines = [_entity_line(engine, fleet, name) for _, fleet, name in best if name in fleet.table.index]
    return {"total": total, "entities": lines}


def _entity_line(engine: Engine, fleet: Fleet, entity: str) -> dict[str, Any]:
    spec, rows = fleet.spec, fleet.rows([entity])
    belief, reason = fleet.beliefs(rows)[0], Reason(fleet.table.marks["reason"][rows[0]])
    return {
        "model": spec.name,
        "entity": entity,
        "risk": float(belief @ stakes_per_hour(fleet, engine.now)),
        "belief": dict(zip(spec.states, belief.tolist(), strict=True)),
        "action": spec.actions[fleet.actions(rows)[0]],
        "held": reason.code if reason in HOLDS and reason != Reason.NOT_FRESH else None,
        "asking": (spec.name, entity) in engine.ledger.open_by_entity,
    }


async def list_health(engine: Engine, outages: list[str], limit: int) -> dict[str, Any]:
    models = {}
    for model, fleet in engine.fleets.items():
        found = await survey(fleet, engine.now, limit)
        models[model] = {
            "sensors": {
                sensor.name: {state.name.lower(): counts[state] for state in Health}
                for sensor, counts in zip(fleet.spec.sensors, found.health.tolist(), strict=True)
            },
            "failing_total": found.failing_count,
            "failing": [{"entity": name, "sensors": health_names(fleet, codes)} for name, codes in found.failing],
            "distrusted": found.distrusted_count,
        }
    return {"offline_total": len(outages), "offline": outages[:limit], "models": models}
