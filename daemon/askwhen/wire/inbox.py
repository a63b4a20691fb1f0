"""Collects decoded messages into the engine's next batch."""

from collections.abc import Mapping
from datetime import tzinfo
from typing import Any, Protocol

import numpy as np

from askwhen.engine.effects import Rejection
from askwhen.engine.events import Answer, Batch, Command, Observations
from askwhen.errors import Rejected
from askwhen.specs.sensor import SensorSpec
from askwhen.text import stable_hash
from askwhen.wire.times import parse_time

MAX_NAME_LENGTH = 256  # of an entity or an id


class HasSensors(Protocol):
    @property
    def sensors(self) -> tuple[SensorSpec, ...]: ...


class _Columns:
    """One model's observations so far."""

    def __init__(self, sensors: tuple[SensorSpec, ...]) -> None:
        self.sensors = {sensor.name: (column, sensor.codes, sensor.encode) for column, sensor in enumerate(sensors)}
        self.blank = [float("nan")] * len(sensors)
        self.clear()

    def clear(self) -> None:
        self.entities: list[str] = []
        self.readings: list[float] = []
        self.times: dict[int, float] = {}
        self.fingerprints: dict[int, int] = {}
        self.replies: dict[int, str | int | None] = {}

    def take(self) -> Observations:
        count = len(self.entities)
        times = np.full(count, np.nan)
        if self.times:
            times[list(self.times)] = list(self.times.values())
        readings = np.array(self.readings, np.float32).reshape(count, len(self.blank))
        taken = Observations(self.entities, times, readings, self.fingerprints, self.replies)
        self.clear()
        return taken


class Inbox:
    def __init__(self, models: Mapping[str, HasSensors], zone: tzinfo) -> None:
        self.zone = zone
        self.now: float | None = None  # settles a local time in the hour that comes twice
        self.answers: list[Answer] = []
        self.commands: list[Command] = []
        self.rejections: list[Rejection] = []  # whoever counts them empties this
        self._models = {name: _Columns(model.sensors) for name, model in models.items()}

    def add(
        self,
        model: str,
        entity: str,
        readings: Mapping[str, Any],
        time: object = None,
        id: object = None,
        reply: bool = False,
    ) -> None:
        """Add one observation, or raise Rejected and add none of it."""
        columns = self._models.get(model)
        if columns is None:
            raise Rejected("unknown_model", f"there is no model {model!r:.60}; use one of {', '.join(self._models)}")
        if not 0 < len(entity) <= MAX_NAME_LENGTH:
            raise Rejected("bad_entity", f"an entity's name has 1 to {MAX_NAME_LENGTH} characters, not {len(entity)}")
        row, sensors = columns.blank.copy(), columns.sensors
        for name, raw in readings.items():
            try:
                column, codes, encode = sensors[name]
            except KeyError:
                problem = f"{model} has no sensor {name!r:.60}; use one of {', '.join(sensors)}"
                raise Rejected("unknown_sensor", problem) from None
            row[column] = codes[raw] if raw.__class__ is str and raw in codes else encode(raw)
        if time is not None or id is not None or reply:
            self._add_envelope(columns, f"{model}\x1f{entity}", row, time, id, reply)
        columns.entities.append(entity)
        columns.readings += row

    def reject(self, error: Rejected) -> None:
        self.rejections.append(Rejection(error.reason, str(error)))

    def take(self) -> Batch:
        observations = {name: columns.take() for name, columns in self._models.items() if columns.entities}
        batch = Batch(observations, self.answers, self.commands)
        self.answers, self.commands = [], []
        return batch

    def _add_envelope(
        self, columns: _Columns, subject: str, row: list[float], time: object, id: object, reply: bool
    ) -> None:
        place, identity = len(columns.entities), None
        if id is not None:
            if not isinstance(id, str | int) or len(str(id)) > MAX_NAME_LENGTH:
                raise Rejected("bad_id", f"an id is text or a whole number of at most {MAX_NAME_LENGTH} characters")
            identity = f"#{id}"
        if time is not None:
            try:
                columns.times[place] = seconds = parse_time(time, self.zone, self.now)
                identity = identity or f"@{seconds}{row}"
            except Rejected as error:
                self.reject(error)
        if identity:
            columns.fingerprints[place] = stable_hash(f"{subject}\x1f{identity}")
        if reply:
            columns.replies[place] = id
