"""Sensors, from their settings to the channels that weigh their readings."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from askwhen.arrays import Floats
from askwhen.config.compile_regimes import usual_moves
from askwhen.config.model_settings import ModelSettings, SensorSettings
from askwhen.config.moves import stationary
from askwhen.config.problems import Problem, under
from askwhen.config.tables import Axis, band_names, likelihood_table, names_in, number, row
from askwhen.evidence.channel import Channel, Timing
from askwhen.evidence.emissions import Bands, Bell, Choices, Emission
from askwhen.evidence.events import EventChannel
from askwhen.evidence.readings import HeldChannel, IndependentChannel, TemperedChannel
from askwhen.specs.sensor import SensorSpec

_ERROR_PERSISTS_S = 600.0
_BURST_S = 60.0
_STUCK_AFTER_S = 4 * 3600.0
_STALE_AFTER_S = 25 * 3600.0  # battery devices check in about daily
_LONGEST_SILENCE_S = 30 * 86400.0
_SURPRISING_EVENTS = 7.0  # a silence in which this many were due has a chance of 1 in 1,000
_SELDOM = 0.2
_LEAST_SHARE = 1e-6  # what "never" means outside the exact form


def compile_sensor(name: str, settings: SensorSettings) -> SensorSpec:
    with under("sensors", name):
        _check_keys(settings)
        values = () if settings.edges or settings.kind == "event" else settings.values or _implied_values(settings)
        if settings.likelihood is not None and settings.kind != "event" and not settings.edges and len(values) < 2:
            raise Problem("add `values`, a list of at least two things that it can say, or `edges` for a number")
        return SensorSpec(name, settings.kind, values, settings.combine)


def _implied_values(settings: SensorSettings) -> tuple[str, ...]:
    names = names_in(settings.likelihood)
    for pair in (("off", "on"), ("false", "true"), ("no", "yes"), ("0", "1")):
        if names and set(names) <= set(pair):
            return pair
    return names


def _check_keys(settings: SensorSettings) -> None:
    written = {key for key, value in settings if value is not None and value != ()}
    if settings.kind == "event":
        for key in sorted(written & {"values", "typical", "spread", "edges", "every", "stuck_after"}):
            raise Problem("an event is a count; describe it with `per_hour`, or use kind sample or level", key)
    elif "per_hour" in written:
        raise Problem("this is for events; add `kind: event`", "per_hour")
    for one, other in (("likelihood", "per_hour"), ("likelihood", "typical"), ("values", "typical")):
        if {one, other} <= written:
            raise Problem(f"cannot go with `{one}`; keep one of them", other)
    if ("typical" in written) != ("spread" in written):
        raise Problem("`typical` and `spread` go together; add the missing one")
    if settings.edges and settings.values and len(settings.values) != len(settings.edges) + 1:
        raise Problem(f"the edges make {len(settings.edges) + 1} bands; name that many", "values")


def usual_persistence_s(model: ModelSettings) -> float:
    """How long an error is taken to last: short beside the briefest state, so that changes are still seen."""
    return min(_ERROR_PERSISTS_S, usual_moves(model).shortest_dwell_s() / 4)


def compile_channels(model: ModelSettings, sensors: Sequence[SensorSpec]) -> list[Channel]:
    """A channel for each sensor that has its numbers."""
    states = Axis("state", tuple(model.states))
    usual_persists_s = usual_persistence_s(model)
    shares = stationary(usual_moves(model).transitions())
    paid = {query.reads for query in model.queries.values()}
    channels: list[Channel] = []
    for sensor in sensors:
        settings = model.sensors[sensor.name]
        if not settings.has_numbers:
            continue
        with under("sensors", sensor.name):
            if settings.per_hour is not None:
                channels.append(_event_channel(sensor, settings, states, model.step))
            else:
                every_s = settings.every or (math.inf if sensor.name in paid else model.step)
                timing = _timing(settings, model.step, every_s, usual_persists_s)
                channels.append(_reading_channel(sensor, settings, states, timing, shares))
    return channels


def _timing(settings: SensorSettings, step_s: float, every_s: float, usual_persists_s: float) -> Timing:
    exact = settings.kind != "level" and isinstance(settings.likelihood, list)
    persists_s = (0.0 if exact else usual_persists_s) if settings.persists is None else settings.persists
    silent_s = 5 * max(step_s, settings.every or 0.0)
    watched = settings.kind != "sample" or (not exact and every_s < math.inf)
    stale_after_s = settings.stale_after or (max(_STALE_AFTER_S, silent_s) if watched else math.inf)
    stuck_after_s = settings.stuck_after or (max(_STUCK_AFTER_S, silent_s) if settings.kind == "level" else math.inf)
    return Timing(step_s, every_s, persists_s, stale_after_s, stuck_after_s)


def _reading_channel(
    sensor: SensorSpec, settings: SensorSettings, states: Axis, timing: Timing, shares: Floats
) -> Channel:
    emission = _emission(sensor, settings, states, floor=_LEAST_SHARE if timing.persists_s else 0.0)
    if (
        sensor.kind == "sample"
        and not timing.persists_s
        and math.isinf(min(timing.stale_after_s, timing.stuck_after_s))
    ):
        return IndependentChannel(sensor.name, emission, timing)
    rest = _resting_value(sensor, shares @ emission.likelihood) if sensor.values else None
    channel = HeldChannel if sensor.values and timing.persists_s else TemperedChannel
    return channel(sensor.name, emission, timing, sensor.kind, rest)


def _resting_value(sensor: SensorSpec, value_shares: Floats) -> float:
    """The value that a level may hold in silence: off, unless it has none or is seldom off, as a door contact is."""
    off = sensor.codes.get("off")
    return off if off is not None and value_shares[int(off)] >= _SELDOM else float(value_shares.argmax())


def _event_channel(sensor: SensorSpec, settings: SensorSettings, states: Axis, step_s: float) -> Channel:
    with under("per_hour"):
        rates = row(settings.per_hour, states, default=None) / 3600.0
        if not rates.max() > 1e-15:
            raise Problem("give at least one state a rate above 0")
    rates = np.maximum(rates, rates.max() * _LEAST_SHARE)
    implausible_s = min(max(_SURPRISING_EVENTS / rates.min(), _STALE_AFTER_S), _LONGEST_SILENCE_S)
    burst_s = _BURST_S if settings.persists is None else settings.persists
    stale_after_s = settings.stale_after or max(implausible_s, 5 * step_s)
    return EventChannel(sensor.name, rates, Timing(step_s, step_s, burst_s, stale_after_s, math.inf))


def _emission(sensor: SensorSpec, settings: SensorSettings, states: Axis, floor: float = 0.0) -> Emission:
    if settings.typical is not None:
        with under("typical"):
            typical = row(settings.typical, states, default=None, read=number)
        with under("spread"):
            shared = not isinstance(settings.spread, list | dict)
            spread = (
                np.full(len(typical), _spread(settings.spread))
                if shared
                else row(settings.spread, states, None, _spread)
            )
        return Bell(typical, spread)
    names, edges = sensor.values, settings.edges
    if sensor.kind == "event":
        names = tuple(str(count) for count in range(_count_columns(settings.likelihood)))
        edges = tuple(count + 0.5 for count in range(len(names) - 1))
    elif edges:
        names = settings.values or band_names(edges)
    with under("likelihood"):
        likelihood = likelihood_table(settings.likelihood, states, Axis("value", names))
    likelihood = likelihood * (1.0 - floor * len(names)) + floor
    return Bands(likelihood, edges) if edges else Choices(likelihood)


def _spread(written: Any) -> float:
    if (spread := number(written)) < 1e-15:
        raise Problem("write a spread above 0: how far readings usually are from the typical one")
    return spread


def _count_columns(likelihood: Any) -> int:
    first = likelihood[0] if isinstance(likelihood, list) and likelihood else None
    if not isinstance(first, list) or len(first) < 2:
        raise Problem("for an event, write `per_hour`, or a row per state with the chances of 0, 1, ...", "likelihood")
    return len(first)


def paid_reading(
    sensor: SensorSpec, model: ModelSettings, edges: tuple[float, ...]
) -> tuple[tuple[str, ...], Floats, tuple[float, ...]]:
    """The answers, likelihood and edges of a query that reads a sensor. It tells nothing until `fit` has run."""
    settings, states = model.sensors[sensor.name], Axis("state", tuple(model.states))
    if sensor.kind == "event":
        raise Problem("an event cannot be read on demand; name a sample or a level", "reads")
    if edges and (sensor.values or (settings.likelihood is not None and edges != settings.edges)):
        raise Problem("the sensor's own values or edges set the answers; drop this", "edges")
    emission = _emission(sensor, settings, states) if settings.has_numbers else None
    edges = edges or settings.edges or (emission.usual_edges() if isinstance(emission, Bell) else ())
    if not edges and not sensor.values:
        raise Problem(f"add `values` to sensor {sensor.name}, or `edges` here if it gives a number", "reads")
    answers = settings.values if settings.values and edges == settings.edges else sensor.values or band_names(edges)
    if emission is None:
        return answers, np.full((len(states.names), len(answers)), 1.0 / len(answers)), edges
    return answers, emission.between(edges) if isinstance(emission, Bell) else emission.likelihood, edges
