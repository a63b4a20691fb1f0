"""What keeps a query from an entity, whoever is free to answer it."""

import numpy as np

from askwhen.arrays import Codes, Ints
from askwhen.engine.fleet import Fleet
from askwhen.engine.ledger import Ledger
from askwhen.engine.reasons import Reason
from askwhen.engine.rows import NONE


def own_holds(fleet: Fleet, rows: Ints, query: int, now: float) -> Codes:
    """Each entity's cooldown, cap or recent answer as a reason, or 0."""
    if any(rate.count == 0 for rate in fleet.spec.queries[query].rates):
        return np.full(len(rows), Reason.ENTITY_LIMIT, np.uint8)
    marks = fleet.table.marks
    holds: Codes = marks["not_ready_because"][rows, query]
    holds *= marks["ready"][rows, query] > fleet.position_at(now) + 1e-5
    return holds


def all_holds(fleet: Fleet, ledger: Ledger, rows: Ints, query: int, now: float) -> Codes:
    """The same, with quiet hours, outages and silences laid over them, in that order."""
    spec, holds = fleet.spec.queries[query], own_holds(fleet, rows, query, now)
    quiet_hours = (spec.quiet, *(responder.spec.quiet for responder in ledger.responders_for(spec.responder)))
    if any(week and week.at(now) for week in quiet_hours):
        holds[holds != Reason.NOT_FRESH] = Reason.QUIET_HOURS
    holds[fleet.table.marks["dark"][rows]] = Reason.OUTAGE
    for silence in ledger.silences.values():
        if silence.model in (None, fleet.spec.name) and silence.query in (None, spec.name):
            matched = slice(None) if silence.entity is None else rows == fleet.table.index.get(silence.entity, NONE)
            holds[matched] = Reason.SILENCED
    return holds
