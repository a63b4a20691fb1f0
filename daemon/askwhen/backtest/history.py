"""Reads a history: which column is which, and whose rows they are."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from askwhen.arrays import Ints
from askwhen.backtest.history_cells import CellReader, with_values
from askwhen.backtest.history_data import History, HistoryOptions, ModelOutline, QueryOutline
from askwhen.backtest.history_export import EXPORT_COLUMNS, fill_steps, is_export, widen_export
from askwhen.backtest.history_table import COMMENT, Table, fold, read_table
from askwhen.backtest.history_times import read_times
from askwhen.backtest.history_write import is_recording, unguard_recording
from askwhen.errors import InputError
from askwhen.specs.model import ModelSpec
from askwhen.specs.sensor import SensorSpec

__all__ = ["History", "HistoryOptions", "read_history"]

_TIME_NAMES = ("time", "timestamp", "datetime", "date", "ts")


def read_history(
    path: Path | str, model: ModelOutline, zone: ZoneInfo, options: HistoryOptions | None = None
) -> History:
    options = options or HistoryOptions()
    ours = ["time", "entity", "state", *(sensor.name for sensor in model.sensors), *(q.name for q in model.queries)]
    _check_options(options, ours, model)
    table = read_table(Path(path), [*ours, *_TIME_NAMES, *EXPORT_COLUMNS, *options.columns.values()])
    if is_export(table) and "entity" not in options.columns:
        wide = widen_export(table, model, options)
        absent = {name: "" for name, column in options.columns.items() if not column}
        return fill_steps(wide, _read_rows(wide, model, zone, replace(options, columns=absent)), model)
    return _read_rows(table, model, zone, options)


def _check_options(options: HistoryOptions, ours: list[str], model: ModelOutline) -> None:
    for name in options.columns.keys() - ours:
        raise InputError(f"--column {name}=...: put one of {', '.join(ours)} first, and the file's name for it second")
    for value, state in options.labels.items():
        if state and state not in model.states:
            raise InputError(
                f"--label {value}={state}: put the file's value first, then one of {', '.join(model.states)}"
            )


def _read_rows(table: Table, model: ModelOutline, zone: ZoneInfo, options: HistoryOptions) -> History:
    recorded = is_recording(table)
    table = unguard_recording(table) if recorded else table
    table = _data_rows(table, options, recorded)
    texts = _time_column(table, options)
    names = _entity_column(table, options, recorded)
    if names is None:
        entities, entity = (options.entity or model.name,), np.zeros(len(texts), dtype=np.int64)
    else:
        entities = tuple(names.unique(maintain_order=True))
        entity = names.cast(pl.Enum(entities)).to_physical().to_numpy().astype(np.int64)
    times = read_times(table, texts, entity, zone, options.date_order, options.time_format)
    if "" in entities:
        raise table.error(int(np.argmax(entity == entities.index(""))), "the entity is empty; name it on every row")

    columns = [_column(table, sensor.name, options, required=True) for sensor in model.sensors]
    sensors = tuple(
        sensor if column is None or isinstance(model, ModelSpec) else with_values(sensor, column, table)
        for sensor, column in zip(model.sensors, columns, strict=True)
    )
    answer_columns = [_column(table, query.name, options) for query in model.queries]
    numeric = [column for sensor, column in zip(sensors, columns, strict=True) if not sensor.values]
    numeric += [column for query, column in zip(model.queries, answer_columns, strict=True) if query.edges]
    reader = CellReader(table, [column for column in numeric if column is not None], options.decimal)
    readings = np.full((len(times), len(sensors)), np.nan, dtype=np.float32)
    for place, (sensor, column) in enumerate(zip(sensors, columns, strict=True)):
        if column is not None:
            readings[:, place] = reader.readings(column, sensor)
    answers = np.full((len(times), len(model.queries)), -1, dtype=np.int64)
    for place, (query, column) in enumerate(zip(model.queries, answer_columns, strict=True)):
        if column is not None:
            answers[:, place] = _answers(reader, column, query, options)
    states = _column(table, "state", options)
    if states is None:
        labels = np.full(len(times), -1, dtype=np.int64)
    else:
        labels = reader.choices(
            states, model.states, options.labels, ", or say which it means with --label VALUE=STATE"
        )

    used = {column.name for column in (texts, names, states, *columns, *answer_columns) if column is not None}
    unused = [name for name in table.names if name and name not in used]
    notes = [] if recorded else _alike_entities(table, entities)
    for given, sensor in zip(model.sensors, sensors, strict=True):
        if sensor.values != given.values:
            notes.append(f"{table.path}: {sensor.name} holds words, taken as its values: {list(sensor.values)}")
    if names is None and "entity" not in options.columns:
        _refuse_hidden_entities(table, texts, unused)
    if states is None and unused and "state" not in options.columns:
        notes.append(f"{table.path} has no state column, so no labels; if another holds them, add --column state=NAME")
    return History(entities, entity, times, texts, readings, labels, answers, sensors, tuple(notes))


def _column(table: Table, name: str, options: HistoryOptions, required: bool = False) -> pl.Series | None:
    wanted = options.columns.get(name, name)
    column = table.find(wanted) if wanted else None
    if column is None and name not in options.columns:
        with_unit = [found for found in table.names if fold(re.sub(r"[(\[].*", "", found)) == fold(name)]
        column = table.find(with_unit[0]) if len(with_unit) == 1 and name != "time" else None
    if column is None and wanted and (required or name in options.columns):
        found = ", ".join(repr(found)[1:-1][:60] for found in table.names[:60])
        fix = f"name the right one with --column {name}=NAME"
        if name not in ("time", "entity", "state"):
            fix += f", or do without it with --column {name}="
        raise InputError(f"{table.path} has no column {wanted!r}; {fix}. Its header has: {found}")
    return column


def _time_column(table: Table, options: HistoryOptions) -> pl.Series:
    named = [] if "time" in options.columns else [name for name in _TIME_NAMES if table.find(name) is not None]
    column = table.find(named[0]) if named else _column(table, "time", options, required=True)
    if column is None:
        raise InputError("--column time=: a history needs times; name their column")
    days = table.find("date")
    if days is not None and column.head(100).str.contains(r"^\s*\d\d?:\d\d").any():
        return (days + " " + column).alias(column.name)
    return column


def _data_rows(table: Table, options: HistoryOptions, recorded: bool) -> Table:
    """Without comments, repeats of the header, rows of spaces and other entities' rows."""
    times = _time_column(table, options)
    if not (
        times.is_between(pl.lit("0"), pl.lit(":"), closed="left").all(ignore_nulls=False)
    ):  # all begin with a digit
        stripped = times.str.strip_chars()
        skip = (stripped.str.contains(COMMENT) | (stripped == times.name)).fill_null(False)
        skip |= table.cells.select(pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")).to_series()
        table = table.where(~skip)
    if table.rows.is_empty():
        raise InputError(f"{table.path} has a header but no rows")
    names = _entity_column(table, options, recorded) if options.entity else None
    if names is None:
        return table
    if not (names == options.entity).any():
        some = ", ".join(map(repr, names.unique(maintain_order=True).head(10)))
        raise InputError(f"{table.path} has no entity {options.entity!r}; it has {some}")
    return table.where(names == options.entity)


def _entity_column(table: Table, options: HistoryOptions, recorded: bool) -> pl.Series | None:
    names = _column(table, "entity", options)
    if names is None:
        return None
    distinct = names.unique()
    is_clean = recorded or _tidied(distinct).equals(distinct)
    return (names if is_clean else _tidied(names)).fill_null("")


def _tidied(names: pl.Series) -> pl.Series:
    return names.str.strip_chars().str.normalize("NFC")


def _alike_entities(table: Table, entities: tuple[str, ...]) -> list[str]:
    seen: dict[str, str] = {}
    for name in entities:
        if (other := seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)) != name:
            return [f"{table.path}: {other!r} and {name!r} count as two entities; if they are one, spell them alike"]
    return []


def _refuse_hidden_entities(table: Table, times: pl.Series, unused: list[str]) -> None:
    """Several entities' rows taken for one's would give a result that looks right and is not."""
    if times.n_unique() > 0.75 * len(times):
        return
    for name in unused:
        column = table.cells.to_series(table.names.index(name))
        pairs = pl.DataFrame({"time": times, "other": column}).n_unique()
        if pairs > 0.95 * len(times) and column.n_unique() <= len(times) / 2:
            problem = f"times repeat for each {name!r}; add --column entity={name}, or --column entity= for one entity"
            raise table.error((~times.is_first_distinct()).arg_true()[0], problem)


def _answers(reader: CellReader, column: pl.Series, query: QueryOutline, options: HistoryOptions) -> Ints:
    if query.edges and not column.is_in(query.answers).any():
        numbers = reader.readings(column, SensorSpec(query.name, "sample"))
        return np.where(np.isfinite(numbers), np.searchsorted(query.edges, numbers, side="right"), -1)
    renames = {value: state for value, state in options.labels.items() if state in query.answers}
    return reader.choices(column, query.answers, renames, "")
