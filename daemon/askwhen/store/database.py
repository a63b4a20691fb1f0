"""The SQLite file: its schema, its lock, and transactions that are on disk when they return."""

import fcntl
import os
import secrets
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from askwhen.errors import InputError

FORMAT_VERSION = 1
FILE_NAME = "state.db"
_APPLICATION_ID = 0x41534B57
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE models (name TEXT PRIMARY KEY, source TEXT, layout TEXT, origin INTEGER);
CREATE TABLE pages (model TEXT, page INTEGER, position INTEGER, data BLOB, PRIMARY KEY (model, page));
CREATE TABLE journal (id INTEGER PRIMARY KEY, model TEXT, position INTEGER, data BLOB);
CREATE INDEX journal_by_model ON journal (model, position);
CREATE TABLE entries (map TEXT, key BLOB, value BLOB, PRIMARY KEY (map, key)) WITHOUT ROWID;
CREATE TABLE fingerprints (position INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE outbox (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE audit_layouts (id INTEGER PRIMARY KEY, layout TEXT);
CREATE TABLE audit (position INTEGER PRIMARY KEY, time REAL, layout INTEGER, data BLOB);
"""

Statement = tuple[str, list[tuple[Any, ...]]]  # SQL, run once for each set of parameters


class CommitFailed(Exception):
    """Nothing of the transaction is on disk. It may be tried again."""


class Damaged(Exception):
    """Stored bytes are not what was written."""


def damage_report(folder: Path, problem: object) -> InputError:
    return InputError(
        f"{folder / FILE_NAME}: the state is damaged ({problem}). Nothing has been changed. Restore a copy made by "
        f"`askwhen backup`, or move {folder} aside to start with no state"
    )


def create_private(path: Path, content: bytes = b"") -> None:
    """Raises FileExistsError rather than overwrite."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)


def open_read_only(folder: Path) -> sqlite3.Connection:
    """For use beside a running daemon."""
    path = folder / FILE_NAME
    if not path.exists():
        raise InputError(f"{path}: there is no state yet; `askwhen run` makes it")
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
    _check_format(connection, folder)
    return connection


def _check_format(connection: sqlite3.Connection, folder: Path) -> None:
    try:
        application, version = (
            connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        )
    except sqlite3.DatabaseError as error:
        raise damage_report(folder, error) from None
    if application != _APPLICATION_ID:
        raise damage_report(folder, "it is empty or not askwhen's")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder / FILE_NAME}: a newer askwhen wrote this state (format {version}; this one reads up to "
            f"{FORMAT_VERSION}). Nothing has been changed. Upgrade askwhen, or restore an older backup"
        )


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self._lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            fix = "stop it, or give this one its own state_dir and instance"
            raise InputError(f"{folder}: another askwhen process is using this state; {fix}") from None
        try:
            self.connection = self._connect(folder / FILE_NAME)
        except BaseException:
            os.close(self._lock)
            raise

    def commit(self, statements: Iterable[Statement]) -> None:
        try:
            self.connection.execute("BEGIN IMMEDIATE")
            for sql, parameters in statements:
                self.connection.executemany(sql, parameters)
            self.connection.execute("COMMIT")
        except sqlite3.Error as error:
            self.connection.rollback()
            raise CommitFailed(str(error)) from error

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds what has just been deleted."""
        try:
            self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.Error as error:
            raise CommitFailed(str(error)) from error

    def meta(self, key: str) -> Any:
        found = self.connection.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return found and found[0]

    def size_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.folder.glob(f"{FILE_NAME}*"))

    def close(self) -> None:
        self.connection.close()
        os.close(self._lock)

    def _connect(self, path: Path) -> sqlite3.Connection:
        try:
            if not path.exists():
                self._create(path)
            path.chmod(0o600)
            connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            _check_format(connection, self.folder)
            if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise damage_report(self.folder, " ".join(verdict.split()))
            for pragma in (
                "journal_mode = WAL",
                "synchronous = FULL",
                "secure_delete = ON",
                "journal_size_limit = 33554432",
            ):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.OperationalError as error:
            raise InputError(f"{path}: {error}; check the disk's free space and the folder's permissions") from None
        except sqlite3.DatabaseError as error:
            raise damage_report(self.folder, error) from None
        return connection

    def _create(self, path: Path) -> None:
        """Built aside and renamed, so that an empty file always means damage and never a first start."""
        if path.with_name(f"{FILE_NAME}-wal").exists():
            raise damage_report(self.folder, "the file is gone, but its write-ahead log is there")
        draft = path.with_suffix(".new")
        draft.unlink(missing_ok=True)
        create_private(draft)
        with closing(sqlite3.connect(draft)) as connection, connection:
            connection.executescript(f"BEGIN; {_SCHEMA}")
            connection.execute("INSERT INTO meta VALUES ('secret', ?)", (secrets.token_bytes(32),))
        draft.rename(path)
