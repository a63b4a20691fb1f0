"""Reads one fleet back: its pages, then the journal on top. Evidence is filtered again; nothing is decided again."""

import json
import sqlite3
from itertools import groupby
from typing import Any

import numpy as np

from askwhen.arrays import Ints, distinct
from askwhen.engine.cells import Cells
from askwhen.engine.fleet import Fleet
from askwhen.engine.rows import Rows
from askwhen.specs.model import ModelSpec
from askwhen.store.codec import unpack
from askwhen.store.errors import Damaged
from askwhen.store.journal import PAGE_PADDING, PAGE_ROWS, layout_of

_ROWS_AT_ONCE = 16384  # keeps the filter's working set in the cache


def recover(
    connection: sqlite3.Connection, spec: ModelSpec, layout: str, origin: int
) -> tuple[Fleet, int, dict[int, int]]:
    """The fleet, the journal's position, and the position of each page's first unsaved change."""
    fleet = Fleet(spec)
    fleet.origin = origin
    fleet.lay_out(json.loads(layout)["reach"], json.loads(layout)["stride"])
    if layout_of(fleet) != layout:
        raise Damaged(f"the rows of {spec.name} do not have the layout that its stored config gives")
    saved_at = _load_pages(connection, fleet)
    sql = "SELECT position, data FROM journal WHERE model = ? ORDER BY position"
    stored = connection.execute(sql, (spec.name,))
    entries = [(position, unpack(data, position, compressed=True)) for position, data in stored]
    table = fleet.table
    table.reserve(max((int(rows.max(initial=-1)) + 1 for _, entry in entries for _, rows, _ in entry[0]), default=0))
    # Per row, the position up to which the journal is already applied, or is about an earlier tenant.
    applied = np.repeat([saved_at.get(page, -1) for page in range(len(table.names) // PAGE_ROWS + 1)], PAGE_ROWS)
    dirty_since = np.full(len(applied) // PAGE_ROWS, np.iinfo(np.int64).max)

    def pending(rows: Ints, position: int | Ints) -> np.ndarray:
        places = np.flatnonzero(applied[rows] < position)
        np.minimum.at(dirty_since, rows[places] // PAGE_ROWS, np.broadcast_to(position, rows.shape)[places])
        return places

    for position, (births, _, _, _, deaths) in entries:
        for step, rows, names in births:
            places = pending(rows, position)
            table.place(rows[places], [names[place] for place in places.tolist()], step)
            applied[rows[places]] = position - 1
        for rows in deaths:
            table.remove(rows := rows[pending(rows, position)])
            applied[rows] = position
    table.reindex()
    if entries:
        rows = np.concatenate([entry[2] for _, entry in entries])
        places = pending(
            rows, np.repeat([position for position, _ in entries], [len(entry[2]) for _, entry in entries])
        )
        marks = np.concatenate([entry[3] for _, entry in entries])
        table.marks.view(marks.dtype)[rows[places]] = marks[places]
    writes = [(until, position, cells) for position, entry in entries for until, cells in entry[1]]
    for until, grouped in groupby(writes, key=lambda write: write[0]):
        _, positions, parts = zip(*grouped, strict=True)
        cells = Cells(*map(np.concatenate, zip(*parts, strict=True)))
        places = pending(cells.rows, np.repeat(positions, [len(part[0]) for part in parts]))
        _write(fleet, cells.at(places), until)
    position = max([0, *saved_at.values(), *(position for position, _ in entries[-1:])])
    return fleet, position, {page: since for page, since in enumerate(dirty_since.tolist()) if since <= position}


def read_page(data: object, position: int) -> Any:
    return unpack(data[len(PAGE_PADDING) :] if isinstance(data, bytes) else data, position, compressed=True)


def _load_pages(connection: sqlite3.Connection, fleet: Fleet) -> dict[int, int]:
    table, saved_at = fleet.table, {}
    sql = "SELECT page, position, data FROM pages WHERE model = ? ORDER BY page DESC"
    for page, position, data in connection.execute(sql, (table.model,)):
        content = read_page(data, position)
        rows = slice(page * PAGE_ROWS, page * PAGE_ROWS + len(content["names"]))
        table.reserve(rows.stop)
        table.names[rows] = content["names"]
        for name in Rows.STORED:
            getattr(table, name).view(content[name].dtype)[rows] = content[name]
        saved_at[page] = position
    return saved_at


def _write(fleet: Fleet, cells: Cells, until: int) -> None:
    """Of several writes to one cell, the last stands."""
    order = np.argsort(cells.rows, kind="stable")
    rows = cells.rows[order]
    touched = distinct(rows)
    for start in range(0, len(touched), _ROWS_AT_ONCE):
        part = touched[start : start + _ROWS_AT_ONCE]
        places = order[np.searchsorted(rows, part[0]) : np.searchsorted(rows, part[-1], "right")]
        fleet.write(part, Cells._make(column[places] for column in cells), until)
