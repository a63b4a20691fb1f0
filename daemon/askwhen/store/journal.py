"""Writes one fleet to disk: each commit's changes go in a journal, and pages of rows are saved in turn to trim it.

A position counts roughly the work of replaying the journal up to there. A page holds everything up to its position.
"""

import json
import math

import numpy as np

from askwhen.arrays import distinct
from askwhen.engine.fleet import Fleet
from askwhen.engine.rows import Rows
from askwhen.store.codec import pack
from askwhen.store.database import Statement

PAGE_ROWS = 1024
# Pushes a saved page into SQLite's overflow pages, which it never copies about, so that erasure leaves no trace.
PAGE_PADDING = bytes(4096)
_ENTRY_WORK = 100
_LEAST_LIMIT = 1_000_000
_STEPS_A_LIMIT = 16  # a page is also saved this often, since replay has to filter every step since
_CLEAN = np.iinfo(np.int64).max


def layout_of(fleet: Fleet) -> str:
    """All that is needed to read the fleet's stored rows."""
    return json.dumps(
        {
            "reach": fleet.reach,
            "stride": fleet.stride,
            "memory": fleet.spec.evidence.memory_names,
            "columns": fleet.stepper.column_count,
            "marks": fleet.table.marks.dtype.descr,
        }
    )


class Journal:
    def __init__(self, fleet: Fleet, position: int = 0, dirty_since: dict[int, int] | None = None) -> None:
        self._fleet, self._name = fleet, fleet.spec.name
        self._position = position
        self._step: int | None = None
        self._dirty_since = np.full(0, _CLEAN)  # by page: the position of its first unsaved change
        self._cover_rows()
        for page, since in (dirty_since or {}).items():
            self._dirty_since[page] = since

    def statements(self, now: float, flush: bool = False) -> list[Statement]:
        """For the changes since the last call. With `flush`, the journal ends up empty."""
        fleet = self._fleet
        if not fleet.changes and not flush:
            return []
        changes, step = fleet.take_changes(), fleet.step_at(now)
        self._cover_rows()
        limit = max(_LEAST_LIMIT, 3 * len(fleet.table))
        marked = distinct(np.concatenate(changes.marked)) if changes.marked else np.zeros(0, np.int64)
        written = [write.cells.rows for write in changes.writes]
        work = _ENTRY_WORK + 2 * len(marked) + sum(map(len, written))
        self._position += work + (limit // _STEPS_A_LIMIT if step != self._step else 0)
        self._step = step
        pages = (
            np.concatenate([marked, *written, *(births.rows for births in changes.births), *changes.deaths])
            // PAGE_ROWS
        )
        self._dirty_since[pages] = np.minimum(self._dirty_since[pages], self._position)
        entry = (changes.births, changes.writes, marked, fleet.table.marks.take(marked), changes.deaths)
        statements: list[Statement] = [
            (
                "INSERT INTO journal (model, position, data) VALUES (?, ?, ?)",
                [(self._name, self._position, pack(entry, self._position, compress=True))],
            )
        ]
        due = {int(page) for rows in changes.rewritten for page in np.unique(rows // PAGE_ROWS)}
        age = self._position - int(self._dirty_since.min(initial=self._position))
        if flush:
            due.update(np.flatnonzero(self._dirty_since != _CLEAN).tolist())
        elif age > limit:
            # Enough pages to get round them all before the journal has grown by as much again.
            count = math.ceil(len(self._dirty_since) * work / limit) * min(4, age // limit)
            oldest = np.argsort(self._dirty_since, kind="stable")[:count]
            due.update(oldest[self._dirty_since[oldest] != _CLEAN].tolist())
        return statements + self._save(sorted(due)) if due or flush else statements

    def bookmark(self) -> tuple[int, dict[int, int]]:
        """The arguments with which another Journal goes on from here."""
        return self._position, dict(enumerate(self._dirty_since.tolist()))

    def rewrite(self) -> list[Statement]:
        """Replace all that is stored of the model with the fleet as it stands."""
        self._fleet.take_changes()
        return [*forget_model(self._name), self.heading(), *self._save(list(range(len(self._dirty_since))))]

    def heading(self) -> Statement:
        fleet = self._fleet
        heading = (fleet.spec.source, layout_of(fleet), fleet.origin)
        return ("REPLACE INTO models VALUES (?, ?)", [(self._name, pack(heading, self._name))])

    def _save(self, pages: list[int]) -> list[Statement]:
        table, saved = self._fleet.table, []
        for page in pages:
            rows = slice(page * PAGE_ROWS, min((page + 1) * PAGE_ROWS, len(table.names)))
            content = {"names": table.names[rows]} | {name: getattr(table, name)[rows] for name in Rows.STORED}
            saved.append(
                (self._name, page, self._position, PAGE_PADDING + pack(content, self._position, compress=True))
            )
        self._dirty_since[pages] = _CLEAN
        needed_from = int(self._dirty_since.min(initial=_CLEAN))
        return [
            ("REPLACE INTO pages VALUES (?, ?, ?, ?)", saved),
            ("DELETE FROM journal WHERE model = ? AND position < ?", [(self._name, needed_from)]),
        ]

    def _cover_rows(self) -> None:
        if (missing := math.ceil(len(self._fleet.table.names) / PAGE_ROWS) - len(self._dirty_since)) > 0:
            self._dirty_since = np.append(self._dirty_since, np.full(missing, _CLEAN))


def forget_model(name: str) -> list[Statement]:
    return [
        ("DELETE FROM models WHERE name = ?", [(name,)]),
        ("DELETE FROM pages WHERE model = ?", [(name,)]),
        ("DELETE FROM journal WHERE model = ?", [(name,)]),
    ]
