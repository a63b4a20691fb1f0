"""A CSV or JSON Lines file as a table of text that remembers its row numbers."""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import polars as pl

from askwhen.arrays import Bools
from askwhen.errors import InputError

MAX_BYTES = 2 << 30
SEPARATORS = ",;\t|"
COMMENT = "^(#|//|```)"
_JSON_START = re.compile(r"(\s*+(#|//|```).*+){0,50}+\s*+(\[\s*+)?\{")
_LINES_ABOVE_HEADER = 50
_SAMPLED_LINES = 1000
_MAX_KEYS = 1000
_SPARE_COLUMNS = 2  # they catch the cells of a row that is longer than the header


def fold(name: str) -> str:
    """What is left of a name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name)).casefold() or name.strip()


@dataclass(frozen=True)
class Table:
    path: Path
    names: tuple[str, ...]
    cells: pl.DataFrame  # a column of text for each name; null where empty
    rows: pl.Series  # as a spreadsheet numbers them
    separator: str = ""

    def find(self, name: str) -> pl.Series | None:
        """The column with this name, or else the one that differs only in case or punctuation."""
        places = [place for place, found in enumerate(self.names) if found == name]
        places = places or [place for place, found in enumerate(self.names) if fold(found) == fold(name)]
        if len(places) > 1:
            raise InputError(f"{self.path}: {len(places)} columns are called {name!r}; rename all but one")
        return self.cells.to_series(places[0]).alias(self.names[places[0]]) if places else None

    def where(self, keep: pl.Series | Bools) -> "Table":
        keep = pl.Series(keep)
        return self if keep.all() else replace(self, cells=self.cells.filter(keep), rows=self.rows.filter(keep))

    def error(self, index: int, problem: str) -> InputError:
        return InputError(f"{self.path}, row {self.rows[int(index)]}: {problem}")


def read_table(path: Path, expected: Collection[str]) -> Table:
    """`expected` holds names that the header may have. They tell it from a title above it."""
    text = _read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path} is empty; a history needs a header and rows")
    table = _json_table(path, text, expected) if _JSON_START.match(text) else _csv_table(path, text, expected)
    return table.where(table.cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series())


def _read_text(path: Path) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            parts, size = [], 0
            while part := file.read(1 << 24):
                parts.append(part)
                size += len(part)
                if size > MAX_BYTES:
                    raise InputError(
                        f"{path} holds more than {MAX_BYTES >> 30} GiB of text; split it by entity or time"
                    )
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}); compress it again") from None
    return "".join(parts)


def _csv_table(path: Path, text: str, expected: Collection[str]) -> Table:
    *top, rest = (text + "\n").split("\n", _LINES_ABOVE_HEADER)
    known = {fold(name) for name in expected}
    candidates = [
        (tuple(name.strip() for name in names), line, separator)
        for line, content in enumerate(top)
        for separator in SEPARATORS
        for names in csv.reader([content[:100_000].replace("\0", "")], delimiter=separator, skipinitialspace=True)
    ]
    names, line, separator = max(
        candidates, key=lambda found: (len(known.intersection(map(fold, found[0]))), len(found[0]))
    )
    header = separator.join(map(str, range(len(names) + _SPARE_COLUMNS)))
    body = "\n".join([header, *top[line + 1 :], rest])
    if f'{separator} "' in body:
        body = re.sub(rf'("[^"]*")|(?<={re.escape(separator)}) +(?=")', r"\1", body)
    try:
        cells = pl.read_csv(
            body.encode(), separator=separator, infer_schema=False, null_values="", truncate_ragged_lines=True
        )
    except pl.exceptions.PolarsError:
        cells = _csv_with_loose_quotes(path, body, separator, line)
    rows = pl.int_range(line + 2, line + 2 + cells.height, eager=True)
    table = Table(path, names, cells[:, : len(names)], rows, separator)
    spills = cells[:, len(names) :].select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    if spills.any():
        problem = f"it has more cells than the header's {len(names)}; put quotes round a cell that holds {separator!r}"
        raise table.error(spills.arg_true()[0], problem)
    return table


def _csv_with_loose_quotes(path: Path, body: str, separator: str, lines_above: int) -> pl.DataFrame:
    """The standard library is slower, but it takes a quote inside a cell and can say where one is left open."""
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(io.StringIO(body), delimiter=separator, strict=True))
    except csv.Error as error:
        raise InputError(f"{path}, row {lines_above + len(rows) + 1}: {error}; check its quotes") from None
    columns = {
        name: [(row[place] or None) if place < len(row) else None for row in rows[1:]]
        for place, name in enumerate(rows[0])
    }
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _json_table(path: Path, text: str, expected: Collection[str]) -> Table:
    if "NaN" in text:  # Python's json module writes it, though it is not JSON
        text = re.sub(r'(": ?)NaN(?=\s*[,}])', r'\1"nan"', text)
    if re.match(r"\s*\[", text):
        try:
            text = b"\n".join(msgspec.json.decode(text.replace("\n", " "), type=list[msgspec.Raw])).decode()
        except (msgspec.MsgspecError, RecursionError) as error:
            raise InputError(f"{path}: {error}; write one JSON object on each line") from None
    lines = pl.Series(text.split("\n")).str.strip_chars(", \t")
    filled = (lines != "") & ~lines.str.contains(COMMENT)
    table = Table(path, ("line",), lines.to_frame(), pl.int_range(1, len(lines) + 1, eager=True)).where(filled)
    lines = table.cells.to_series()
    names = _json_keys(table, _SAMPLED_LINES)
    if unseen := [pl.escape_regex(name) for name in expected if name and fold(name) not in map(fold, names)]:
        late_key = f'(?i)"({"|".join(unseen)})"\\s*:'
        found = lines.filter(lines.str.contains(late_key)).str.extract_all(late_key).explode().str.extract(late_key)
        names += found.drop_nulls().unique(maintain_order=True).to_list()
    if not 0 < len(names) <= _MAX_KEYS:
        raise InputError(f"{path} has {len(names)} different keys; a history has between 1 and {_MAX_KEYS:,}")
    try:
        cells = pl.read_ndjson(lines.str.join("\n").item().encode(), schema=dict.fromkeys(names, pl.String))
    except pl.exceptions.PolarsError as error:
        _json_keys(table, len(lines))  # finds the row
        raise InputError(f"{path}: {error}; write one JSON object on each line") from None
    return replace(table, names=tuple(cells.columns), cells=cells.select(pl.all().replace("", None)))


def _json_keys(lines: Table, count: int) -> list[str]:
    decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
    keys: dict[str, msgspec.Raw] = {}
    for index, line in enumerate(lines.cells.to_series().head(count)):
        try:
            keys |= decode(line)
        except (msgspec.MsgspecError, RecursionError) as error:
            raise lines.error(index, f"{error}; write one JSON object on each line") from None
    return list(keys)
