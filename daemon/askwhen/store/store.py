"""Keeps an engine, and the maps of those around it, in step with the database."""

import sqlite3
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from askwhen.config.compile import model_from_source
from askwhen.config.service import LimitSettings
from askwhen.engine.durable import DurableMap
from askwhen.engine.effects import Effects
from askwhen.engine.engine import Engine
from askwhen.engine.fingerprints import REMEMBERED
from askwhen.engine.fleet import Fleet
from askwhen.engine.migrate import adopt
from askwhen.errors import InputError
from askwhen.store.audit import AuditWriter
from askwhen.store.codec import pack, unpack
from askwhen.store.database import Damaged, Database, Statement, damage_report
from askwhen.store.journal import Journal, forget_model
from askwhen.store.outbox import Outbox
from askwhen.store.recovery import recover
from askwhen.wire.messages import Message

_UNREADABLE = (Damaged, sqlite3.DatabaseError, msgspec.DecodeError)


class Store:
    def __init__(self, folder: Path, clock: str) -> None:
        self.database = Database(folder)
        self.secret: bytes = self.database.meta("secret")
        if (stored_clock := self.database.meta("clock")) not in (None, clock):
            self.database.close()
            fix = "give each clock a state_dir of its own"
            raise InputError(f"{folder}: this state was written with `clock: {stored_clock}`, not {clock}; {fix}")
        self._maps: dict[str, DurableMap[Any]] = {}
        self._journals: dict[str, Journal] = {}
        self._fingerprint_count = 0
        self._queued: list[Statement] = [("REPLACE INTO meta VALUES ('clock', ?)", [(clock,)])]

    def load(
        self, engine: Engine, maps: dict[str, DurableMap[Any]], limits: LimitSettings, effects: Effects
    ) -> list[str]:
        """Fill a new engine and empty maps. Returns what a changed config could not keep."""
        connection = self.database.connection
        self._maps = maps
        try:
            self.outbox = Outbox(connection)
            engine.now = self.database.meta("now") or 0.0
            for name, entries in (maps | engine.ledger.maps).items():
                stored = connection.execute("SELECT key, value FROM entries WHERE map = ?", (name,))
                entries.update((key.decode(), unpack(value, entries.value_type)) for key, value in stored)
            for position, data in connection.execute("SELECT position, data FROM fingerprints ORDER BY position"):
                engine.fingerprints.restore(unpack(data).tolist())
                self._fingerprint_count = position
            fleets, journals = {}, {}
            for name, source, layout, origin in connection.execute("SELECT * FROM models").fetchall():
                spec = engine.site.models.get(name)
                spec = spec if spec and spec.source == source else model_from_source(source)
                fleets[name], *journals[name] = recover(connection, spec, layout, origin)
        except _UNREADABLE as error:
            raise damage_report(self.database.folder, error) from None
        return self._attach(engine, fleets, journals, limits, effects)

    def switch(self, engine: Engine, limits: LimitSettings, effects: Effects) -> list[str]:
        """Hand everything over to the engine of a reloaded config."""
        old = self._engine
        engine.now = old.now
        engine.fingerprints.take_over(old.fingerprints)
        for name, entries in engine.ledger.maps.items():
            entries.update(old.ledger.maps[name])
            entries.changed = old.ledger.maps[name].changed
        journals = {name: journal.bookmark() for name, journal in self._journals.items()}
        return self._attach(engine, old.fleets, journals, limits, effects)

    def note_clock_shift(self) -> None:
        origins = [(fleet.origin, name) for name, fleet in self._engine.fleets.items()]
        self._queued.append(("UPDATE models SET origin = ? WHERE name = ?", origins))

    def prepare(self, effects: Effects, messages: list[Message], tidy: bool) -> list[Statement]:
        """One transaction for all that has changed. Unless it must `tidy`, housekeeping alone waits for company."""
        engine = self._engine
        statements, self._queued = self._queued, []
        erased = {model for model, _ in effects.erased}
        for name, journal in self._journals.items():
            statements += journal.statements(engine.now, flush=name in erased)
        for name, entries in self._all_maps.items():
            if entries.changed:
                kept = [(name, key.encode(), pack(entries[key])) for key in entries.changed if key in entries]
                gone = [(name, key.encode()) for key in entries.changed if key not in entries]
                statements += [
                    ("REPLACE INTO entries VALUES (?, ?, ?)", kept),
                    ("DELETE FROM entries WHERE map = ? AND key = ?", gone),
                ]
                entries.changed.clear()
        if fresh := engine.fingerprints.unsaved:
            self._fingerprint_count += len(fresh)
            statements += [
                ("INSERT INTO fingerprints VALUES (?, ?)", [(self._fingerprint_count, pack(np.array(fresh, "<u8")))]),
                ("DELETE FROM fingerprints WHERE position < ?", [(self._fingerprint_count - REMEMBERED,)]),
            ]
            fresh.clear()
        statements += self._audit.statements(effects)
        if statements or messages or tidy:
            statements += self.outbox.statements(messages)
        if statements:
            statements.append(("REPLACE INTO meta VALUES ('now', ?)", [(engine.now,)]))
        return statements

    def _attach(
        self,
        engine: Engine,
        fleets: dict[str, Fleet],
        journals: dict[str, Any],
        limits: LimitSettings,
        effects: Effects,
    ) -> list[str]:
        losses = adopt(engine, fleets, effects)
        self._engine, self._journals = engine, {}
        self._all_maps = self._maps | engine.ledger.maps
        for name in fleets.keys() - engine.fleets.keys():
            self._queued += forget_model(name)
        for name, fleet in engine.fleets.items():
            if name in fleets and fleets[name].table is fleet.table:
                self._journals[name] = Journal(fleet, *journals[name])
            else:
                self._journals[name] = Journal(fleet)
                self._queued += self._journals[name].rewrite()
        self._audit = AuditWriter(
            self.database.connection, engine, limits.audit_retention, limits.audit_megabytes << 20
        )
        self._queued.append(self._audit.opening)
        return losses
