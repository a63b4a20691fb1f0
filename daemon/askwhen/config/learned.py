"""A model's `learned:` section, which `askwhen fit` writes."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import Field, model_validator

from askwhen.arrays import Floats
from askwhen.config.fields import MAX_NUMBER, Duration, Section, Span, Word, Words
from askwhen.config.problems import Problem, index_of, under
from askwhen.evidence.learned import ROLES, LearnedEvidence, Weights
from askwhen.evidence.learned_features import CLOCK_FEATURES, Features
from askwhen.evidence.learned_inputs import NO_LIMIT, Input
from askwhen.specs.sensor import SensorSpec

VERSION = 1
_REFIT = "run `askwhen fit` again"

_Number = Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER)]
_Size = Annotated[float, Field(ge=1e-30, le=MAX_NUMBER)]
_Rows = dict[str, tuple[tuple[_Number, ...], ...]]  # by feature: [role, state]


class LearnedSensor(Section):
    fades_over: Span | None = None
    stale_after: Span | None = None
    stuck_after: Span | None = None
    centre: _Number = 0.0
    spread: _Size = 1.0
    jitter: _Size = 1.0
    usual_means: tuple[_Number, _Number] = (-MAX_NUMBER, MAX_NUMBER)
    weights: _Rows = Field(default_factory=dict)


class Expected(Section):
    """What cross-validation found."""

    cost_per_step: _Number
    queries_per_day: _Number


class LearnedSettings(Section):
    version: int
    step: Duration
    states: Words
    dwell: Span
    observed_share: float = Field(1.0, ge=0, le=1)
    expected: Expected | None = None
    weights: _Rows = Field(default_factory=dict)
    sensors: dict[Word, LearnedSensor] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _known_version(cls, written: Any) -> Any:
        if isinstance(written, dict) and written.get("version") != VERSION:
            raise Problem(f"this askwhen reads fitted models of version {VERSION}; {_REFIT}", "version")
        return written


def compile_learned(
    learned: LearnedSettings,
    step_s: float,
    states: tuple[str, ...],
    sensors: Sequence[SensorSpec],
    transitions: Sequence[Floats],
    zone: ZoneInfo,
) -> LearnedEvidence:
    with under("learned"):
        for key, same in (("step", learned.step == step_s), ("states", learned.states == states)):
            if not same:
                raise Problem(f"the model's `{key}` changed after it was fitted; change that back, or {_REFIT}", key)
        features = Features(compile_inputs(learned.sensors, sensors, step_s), min(learned.dwell / step_s, NO_LIMIT))
        names = [*features.names, *((None, name) for name in CLOCK_FEATURES)]
        positions = {name: position for position, name in enumerate(names)}
        matrix = np.zeros((len(names), len(ROLES) * len(states)))
        owners: dict[str | None, _Rows] = {name: sensor.weights for name, sensor in learned.sensors.items()}
        for owner, weights in (owners | {None: learned.weights}).items():
            for name, rows in weights.items():
                with under(*(("sensors", owner) if owner else ()), "weights", name):
                    if (owner, name) not in positions:
                        raise Problem(f"no such feature; if a sensor's kind or values have changed, {_REFIT}")
                    if [len(row) for row in rows] != [len(states)] * len(ROLES):
                        raise Problem(f"needs rows for {', '.join(ROLES)}, each with a number per state; {_REFIT}")
                    matrix[positions[owner, name]] = np.ravel(rows)
    split = Weights(*np.split(matrix, [len(features.names)]))
    return LearnedEvidence(transitions, features, split, zone, len(sensors), learned.observed_share)


def compile_inputs(learned: Mapping[str, LearnedSensor], sensors: Sequence[SensorSpec], step_s: float) -> list[Input]:
    inputs = []
    for name, own in learned.items():
        column = index_of(name, [sensor.name for sensor in sensors], "sensor", "sensors", name)
        spans_s = (own.fades_over, own.stale_after, own.stuck_after)
        fades, stale, stuck = (min(span_s / step_s, NO_LIMIT) if span_s else NO_LIMIT for span_s in spans_s)
        kind, values = sensors[column].kind, sensors[column].values
        scale = (own.centre, own.spread, own.jitter, own.usual_means)
        inputs.append(Input(name, column, kind, values, fades, stale, stuck, *scale))
    return inputs
