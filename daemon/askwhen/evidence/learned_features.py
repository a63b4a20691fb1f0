"""The numbers that a fitted model weighs: levels, changes against moving averages, and the time since each event."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np

from askwhen.arrays import Bools, Floats, Ints
from askwhen.evidence.base import Health, Step
from askwhen.evidence.learned_inputs import FADING_INTERVALS, NEVER, Input, Inputs, Sensed, decayed, per_input

Feature = tuple[str | None, str]  # its sensor, or None for one that is shared, and its name

CLOCK_FEATURES = ("day_sine", "day_cosine", "half_day_sine", "half_day_cosine", "weekend")
_MINUTES_A_DAY = 24 * 60
_SPANS = ("last", "short", "medium", "long")
_LINEAR_SPREADS = 3.0  # further from the centre than this, a number counts by its logarithm
LONG_MEAN_DWELLS = 3
_UNREST_GAIN = 1 / 6


def minute_of_week(time_s: float, zone: ZoneInfo) -> int:
    local = datetime.fromtimestamp(time_s, zone)
    return local.weekday() * _MINUTES_A_DAY + local.hour * 60 + local.minute


@cache
def clock_features() -> Floats:
    """[minute of the week, clock feature]."""
    days = np.arange(7 * _MINUTES_A_DAY) / _MINUTES_A_DAY
    waves = [wave(2 * np.pi * turns * days) for turns in (1, 2) for wave in (np.sin, np.cos)]
    return np.column_stack([*waves, days >= 5])


def in_spreads(readings: Floats, centre: Floats | float, spread: Floats | float) -> Floats:
    return np.arcsinh((readings - centre) / (spread * _LINEAR_SPREADS)) * _LINEAR_SPREADS


class _Numbers:
    """Sensors that give a number. Changes survive a sensor's drift, where levels do not."""

    def __init__(self, inputs: Sequence[Input], spans: Sequence[float]) -> None:
        names = (*(f"above_{span}_mean" for span in _SPANS), "level", "reading", "jump", "unrest")
        self.names: list[Feature] = [(sensor.name, name) for name in names for sensor in inputs]
        slots = (*(f"{span}_{part}" for part in ("mean", "weight") for span in _SPANS), "unrest")
        self.memory_names = [f"{sensor.name}.{slot}" for slot in slots for sensor in inputs]
        self.initial_memory = np.zeros(len(self.memory_names))
        self._count = len(inputs)
        self._centre = per_input([sensor.centre for sensor in inputs])
        self._spread = per_input([sensor.spread for sensor in inputs])
        self._jitter = per_input([sensor.jitter for sensor in inputs])
        self._kept = np.exp(-1 / np.array(spans))[:, None, None]
        self._lowest, self._highest = np.array([sensor.usual_means for sensor in inputs]).T[:, :, None]
        gaps = [sensor.fades_steps / FADING_INTERVALS if sensor.kind == "sample" else 1.0 for sensor in inputs]
        self._settled_weight = 0.8 * spans[-1] / per_input(gaps)

    def shifted(self, memory: Floats) -> Bools:
        memory = memory.reshape(-1, self._count, memory.shape[1])
        means, weights = memory[len(_SPANS) - 1], memory[-2]
        shifted: Bools = (weights > self._settled_weight) & ((means < self._lowest) | (means > self._highest))
        return shifted

    def write(self, sensed: Sensed, elapsed: int, memory: Floats, out: Floats) -> None:
        count, spans = self._count, len(_SPANS)
        memory, out = (array.reshape(-1, count, array.shape[1]) for array in (memory, out))
        means, weights, unrest = memory[:spans], memory[spans:-1], memory[-1]
        level, arrived = in_spreads(sensed.held[:count], self._centre, self._spread), sensed.arrived[:count]
        weights *= self._kept if elapsed == 1 else self._kept**elapsed
        weights += arrived + 1e-9
        means += (level - means) * (arrived / weights)
        np.arcsinh((level - means) / self._jitter, out=out[:spans])
        out[spans] = level = np.arcsinh(level)
        np.multiply(level, arrived, out=out[spans + 1])
        jump = np.abs(out[0], out=out[spans + 2])
        unrest += (jump - unrest) * (arrived * _UNREST_GAIN)
        out[spans + 3] = unrest
        out *= sensed.fresh[:count]


