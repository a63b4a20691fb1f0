"""The file of a recording, which only ever grows by whole rows."""

import csv
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from askwhen.errors import InputError

_LONGEST_ROW_BYTES = 1 << 20


class Recording:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def append(self, rows: pl.DataFrame) -> None:
        self._file.write(rows.write_csv(include_header=False).encode())
        self._file.flush()
        os.fsync(self._file.fileno())


@contextmanager
def open_recording(path: Path, no_rows: pl.DataFrame) -> Iterator[Recording]:
    """Starts the file, or goes on with one that has the columns of `no_rows`. Only its owner can read a new one."""
    if path.suffix.lower() in (".gz", ".json", ".jsonl"):
        raise InputError(f"{path}: a recording is plain CSV, so that rows can be added to it; name a .csv file")
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another recorder is writing to {path}; stop it, or name another file") from None
        header = no_rows.write_csv()
        if not (found := file.readline(_LONGEST_ROW_BYTES)):
            file.write(header.encode())
        elif found.decode("utf-8-sig", "replace").strip() != header.strip():
            raise InputError(f"{path} does not start with this model's header, {header.strip()}; name a new file")
        else:
            _end_last_row(file, no_rows.width)
        file.flush()
        yield Recording(file)


def _end_last_row(file: BinaryIO, width: int) -> None:
    """An editor may drop the last line end. A full disk may cut a row short, and half a number would mislead."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - _LONGEST_ROW_BYTES))
    unended = file.read().rpartition(b"\n")[2]
    if len(next(csv.reader([unended.decode(errors="replace")]))) == width:
        file.write(b"\n")
    else:
        file.truncate(size - len(unended))
