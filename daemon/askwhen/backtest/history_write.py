"""Writes a history as CSV. A recording is such a file with a last, empty column that names its version."""

import gzip
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from askwhen.arrays import Floats, Ints, Readings
from askwhen.backtest.history_data import History, ModelOutline
from askwhen.backtest.history_table import Table
from askwhen.errors import InputError
from askwhen.specs.sensor import OFFLINE, SensorSpec

_MARKER_STEM = "askwhen_recording_v"
RECORDING_MARKER = f"{_MARKER_STEM}1"


def format_times(times: Floats) -> list[str]:
    moments = pl.Series(np.round(times * 1e6).astype(np.int64)).cast(pl.Datetime("us"))
    return moments.dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ").to_list()


def write_history(path: Path, history: History, model: ModelOutline) -> None:
    text = history_frame(history, model).write_csv().encode()
    path.write_bytes(gzip.compress(text, compresslevel=6, mtime=0) if path.suffix.lower() == ".gz" else text)


def history_frame(history: History, model: ModelOutline, recording: bool = False) -> pl.DataFrame:
    """A recording has a column for every query, so that rows can be added to it, and guards its text."""

    def words(names: Sequence[str], codes: Ints) -> pl.Series:
        texts = pl.Series([*names, None], dtype=pl.String)
        return (_guard(texts) if recording else texts).gather(codes)  # -1 takes the last, which is empty

    def cells(sensor: SensorSpec, readings: Readings) -> pl.Series:
        if sensor.values:
            texts = words(sensor.values, np.where(readings >= 0, readings, -1).astype(np.int64))
        else:
            texts = pl.Series(readings, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
        return texts.set(pl.Series(readings == OFFLINE), "unavailable")

    columns = {
        "time": pl.Series(history.time_texts, dtype=pl.String),
        "entity": words(history.entities, history.entity),
    }
    for sensor, readings in zip(history.sensors, history.readings.T, strict=True):
        columns[sensor.name] = cells(sensor, readings)
    for query, answers in zip(model.queries, history.answers.T, strict=True):
        if recording or (answers >= 0).any():
            columns[query.name] = words(query.answers, answers)
    columns["state"] = words(model.states, history.labels)
    if recording:
        columns[RECORDING_MARKER] = words([], np.full(len(history), -1))
    return pl.DataFrame(columns)


def _guard(texts: pl.Series) -> pl.Series:
    """An apostrophe goes before what a spreadsheet would run as a formula, or turn into a number or a date."""
    return texts.str.replace(r"^([=+\-@'\s\d])", "'$1")


def is_recording(table: Table) -> bool:
    markers = [name for name in table.names if name.lower().startswith(_MARKER_STEM)]
    if markers and markers[0].lower() != RECORDING_MARKER:
        raise InputError(f"{table.path} was recorded in a later format ({markers[0]!r}); upgrade askwhen to read it")
    return bool(markers)


def unguard_recording(table: Table) -> Table:
    return replace(table, cells=table.cells.select(pl.all().str.strip_prefix("'")))
