"""The spreadsheet that assigns devices to entities."""

import csv
import io
from pathlib import Path
from typing import NamedTuple

from askwhen.errors import InputError

MAX_SHEET_BYTES = 32 << 20


class Assignment(NamedTuple):
    line: int
    device: str
    entity: str
    sensor: str  # empty: all of the source's sensors


def read_assignments(path: Path) -> list[Assignment]:
    """The rows under the first line that names `device` and `entity`, whatever the separator."""
    try:
        if path.stat().st_size > MAX_SHEET_BYTES:
            raise InputError(f"{path} is larger than {MAX_SHEET_BYTES >> 20} MB; split it between sources")
        text = path.read_text(encoding="utf-8-sig")
        for separator in ",;\t|":
            assignments = _under_header(path, text, separator)
            if assignments:
                return assignments
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path} is not CSV in UTF-8; save it as CSV UTF-8") from None
    raise InputError(f"{path} needs a header with the columns device and entity, and a row for each device")


def _under_header(path: Path, text: str, separator: str) -> list[Assignment]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    headers = ([cell.strip().lower() for cell in row] for row in reader)
    header = next((names for names in headers if {"device", "entity"} <= set(names)), [])
    for column in Assignment._fields[1:]:
        if header.count(column) > 1:
            raise InputError(f"{path}, line {reader.line_num}: two columns are called {column}; rename one")
    assignments: dict[tuple[str, ...], Assignment] = {}
    for row in reader:
        cells = dict(zip(header, map(str.strip, row), strict=False))
        device, entity, sensor = (cells.get(column, "") for column in Assignment._fields[1:])
        if bool(device) != bool(entity):
            empty = "entity" if device else "device"
            raise InputError(f"{path}, line {reader.line_num}: the {empty} is empty; fill it in or delete the row")
        if device:
            assignments.setdefault((device, entity, sensor), Assignment(reader.line_num, device, entity, sensor))
    return list(assignments.values())
