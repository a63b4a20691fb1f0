"""The state folder: its lock, its SQLite file, and transactions that are on disk when they return."""

import fcntl
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from askwhen.errors import InputError
from askwhen.store.codec import pack, unpack
from askwhen.store.errors import CommitFailed, Damaged, damage_report
from askwhen.store.schema import check_format, check_structure, create_tables

__all__ = ["CommitFailed", "Database", "Statement", "back_up", "create_private", "open_read_only", "reading"]

FILE_NAME = "state.db"
_TALLY_NAME = "commits"
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "secure_delete = ON",
    "journal_size_limit = 33554432",
    "busy_timeout = 0",  # a reader must never hold up the daemon
)
_NOT_DAMAGE = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_BUSY,
)

Statement = tuple[str, list[tuple[Any, ...]]]  # SQL, run once for each set of parameters


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Turns a failure to read the state into instructions."""
    try:
        yield
    except (Damaged, sqlite3.DatabaseError, msgspec.DecodeError, UnicodeDecodeError) as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_DAMAGE:
            fix = "check the disk's free space, the folder's permissions, and that no other program has it open"
            raise InputError(f"{folder / FILE_NAME}: {error}; {fix}") from None
        raise damage_report(folder, error) from None


def create_private(path: Path, content: bytes = b"") -> None:
    """Raises FileExistsError rather than overwrite."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)


def open_read_only(folder: Path) -> sqlite3.Connection:
    """For use beside a running daemon."""
    path = folder / FILE_NAME
    if not path.exists():
        raise InputError(f"{path}: there is no state yet; `askwhen run` makes it")
    with reading(folder), ExitStack() as on_failure:
        connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
        on_failure.callback(connection.close)
        check_format(connection, path)
        on_failure.pop_all()
    return connection


def back_up(folder: Path, destination: Path) -> None:
    """Copy the state as of one commit into a new folder. A copy that fails leaves nothing behind."""
    draft = destination / f"{FILE_NAME}.new"
    with closing(open_read_only(folder)) as connection, ExitStack() as on_failure:
        try:
            destination.mkdir(0o700)
        except FileExistsError:
            raise InputError(f"{destination}: it exists, and a backup overwrites nothing; name a new folder") from None
        on_failure.callback(destination.rmdir)
        # Until the copy is whole this empty file stands in for it, so that a daemon would refuse the folder.
        for path in (destination / FILE_NAME, draft):
            create_private(path)
            on_failure.callback(path.unlink)
        with reading(folder):
            check_structure(connection)
        try:
            connection.execute("VACUUM INTO ?", (str(draft.absolute()),))
        except sqlite3.Error as error:
            raise InputError(f"{destination}: cannot write the copy ({error}); check the disk's free space") from None
        _put_in_place(draft)
        on_failure.pop_all()


def _put_in_place(draft: Path) -> None:
    _sync(draft)
    draft.rename(draft.with_name(FILE_NAME))
    _sync(draft.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scrub_due = False
        for each in (*reversed(folder.parents), folder):
            if not each.is_dir():
                each.mkdir(0o700, exist_ok=True)
        with reading(folder), ExitStack() as held:
            held.callback(os.close, lock := os.open(folder, os.O_RDONLY))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                fix = "stop it, or give this one its own state_dir and instance"
                raise InputError(f"{folder}: another askwhen process is using this state; {fix}") from None
            if not (path := folder / FILE_NAME).exists():
                self._create()
            path.chmod(0o600)
            self.connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            held.callback(self.connection.close)
            check_format(self.connection, path)
            check_structure(self.connection)
            self.meta = {key: unpack(data, key) for key, data in self.connection.execute("SELECT * FROM meta")}
            if "secret" not in self.meta:
                raise Damaged("its secret is missing")
            self._commit_count: int = self.meta.get("commits", 0)
            self._tally = os.open(folder / _TALLY_NAME, os.O_RDWR | os.O_CREAT, 0o600)
            held.callback(os.close, self._tally)
            self._check_tally()
            for pragma in _PRAGMAS:
                self.connection.execute(f"PRAGMA {pragma}")
            self._held = held.pop_all()

    def commit(self, statements: Iterable[Statement]) -> None:
        tally = pack(self._commit_count + 1, "commits")
        try:
            self.connection.execute("BEGIN IMMEDIATE")
            for sql, parameters in statements:
                self.connection.executemany(sql, parameters)
            self.connection.execute("REPLACE INTO meta VALUES ('commits', ?)", (tally,))
            self.connection.execute("COMMIT")
        except sqlite3.Error as error:
            with suppress(sqlite3.Error):
                self.connection.rollback()
                # The log may be what has filled the disk. Once it has been copied home, it is written from its start.
                self.connection.execute("PRAGMA wal_checkpoint(RESTART)")
            raise CommitFailed(str(error)) from error
        self._commit_count += 1
        with suppress(OSError):
            os.pwrite(self._tally, tally, 0)
        if self.scrub_due:
            self.scrub()

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds what was deleted. If it is in use, try after each commit."""
        self.scrub_due = True
        with suppress(sqlite3.Error):
            self.scrub_due = bool(self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])

    def size_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.folder.glob(f"{FILE_NAME}*"))

    def close(self) -> None:
        self._held.close()

    def _check_tally(self) -> None:
        """SQLite says nothing of a log that is damaged or gone. The tally is never synced, so it can only lag."""
        with suppress(Damaged):
            if (lost := unpack(os.pread(self._tally, 64, 0), "commits", int) - self._commit_count) > 0:
                fix = f"to go on without them, delete {self.folder / _TALLY_NAME}"
                raise damage_report(self.folder, f"its last {lost} commits are missing; {fix}")
            return
        os.ftruncate(self._tally, 0)

    def _create(self) -> None:
        """Built aside and renamed, so that an empty file always means damage and never a first start."""
        if any((self.folder / name).exists() for name in (f"{FILE_NAME}-wal", _TALLY_NAME)):
            raise Damaged(f"{FILE_NAME} is gone")
        draft = self.folder / f"{FILE_NAME}.new"
        draft.unlink(missing_ok=True)
        create_private(draft)
        create_tables(draft)
        _put_in_place(draft)
