"""A sensor's numbers in each state, in the form in which a person would write them."""

import numpy as np

from askwhen.arrays import Floats, Readings
from askwhen.config.tables import Axis, band_names, likelihood_table, number, row
from askwhen.learning.candidate import Section, Study, rounded, rounded_chances
from askwhen.learning.usual import failure_limits
from askwhen.specs.sensor import SensorSpec

# The config's own numbers, or else those of all states together, count as this many readings of each state.
_GIVEN_READINGS = 20.0
_POOLED_READINGS = 2.0
_SEPARATION_BANDS = 8


def fitted_sensor(study: Study, sensor: SensorSpec, weights: Floats) -> Section:
    """`weights` [step, state] is how much each step counts for each state."""
    settings, written = study.settings.sensors[sensor.name], study.section["sensors"][sensor.name]
    column = study.timeline.readings[:, study.sensors.index(sensor)]
    known = np.isfinite(column)
    if settings.has_numbers and not known.any():
        return dict(written)
    if not settings.has_numbers and sensor.kind != "level" and sensor.name not in study.idle:
        written = written | failure_limits(study, sensor)
    readings, weights = column[known].astype(float), weights[known]
    # A sensor that can tell nothing gets the same numbers in every state.
    given = settings.has_numbers and sensor.name not in study.idle
    if sensor.name in study.idle:
        weights = np.ones_like(weights)
    states = Axis("state", study.outline.states)
    extra = _GIVEN_READINGS if given else _POOLED_READINGS

    def by_state(numbers: Floats, digits: int = 4) -> Section:
        return dict(zip(states.names, rounded(numbers, digits), strict=True))

    if sensor.kind == "event" and settings.likelihood is None:
        hours = study.outline.step_s / 3600
        usual = row(settings.per_hour, states) * hours if given else (readings.sum() + 0.5) / (len(readings) + 1)
        rates = (readings @ weights + extra * usual) / (weights.sum(axis=0) + extra)
        return {**written, "per_hour": by_state(rates / hours + 1e-9)}
    if sensor.kind != "event" and not sensor.values and not settings.edges:
        typical, spread = _bells(readings, weights, extra, _given_bells(written, states) if given else None)
        if not settings.has_numbers and settings.persists is None and sensor.name not in study.idle:
            gap_steps = float(np.median(np.diff(np.flatnonzero(known))))
            written = written | {"persists": study.span(gap_steps * _echoes(readings, weights, typical, spread))}
        return {**written, "typical": by_state(typical, 7), "spread": by_state(spread)}
    names = sensor.values or settings.values or (band_names(settings.edges) if settings.edges else ())
    if sensor.kind == "event":
        names = tuple(map(str, range(len(settings.likelihood[0]))))
    edges = np.array(settings.edges or np.arange(1, len(names)) - 0.5, dtype=np.float32)
    counts = _counts(edges.searchsorted(column[known], side="right"), weights, len(names))
    pooled = (counts.sum(axis=0) + 1) / (counts.sum() + len(names))
    counts += extra * (likelihood_table(settings.likelihood, states, Axis("value", names)) if given else pooled)
    rows = rounded_chances(counts / counts.sum(axis=1, keepdims=True))
    if isinstance(settings.likelihood, dict):  # a list would be taken literally, as independent readings
        rows = {state: dict(zip(names, own, strict=True)) for state, own in zip(states.names, rows, strict=True)}
    return {**written, "likelihood": rows}


def with_paid_readings(study: Study, section: Section) -> Section:
    """The study's section with numbers for each query that reads a sensor: the sensor's in `section`, if the history
    has its readings, and otherwise from the query's own answers."""
    sensors, queries = dict(study.section["sensors"]), dict(study.section.get("queries") or {})
    for answers, query in zip(study.timeline.answers.T, study.outline.queries, strict=True):
        settings = study.settings.queries[query.name]
        if settings.reads is None:
            continue
        sensors[settings.reads] = section["sensors"][settings.reads]
        if settings.reads in study.idle and settings.likelihood is None and (answers >= 0).any():
            weights = study.dynamics.posterior.marginals[answers >= 0]
            counts = _counts(answers[answers >= 0], weights, len(query.answers)) + _POOLED_READINGS * query.likelihood
            likelihood = rounded_chances(counts / counts.sum(axis=1, keepdims=True))
            queries[query.name] = queries[query.name] | {"likelihood": likelihood}
    return study.section | {"sensors": sensors} | ({"queries": queries} if queries else {})


def separation(column: Readings, weights: Floats) -> float:
    """What one reading tells about the state, in nats, less what chance alone would show."""
    known = np.isfinite(column)
    readings = column[known]
    edges = np.unique(readings)
    if len(edges) < 2:
        return 0.0
    if len(edges) > 8 * _SEPARATION_BANDS:
        edges = np.unique(np.quantile(readings, np.linspace(0, 1, _SEPARATION_BANDS + 1)))
    joint = _counts(edges.searchsorted(readings), weights[known], len(edges) + 1) / len(readings) + 1e-15
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
    return float((joint * np.log(joint / apart)).sum() - joint.size / len(readings))


def _counts(codes: np.typing.NDArray[np.intp], weights: Floats, size: int) -> Floats:
    return np.array([np.bincount(codes, own, size) for own in weights.T], dtype=float)


def _echoes(readings: Floats, weights: Floats, typical: Floats, spread: Floats) -> float:
    """How many readings tell as much as one independent reading, given how alike neighbouring errors are."""
    errors = (weights * np.tanh((readings[:, None] - typical) / spread)).sum(axis=1)
    likeness = np.clip(errors[1:] @ errors[:-1] / (errors @ errors + 1e-12), 0.0, 0.98)
    return float((1 + likeness) / (1 - likeness))


def _given_bells(written: Section, states: Axis) -> tuple[Floats, Floats]:
    spread = (
        written["spread"] if isinstance(written["spread"], list | dict) else [written["spread"]] * len(states.names)
    )
    return row(written["typical"], states, read=number), row(spread, states)


def _bells(
    readings: Floats, weights: Floats, extra: float, given: tuple[Floats, Floats] | None
) -> tuple[Floats, Floats]:
    """Each state's centre and scale of Student's t with 4 degrees of freedom."""
    low, centre, high = np.percentile(readings, [2, 50, 98]) if len(readings) else (0.0, 0.0, 0.0)
    width = (high - low) / 4 or (len(readings) and readings.std()) or 1.0
    usual, usual_spread = given or (np.full(weights.shape[1], centre), np.full(weights.shape[1], width))
    typical, spread = usual, usual_spread
    for _ in range(6):
        pulls = weights * 5 / (4 + ((readings[:, None] - typical) / spread) ** 2)
        typical = (readings @ pulls + extra * usual) / (pulls.sum(axis=0) + extra)
        squares = (pulls * (readings[:, None] - typical) ** 2).sum(axis=0)
        spread = np.sqrt((squares + extra * usual_spread**2) / (weights.sum(axis=0) + extra))
    return typical, np.maximum(spread, max(width / 20, 1e-12))
