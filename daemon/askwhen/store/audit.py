"""The audit log: what was believed and decided, and what became of each query.

A row holds a whole batch, and one entity's part is found by searching the bytes for its key. An index per entity
would cost a page write for every observation.
"""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any

import numpy as np

from askwhen.engine.effects import Decisions, Effects
from askwhen.engine.engine import Engine
from askwhen.engine.fleet import Fleet
from askwhen.engine.lifecycle import Request
from askwhen.engine.reasons import Reason, describe
from askwhen.engine.rows import NONE, entity_key
from askwhen.evidence.base import PULSE
from askwhen.store.codec import pack, unpack
from askwhen.store.database import Statement

_BELIEF_MOVE = 0.03  # in the root of a probability, so that a rare state's rise is logged too
_ROW_OVERHEAD_BYTES = 40
_TRIM_ROWS = 2000
_TRIM_EVERY_BYTES = 1 << 16
_TRIM_EVERY_S = 60.0
_EVENTS = 0  # the layout of rows that hold queries' events


def _layout_of(fleet: Fleet) -> str:
    spec = fleet.spec
    return json.dumps(
        {
            "states": spec.states,
            "actions": spec.actions,
            "queries": [(query.name, query.cost) for query in spec.queries],
            "sensors": [(sensor.name, sensor.values) for sensor in spec.sensors],
        }
    )


def _record_type(states: int, sensors: int) -> np.dtype[np.void]:
    fields = [("key", "<u8"), ("value", "<f4"), ("action", "<i2"), ("query", "<i2"), ("reason", "u1")]
    return np.dtype([*fields, ("belief", "<f4", (states,)), ("readings", "<f4", (sensors,))])


def _key_bytes(model: str, entity: str) -> bytes:
    return entity_key(model, entity).to_bytes(8, "little")


def reading_text(values: list[str] | tuple[str, ...], reading: float) -> str | float:
    if values and reading % 1 == PULSE:
        return f"{values[1 - int(reading)]}, then {values[int(reading)]}"
    if values:
        return values[int(reading)]
    return int(reading) if reading.is_integer() else float(f"{reading:.7g}")


