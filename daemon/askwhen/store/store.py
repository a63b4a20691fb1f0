"""Keeps an engine, and the maps of those around it, in step with the database."""

from pathlib import Path
from typing import Any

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
from askwhen.specs.model import ModelSpec
from askwhen.store.audit import AuditWriter
from askwhen.store.codec import pack, unpack
from askwhen.store.database import Database, Statement, reading
from askwhen.store.errors import Damaged
from askwhen.store.journal import Journal, forget_model
from askwhen.store.outbox import Outbox
from askwhen.store.recovery import recover
from askwhen.wire.messages import Message

_PUT_ENTRY = "INSERT INTO entries VALUES (?, ?, ?) ON CONFLICT (map, key) DO UPDATE SET data = excluded.data"


def _set_meta(key: str, value: object) -> Statement:
    return "REPLACE INTO meta VALUES (?, ?)", [(key, pack(value, key))]


def _rebuilt(table: str) -> list[Statement]:
    """SQLite zeroes a row that it deletes, but not the copies that it left behind when it moved the row earlier."""
    steps = (
        f"CREATE TABLE spare AS SELECT * FROM {table}",
        f"DELETE FROM {table}",
        f"INSERT INTO {table} SELECT * FROM spare",
        "DROP TABLE spare",
    )
    return [(sql, [()]) for sql in steps]


class Store:
    def __init__(self, folder: Path, clock: str) -> None:
        self.database = Database(folder)
        self.secret: bytes = self.database.meta["secret"]
        if (stored_clock := self.database.meta.get("clock", clock)) != clock:
            self.database.close()
            fix = "give each clock a state_dir of its own"
            raise InputError(f"{folder}: this state was written with `clock: {stored_clock}`, not {clock}; {fix}")
        self._maps: dict[str, DurableMap[Any]] = {}
        self._journals: dict[str, Journal] = {}
        self._fingerprint_count = 0
        self._queued: list[Statement] = [_set_meta("clock", clock)]
        self._scrub_after: int | None = None  # the outbox's messages up to this one may name an erased entity

    def load(
        self, engine: Engine, maps: dict[str, DurableMap[Any]], limits: LimitSettings, effects: Effects
    ) -> list[str]:
        """Fill a new engine and empty maps. Returns what a changed config could not keep."""
        connection = self.database.connection
        self._maps = maps
        with reading(self.database.folder):
            self.outbox, self._audit = Outbox(connection), AuditWriter(connection)
            # A crash may have cut an erasure short.
            self._scrub_after = self.outbox.end if self.database.meta.get("erasing") else None
            self.database.scrub_due = True
            engine.now = self.database.meta.get("now", 0.0)
            all_maps = maps | engine.ledger.maps
            for name, key, data in connection.execute("SELECT map, key, data FROM entries"):
                if name not in all_maps:
                    raise Damaged("an entry belongs to no known map")
                all_maps[name][key] = unpack(data, f"{name} {key}", all_maps[name].value_type)
            for position, data in connection.execute("SELECT position, data FROM fingerprints ORDER BY position"):
                engine.fingerprints.restore(unpack(data, position).tolist())
                self._fingerprint_count = position
            fleets, journals = {}, {}
            for name, data in connection.execute("SELECT name, data FROM models").fetchall():
                source, layout, origin = unpack(data, name)
                spec = engine.site.models.get(name)
                spec = spec if spec and spec.source == source else self._stored_model(name, source)
                fleets[name], *journals[name] = recover(connection, spec, layout, origin)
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
        self._queued += [journal.heading() for journal in self._journals.values()]

    def prepare(self, effects: Effects, messages: list[Message], tidy: bool) -> list[Statement]:
        """One transaction for all that has changed. Unless it must `tidy`, housekeeping alone waits for company."""
        engine = self._engine
        statements, self._queued = self._queued, []
        erased = {model for model, _ in effects.erased}
        for name, journal in self._journals.items():
            statements += journal.statements(engine.now, flush=name in erased)
        for name, entries in self._all_maps.items():
            if entries.changed:
                keys = sorted(entries.changed)  # in the table's order, so that each page is visited once
                kept = [(name, key, pack(entries[key], f"{name} {key}")) for key in keys if key in entries]
                gone = [(name, key) for key in keys if key not in entries]
                statements += [(_PUT_ENTRY, kept), ("DELETE FROM entries WHERE map = ? AND key = ?", gone)]
                entries.changed.clear()
        if fresh := engine.fingerprints.unsaved:
            self._fingerprint_count = count = self._fingerprint_count + len(fresh)
            statements += [
                ("INSERT INTO fingerprints VALUES (?, ?)", [(count, pack(np.array(fresh, "<u8"), count))]),
                ("DELETE FROM fingerprints WHERE position < ?", [(count - REMEMBERED,)]),
            ]
            fresh.clear()
        statements += self._audit.statements(effects)
        if statements or messages or tidy:
            statements += self.outbox.statements(messages)
        if erased:
            self._scrub_after = self.outbox.end + len(messages)
            statements.append(_set_meta("erasing", True))
        if self._scrub_after is not None and self.outbox.has_deleted(self._scrub_after):
            self._scrub_after, self.database.scrub_due = None, True
            statements += [*_rebuilt("entries"), *_rebuilt("journal"), *_rebuilt("outbox"), _set_meta("erasing", False)]
        if statements or (tidy and self.database.scrub_due):
            statements.append(_set_meta("now", engine.now))
        return statements

    def _stored_model(self, name: str, source: str) -> ModelSpec:
        try:
            return model_from_source(source)
        except ValueError as error:
            raise InputError(
                f"{self.database.folder}: this askwhen cannot read the config that {name} was stored with ({error}). "
                "Nothing has been reset. Run the version that wrote it, or move the folder aside to start with no state"
            ) from None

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
        self._queued.append(self._audit.attach(engine, limits.audit_retention, limits.audit_megabytes << 20))
        return losses
