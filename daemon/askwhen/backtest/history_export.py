"""Home Assistant's history export: a row for each change of each device."""

from dataclasses import replace

import numpy as np
import polars as pl

from askwhen.backtest.history_data import History, HistoryOptions, ModelOutline
from askwhen.backtest.history_table import Table, fold
from askwhen.backtest.history_write import format_times
from askwhen.errors import InputError

EXPORT_COLUMNS = ("entity_id", "state", "last_changed")
MAX_STEPS = 20_000_000


def is_export(table: Table) -> bool:
    missing = [name for name in EXPORT_COLUMNS if fold(name) not in map(fold, table.names)]
    if missing == ["state"] and len(table.names) == 2:
        raise InputError(f"{table.path} looks like Home Assistant's export, but has no column 'state'; export it again")
    return not missing


def widen_export(table: Table, model: ModelOutline, options: HistoryOptions) -> Table:
    """The rows of the devices that the model uses, each device in a column named after its sensor."""
    devices, values, times = (column for name in EXPORT_COLUMNS if (column := table.find(name)) is not None)
    devices, values = devices.str.strip_chars().str.to_lowercase(), values.str.strip_chars()
    present = devices.drop_nulls().unique(maintain_order=True).to_list()
    columns, used = {"time": times}, []
    for name in [*(sensor.name for sensor in model.sensors), "state"]:
        wanted = options.columns.get(name, name)
        if not wanted or wanted == "state":
            continue
        found = [device for device in present if wanted.lower() in (device, device.partition(".")[2])]
        if len(found) != 1:
            listed = ", ".join(map(repr, present[:60]))
            raise InputError(
                f"{table.path} has {len(found) or 'no'} devices called {wanted!r}; choose one with --column "
                f"{name}=ENTITY_ID, or do without it with --column {name}=. It has: {listed}"
            )
        columns[name] = values.set((devices != found[0]).fill_null(True), None)
        used.append(found[0])
    wide = replace(table, names=tuple(columns), cells=pl.DataFrame(columns))
    return wide.where(devices.is_in(used).fill_null(False))


def fill_steps(wide: Table, history: History, model: ModelOutline) -> History:
    """Sorts the changes by time and adds a row for each step, because a device's state holds until it changes."""
    first, last = (int(time_s // model.step_s) for time_s in (history.times.min(), history.times.max()))
    if last - first > MAX_STEPS:
        problem = f"from this row on the export spans over {MAX_STEPS:,} steps; shorten it, or use a longer step"
        raise wide.error(int(history.times.argmin()), problem)
    starts = np.setdiff1d(np.arange(first + 1, last + 1) * model.step_s, history.times).astype(np.float64)
    times = np.concatenate([history.times, starts])
    order = np.argsort(times, kind="stable")
    readings = np.pad(history.readings, ((0, len(starts)), (0, 0)), constant_values=np.nan)[order]
    for sensor, column in zip(history.sensors, readings.T, strict=True):
        texts = wide.find(sensor.name)
        if sensor.kind == "sample":
            column[:] = pl.Series(column, nan_to_null=True).forward_fill().to_numpy()
        elif sensor.kind == "event" and texts is not None and texts.str.contains("(?i)^(on|off)$").any():
            # Only a change from off to on is an event: not the first state, nor "on" again after an outage.
            known = np.flatnonzero(np.isfinite(column))
            column[known] = np.diff(column[known], prepend=1) > 0
    states = wide.find("state")
    labels, notes = np.full(len(times), -1), history.notes
    if states is None:
        notes += (f"{wide.path} has no labels; if a device gives them, add --column state=ENTITY_ID",)
    else:
        changes = pl.Series(history.labels).set(states.is_null(), None).extend_constant(None, len(starts))
        labels = changes.gather(order).forward_fill().fill_null(-1).to_numpy(writable=True)
    time_texts = [*history.time_texts, *format_times(starts)]
    return replace(
        history,
        entity=np.zeros(len(times), dtype=np.int64),
        times=times[order],
        time_texts=[time_texts[row] for row in order.tolist()],
        readings=readings,
        labels=labels,
        answers=np.full((len(times), len(model.queries)), -1),
        notes=notes,
    )
