"""The SQLite file's tables, and the checks that it passes before it is used."""

import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

from askwhen.errors import InputError
from askwhen.store.codec import pack
from askwhen.store.errors import Damaged

FORMAT_VERSION = 1
_APPLICATION_ID = 0x41534B57
_TABLES = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, data BLOB) WITHOUT ROWID",
    "CREATE TABLE models (name TEXT PRIMARY KEY, data BLOB)",
    "CREATE TABLE pages (model TEXT, page INTEGER, position INTEGER, data BLOB, PRIMARY KEY (model, page))",
    "CREATE TABLE journal (id INTEGER PRIMARY KEY, model TEXT, position INTEGER, data BLOB)",
    "CREATE INDEX journal_by_model ON journal (model, position)",
    "CREATE TABLE entries (map TEXT, key TEXT, data BLOB, PRIMARY KEY (map, key)) WITHOUT ROWID",
    "CREATE TABLE fingerprints (position INTEGER PRIMARY KEY, data BLOB)",
    "CREATE TABLE outbox (id INTEGER PRIMARY KEY, data BLOB)",
    "CREATE TABLE audit_layouts (id INTEGER PRIMARY KEY, data BLOB)",
    "CREATE TABLE audit (position INTEGER PRIMARY KEY, time REAL, layout INTEGER, data BLOB)",
)


def create_tables(path: Path) -> None:
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA page_size = 4096")
        header = ("BEGIN", f"PRAGMA application_id = {_APPLICATION_ID}", f"PRAGMA user_version = {FORMAT_VERSION}")
        for sql in (*header, *_TABLES):
            connection.execute(sql)
        connection.execute("INSERT INTO meta VALUES ('secret', ?)", (pack(secrets.token_bytes(32), "secret"),))


def check_format(connection: sqlite3.Connection, path: Path) -> None:
    application, version = (
        connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
    )
    if application != _APPLICATION_ID or version < 1:
        raise Damaged(f"{path.name} is empty or not askwhen's")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: a newer askwhen wrote this state (format {version}; this one reads up to "
            f"{FORMAT_VERSION}). Nothing has been reset. Upgrade askwhen, or restore an older backup"
        )


def check_structure(connection: sqlite3.Connection) -> None:
    """Reads the whole file. The indexes vouch for the key columns, and checksums for the rest."""
    if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise Damaged(" ".join(verdict.split()))
    if not {sql for (sql,) in connection.execute("SELECT sql FROM sqlite_master")}.issuperset(_TABLES):
        raise Damaged("its tables have been altered")
