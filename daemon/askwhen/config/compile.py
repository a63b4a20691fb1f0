"""From a model's settings to its spec."""

import json
import math
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from askwhen.config.compile_queries import compile_queries
from askwhen.config.compile_regimes import compile_initial, compile_regimes, compile_schedule, has_dynamics
from askwhen.config.compile_sensors import compile_channels, compile_sensor
from askwhen.config.fields import format_duration
from askwhen.config.learned import compile_learned
from askwhen.config.model_settings import MAX_WINDOW_STEPS, ModelSettings
from askwhen.config.moves import stationary
from askwhen.config.problems import Problem, under
from askwhen.config.tables import Axis, row, table
from askwhen.evidence.base import Evidence
from askwhen.evidence.declared import DeclaredEvidence
from askwhen.evidence.trust import Trust, audit_steps
from askwhen.specs.model import ModelSpec
from askwhen.specs.query import QuerySpec
from askwhen.specs.sensor import SensorSpec

DEFAULT_WINDOW_STEPS = 64


@dataclass(frozen=True, eq=False)
class Outline:
    """What is known of a model even before `fit` has supplied its numbers."""

    name: str
    step_s: float
    window_steps: int
    states: tuple[str, ...]
    sensors: tuple[SensorSpec, ...]
    actions: tuple[str, ...]
    queries: tuple[QuerySpec, ...]


def model_from_source(source: str) -> ModelSpec:
    """Builds a spec again from its `source`."""
    stored = json.loads(source)
    settings, zone = ModelSettings.model_validate(stored["model"]), ZoneInfo(stored["timezone"])
    spec = compile_model(compile_outline(stored["name"], settings, zone), settings, zone)
    if spec is None:
        raise Problem("the stored model has no numbers; restore the state from a backup")
    return spec


def left_to_fit(settings: ModelSettings) -> list[str]:
    """The keys whose numbers the config leaves out."""
    sensors = [
        f"sensors.{name}" for name, sensor in settings.sensors.items() if not (sensor.has_numbers or settings.learned)
    ]
    return sensors if has_dynamics(settings) else ["transitions", *sensors]


def compile_outline(name: str, settings: ModelSettings, zone: ZoneInfo) -> Outline:
    states = tuple(settings.states)
    sensors = tuple(compile_sensor(name, sensor) for name, sensor in settings.sensors.items())
    # A mistake in a sensor is reported there, and not at a query that reads it.
    compile_channels(settings, sensors)
    window_steps = _window_steps(settings)
    queries = compile_queries(settings, sensors, window_steps, zone)
    return Outline(name, settings.step, window_steps, states, sensors, tuple(settings.actions) or states, queries)


def compile_model(outline: Outline, settings: ModelSettings, zone: ZoneInfo) -> ModelSpec | None:
    """The spec, or None for a model that waits for `fit`. Whatever numbers it has are checked either way."""
    states = Axis("state", outline.states)
    schedule, periods = compile_schedule(settings, zone)
    regimes = compile_regimes(settings, periods)
    initial = compile_initial(settings, regimes, schedule)
    channels = compile_channels(settings, outline.sensors)
    confusion = 1.0 - np.eye(len(outline.states))
    if settings.confusion is not None:
        with under("confusion"):
            default = confusion
            confusion = table(settings.confusion, states, lambda costs, _: row(costs, states), default)
    if left_to_fit(settings):
        return None
    transitions = [regime.transitions for regime in regimes]
    evidence: Evidence = DeclaredEvidence(transitions, channels)
    if settings.learned:
        evidence = compile_learned(settings.learned, outline.step_s, outline.states, outline.sensors, transitions, zone)
    audit_every_steps = None
    if settings.adapt or (settings.learned and settings.adapt is None):
        shares = stationary(np.mean(transitions, axis=0))
        evidence = Trust(evidence, transitions, [regime.action_costs for regime in regimes], shares, outline.states)
        if costs := [query.cost for query in outline.queries if query.about == "now"]:
            audit_every_steps = audit_steps(min(costs), regimes[0].action_costs, shares)
    if audit_s := settings.audit_every:
        audit_every_steps = math.ceil(audit_s / outline.step_s) if audit_s < math.inf else None
    return ModelSpec(
        name=outline.name,
        step_s=outline.step_s,
        window_steps=outline.window_steps,
        states=outline.states,
        initial=initial,
        sensors=outline.sensors,
        actions=outline.actions,
        queries=outline.queries,
        regimes=regimes,
        evidence=evidence,
        confusion=confusion,
        source=json.dumps({"name": outline.name, "timezone": zone.key, "model": settings.written}),
        schedule=schedule,
        audit_every_steps=audit_every_steps,
        price_factor=settings.price_factor,
        accepts_labels=settings.accepts_labels,
    )


def _window_steps(settings: ModelSettings) -> int:
    if settings.window is None:
        return DEFAULT_WINDOW_STEPS
    steps = round(settings.window / settings.step, 6)
    if not 1 <= steps <= MAX_WINDOW_STEPS:
        shortest, longest = format_duration(settings.step), format_duration(MAX_WINDOW_STEPS * settings.step)
        raise Problem(f"a window holds 1 to {MAX_WINDOW_STEPS:,} steps; write from {shortest} to {longest}", "window")
    return math.ceil(steps)