class _Occurrences:
    """Each event sensor, and each value of a sensor that has values, occurring when the sensor changes to it."""

    def __init__(self, inputs: Sequence[Input], spans: Sequence[float]) -> None:
        channels = [
            (index, sensor, code, f"{value}_" if value else "")
            for index, sensor in enumerate(inputs)
            if not sensor.is_number
            for code, value in enumerate(sensor.values or ("",))
        ]
        recent = [f"{span}_ago" for span in _SPANS[1:]]
        own = ("now", "latest", *recent)
        self.names: list[Feature] = [(sensor.name, value + name) for name in own for _, sensor, _, value in channels]
        self.names += [(None, f"anything_{span}_ago") for span in _SPANS]
        self.memory_names = [f"{sensor.name}.{value}since" for _, sensor, _, value in channels]
        self.initial_memory = np.full(len(channels), NEVER)
        self._sources = np.array([index for index, *_ in channels])
        self._codes = per_input([code for _, _, code, _ in channels])
        self._is_event = np.array([sensor.kind == "event" for _, sensor, *_ in channels])[:, None]
        self._rates = per_input([-1 / span for span in spans])
        self._own_rates = self._rates[1:, :, None]

    def write(self, sensed: Sensed, elapsed: int, since: Floats, out: Floats) -> None:
        sources = self._sources
        held, working = sensed.held.take(sources, axis=0), sensed.working.take(sources, axis=0)
        matches = (held == self._codes) | self._is_event
        since += elapsed
        since[sensed.changed.take(sources, axis=0) & matches] = 0.0
        ages = np.where(working, since, NEVER)
        youngest = ages.min(axis=0)
        own = out[: -len(_SPANS)].reshape(-1, *since.shape)
        amounts = np.log1p(np.where(self._is_event, held, math.e - 1))
        np.multiply(amounts, sensed.arrived.take(sources, axis=0) & matches, out=own[0])
        own[1] = ages <= np.minimum(youngest, NEVER - 1)
        own[2:] = decayed(ages, self._own_rates)
        out[-len(_SPANS) :] = decayed(youngest, self._rates)


class Features:
    """`dwell_steps`, how long a state usually lasts, sets how far back the features look."""

    def __init__(self, inputs: Sequence[Input], dwell_steps: float) -> None:
        ordered = sorted(inputs, key=lambda sensor: not sensor.is_number)
        numbers = [sensor for sensor in ordered if sensor.is_number]
        dwell = max(dwell_steps, 12.0)
        self.inputs = Inputs(ordered)
        parts: list[_Numbers | _Occurrences] = []
        if numbers:
            parts.append(_Numbers(numbers, (1, 3, math.sqrt(3 * dwell), LONG_MEAN_DWELLS * dwell)))
        if len(numbers) < len(ordered):
            parts.append(_Occurrences(ordered, (1, 3, math.sqrt(2 * dwell), 0.7 * dwell)))
        self.names: list[Feature] = [(None, "any_sensor_works"), *((sensor.name, "fresh") for sensor in ordered)]
        self.memory_names = list(self.inputs.memory_names)
        self._input_slots = slice(len(self.memory_names))
        self._parts = []
        for part in parts:
            rows = slice(len(self.names), len(self.names) + len(part.names))
            slots = slice(len(self.memory_names), len(self.memory_names) + len(part.memory_names))
            self._parts.append((part, rows, slots))
            self.names += part.names
            self.memory_names += part.memory_names
        self.initial_memory = np.concatenate([part.initial_memory for part in (self.inputs, *parts)])

    def step(self, step: Step, memory: Floats) -> tuple[Floats, Floats]:
        """The features [feature, entity], and the memory [entity, slot] for the next step."""
        memory = memory.T.copy()
        features = np.empty((len(self.names), memory.shape[1]))
        sensed = self.inputs.sense(step, memory[self._input_slots])
        # There is no constant, so that with every sensor gone the transitions hold as they are written.
        features[0] = sensed.working.any(axis=0)
        features[1 : 1 + len(sensed.fresh)] = sensed.fresh
        for part, rows, slots in self._parts:
            part.write(sensed, step.elapsed, memory[slots], features[rows])
        return features, memory.T

    def health(self, memory: Floats, sensor_count: int) -> Ints:
        own = self.inputs.health(memory.T[self._input_slots])
        for part, _, slots in self._parts:
            if isinstance(part, _Numbers):
                shifted = part.shifted(memory.T[slots])
                numbers = own[: len(shifted)]
                numbers[shifted & (numbers == Health.OK)] = Health.SHIFTED
        health = np.zeros((len(memory), sensor_count), dtype=np.int64)
        health[:, self.inputs.columns] = own.T
        return health