class AuditWriter:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._position: int = connection.execute("SELECT ifnull(max(position), 0) FROM audit").fetchone()[0]
        self._trimmed_at = (self._position, 0.0)
        self._known = {json.dumps(layout): id for id, layout in _read_layouts(connection).items()}

    def attach(self, engine: Engine, retention_s: float, most_bytes: int) -> Statement:
        """Log for this engine from now on. The statement stores what is needed to read its rows."""
        self._engine, self._retention_s, self._most_bytes = engine, retention_s, most_bytes
        known = self._known
        self._layouts = {
            name: known.setdefault(_layout_of(fleet), len(known) + 1) for name, fleet in engine.fleets.items()
        }
        self._types = {
            name: _record_type(len(spec.states), len(spec.sensors)) for name, spec in engine.site.models.items()
        }
        return "INSERT OR IGNORE INTO audit_layouts VALUES (?, ?)", [(id, pack(text, id)) for text, id in known.items()]

    def statements(self, effects: Effects) -> list[Statement]:
        now, rows = self._engine.now, []
        for decisions in effects.decisions:
            if data := self._decisions(decisions):
                rows.append(self._row(decisions.time, self._layouts[decisions.model], data))
        if events := self._events(effects):
            rows.append(self._row(now, _EVENTS, pack(events)))
        statements: list[Statement] = [("INSERT INTO audit VALUES (?, ?, ?, ?)", rows)] if rows else []
        if self._position > self._trimmed_at[0] + _TRIM_EVERY_BYTES or abs(now - self._trimmed_at[1]) > _TRIM_EVERY_S:
            self._trimmed_at = (self._position, now)
            statements += self._trim(now)
        if effects.erased:
            statements.append(self._erase({_key_bytes(*subject) for subject in effects.erased}))
        return statements

    def _row(self, time: float, layout: int, data: bytes) -> tuple[int, float, int, bytes]:
        self._position += len(data) + _ROW_OVERHEAD_BYTES
        return self._position, time, layout, data

    def _decisions(self, decisions: Decisions) -> bytes:
        """Those that differ from the entity's last logged one."""
        fleet = self._engine.fleets[decisions.model]
        table, roots = fleet.table, np.sqrt(decisions.beliefs)
        moves = roots - table.logged.take(decisions.rows, axis=0)
        at = (decisions.changed | (np.einsum("es,es->e", moves, moves) > _BELIEF_MOVE**2)).nonzero()[0]
        if not len(at):
            return b""
        rows = decisions.rows[at]
        table.logged[rows] = roots[at]
        records = np.empty(len(at), self._types[decisions.model])
        records["key"], records["belief"] = table.marks["key"][rows], decisions.beliefs[at]
        records["value"], records["action"] = decisions.values[at], decisions.actions[at]
        records["query"], records["reason"] = decisions.queries[at], decisions.reasons[at]
        records["readings"] = table.cells[rows, fleet.step_at(decisions.time) % fleet.slots, : len(fleet.spec.sensors)]
        return records.tobytes()

    @staticmethod
    def _events(effects: Effects) -> list[tuple[bytes, dict[str, Any]]]:
        told: list[tuple[Request, dict[str, Any]]] = [
            (each.request, {"event": each.status, "reason": each.reason, "answer": each.answer})
            for each in effects.closed
        ]
        told += [(each, {"event": "asked", "reason": each.reason, "about": each.about}) for each in effects.requests]
        return [
            (_key_bytes(request.model, request.entity), {"query": request.query} | event)
            for request, event in told
            if (request.model, request.entity) not in effects.erased
        ]

    def _trim(self, now: float) -> list[Statement]:
        sql = "SELECT position, time FROM audit ORDER BY position LIMIT ?"
        last = None
        for position, time in self._connection.execute(sql, (_TRIM_ROWS,)):
            if position > self._position - self._most_bytes and time > now - self._retention_s:
                break
            last = position
        else:
            self._trimmed_at = (self._position, 0.0 if last else now)
        return [("DELETE FROM audit WHERE position <= ?", [(last,)])] if last else []

    def _erase(self, keys: set[bytes]) -> Statement:
        layouts, kept = _read_layouts(self._connection), {}
        numbers = np.frombuffer(b"".join(keys), "<u8")
        sql = "SELECT position, layout, data FROM audit WHERE instr(data, ?)"
        for position, layout, data in (row for key in keys for row in self._connection.execute(sql, (key,))):
            if position in kept:
                continue
            if layout == _EVENTS:
                kept[position] = pack([event for event in unpack(data) if event[0] not in keys])
            else:
                records = _records(layouts[layout], data)
                kept[position] = records[~np.isin(records["key"], numbers)].tobytes()
        return "UPDATE audit SET data = ? WHERE position = ?", [item[::-1] for item in kept.items()]


def _read_layouts(connection: sqlite3.Connection) -> dict[int, dict[str, Any]]:
    return {id: json.loads(unpack(data, id)) for id, data in connection.execute("SELECT id, data FROM audit_layouts")}


def _records(layout: dict[str, Any], data: bytes) -> np.ndarray:
    return np.frombuffer(data, _record_type(len(layout["states"]), len(layout["sensors"])))


def read_audit(connection: sqlite3.Connection, model: str, entity: str, until: float) -> Iterator[dict[str, Any]]:
    """One entity's decisions and events up to a time, latest first."""
    key, layouts = _key_bytes(model, entity), _read_layouts(connection)
    sql = "SELECT time, layout, data FROM audit WHERE time <= ? AND instr(data, ?) ORDER BY position DESC"
    for time, layout_id, data in connection.execute(sql, (until, key)):
        if layout_id == _EVENTS:
            yield from ({"time": time} | event for its_key, event in reversed(unpack(data)) if its_key == key)
            continue
        layout = layouts[layout_id]
        records = _records(layout, data)
        for _, value, action, query, reason, belief, readings in records[
            records["key"] == entity_key(model, entity)
        ].tolist():
            name, cost = (None, 0.0) if query == NONE else layout["queries"][query]
            sensed = zip(layout["sensors"], readings.tolist(), strict=True)
            yield {
                "time": time,
                "event": "decided",
                "belief": dict(zip(layout["states"], belief.tolist(), strict=True)),
                "action": layout["actions"][action],
                "query": name,
                "value": value,
                "cost": cost,
                "cause": Reason(reason).code,
                "reason": describe(reason, name, value, cost),
                "readings": {name: reading_text(values, each) for (name, values), each in sensed if each == each},
            }
