"""A sensor that goes wrong half-way through a history, without saying so."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from askwhen.backtest.history import History
from askwhen.errors import InputError

_SHIFT_SPREADS = 2.0
_STRAY_EVENT_FACTOR = 2.0


@dataclass(frozen=True)
class Breakage:
    """`die`: no more events, or the lowest reading for ever. `shift`: stray events, an inverted level or an offset."""

    sensor: str
    how: Literal["shift", "die"]


def break_sensor(history: History, breakage: Breakage, dice: np.random.Generator) -> History:
    names = [sensor.name for sensor in history.sensors]
    if breakage.sensor not in names:
        raise InputError(f"this site has no sensor {breakage.sensor!r}; use one of {', '.join(names)}")
    place = names.index(breakage.sensor)
    sensor, readings = history.sensors[place], history.readings.copy()
    column = readings[:, place]
    late = history.times >= (history.times[0] + history.times[-1]) / 2
    if sensor.kind == "event" and breakage.how == "shift":
        strays = dice.poisson(_STRAY_EVENT_FACTOR * np.nan_to_num(column).mean(), len(column)) * late
        column[strays > 0] = (np.nan_to_num(column) + strays)[strays > 0]
    elif (broken := late & ~np.isnan(column)).any():
        if breakage.how == "die":
            column[broken] = 0 if sensor.kind == "event" or sensor.values else np.nanmin(column)
        elif sensor.values:
            column[broken] = (column[broken] + 1) % len(sensor.values)
        else:
            column[broken] += np.round(_SHIFT_SPREADS * np.nanstd(column))
    return replace(history, readings=readings)
