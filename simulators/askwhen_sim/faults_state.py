"""Copies what an engine must not lose, and says where two such copies differ."""

from copy import copy
from typing import Any

import numpy as np

from askwhen.engine.engine import Engine
from askwhen.engine.fleet import Fleet
from askwhen.engine.reasons import Reason
from askwhen.engine.rows import NONE

_TOLERANCE = 1e-6  # for rounding: a long silence may be crossed in strides or step by step


class Snapshot:
    def __init__(self, engine: Engine) -> None:
        self.now = engine.now
        self.maps: dict[str, dict[str, Any]] = {name: dict(entries) for name, entries in engine.ledger.maps.items()}
        self.fleets = {name: _detached(fleet) for name, fleet in engine.fleets.items()}

    def differences(self, other: "Snapshot") -> list[str]:
        found = [name for name, entries in self.maps.items() if entries != other.maps[name]]
        for name, fleet in self.fleets.items():
            if fleet.table.index != other.fleets[name].table.index:
                found.append(f"the entities of {name}")
                continue
            ours, theirs = _contents(fleet, self.now), _contents(other.fleets[name], other.now)
            found += [
                f"{key} of {name}"
                for key in ours
                if not np.allclose(ours[key], theirs[key], rtol=0, atol=_TOLERANCE, equal_nan=True)
            ]
        return found


def _detached(fleet: Fleet) -> Fleet:
    fleet = copy(fleet)
    fleet.table, fleet.changes = copy(fleet.table), None
    vars(fleet.table).update({name: copy(value) for name, value in vars(fleet.table).items()})
    return fleet


def _contents(fleet: Fleet, now: float) -> dict[str, Any]:
    table, step = fleet.table, fleet.step_at(now)
    rows = np.flatnonzero(table.alive)
    fleet.advance(rows, step)
    marks = table.marks[rows]
    marks["query"][marks["reason"] == Reason.NOT_WORTH_IT] = NONE  # the closest query is worked out anew
    slots = np.arange(step - fleet.reach + 1, step + 1) % fleet.slots
    return {name: marks[name] for name in marks.dtype.names or ()} | {
        "step": step,
        "beliefs and memory": table.head[rows],
        "window": table.cells[rows][:, slots],
        "open queries": table.open_query[rows],
    }
