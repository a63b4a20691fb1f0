"""Fits several kinds of model, and keeps the one that is cheapest on steps that it was not trained on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from askwhen.backtest.history import History
from askwhen.config.compile import left_to_fit
from askwhen.config.compile_regimes import compile_regimes, has_dynamics
from askwhen.config.load import Config
from askwhen.config.model_settings import ModelSettings
from askwhen.errors import InputError
from askwhen.learning.candidate import Candidate, Section, Study, rounded
from askwhen.learning.dynamics import fit_dynamics, label_changes
from askwhen.learning.faults import with_faults
from askwhen.learning.filling import filled_in
from askwhen.learning.plain import as_written, plain
from askwhen.learning.plain_sensors import with_paid_readings
from askwhen.learning.scan import drawn_path, filtered
from askwhen.learning.timeline import Timeline, lay_out
from askwhen.learning.trial import Trial, clear_winner, try_out
from askwhen.learning.weighted import MAX_FEATURE_CELLS, sensorless, weighted
from askwhen.specs.sensor import SensorSpec

NO_READINGS = "has no readings"
MAX_STATES = 32
MAX_CHANNELS = 500  # each number, event and value of a sensor is one
_LEAST_STEPS = 50
_LEAST_LABELS = 20
_LEAST_CHANGES = 2
_LEAST_CHANGES_OVER_GIVEN = 12  # before a model from labels alone may replace the config's own numbers
_DOUBTED_ERRORS = 1.0
_MOST_STEPS = 400_000
_MOST_TABLE_ENTRIES = 12_000_000
_PRICE_FACTORS = (1.0, 0.4, 0.65, 1.5, 2.3, 3.5)


@dataclass(frozen=True, eq=False)
class Fitted:
    study: Study
    section: Section  # the model as it goes into the config
    trials: list[Trial]  # the winner first
    validated: bool  # against labels; otherwise the figures are the model's own account


def fit(
    config: Config, name: str, history: History, progress: Callable[[str, float], None] = lambda *_: None
) -> Fitted:
    """`progress` is told each stage's name and the share of it that is done."""
    study = _study(config, name, history, progress)
    timeline = study.timeline
    changes = label_changes(timeline)
    validated = bool(timeline.labelled.sum() >= _LEAST_LABELS and changes >= _LEAST_CHANGES)
    is_dense = validated and (timeline.labels[timeline.scored] >= 0).all()
    textbook = plain(study)
    study = replace(study, section=with_paid_readings(study, textbook.section))
    queries = {key: study.section[key] for key in ("queries",) if key in study.section}
    candidates = [replace(textbook, section=textbook.section | queries)]
    is_complete = not left_to_fit(study.settings)
    if validated and is_complete and set(study.idle.values()) <= {NO_READINGS}:
        candidates.append(as_written(study))
    # Labels alone say nothing of a state that they never name, where the config's numbers do.
    all_named = (timeline.told[timeline.labelled] > 0.9).any(axis=0).all()
    taught = study
    if not is_complete or (validated and all_named and changes >= _LEAST_CHANGES_OVER_GIVEN):
        unusable = {*study.idle, *_paid_only(study.settings)}
        if useful := [sensor for sensor in study.sensors if sensor.name not in unusable]:
            weights = weighted(study, useful)
            if not is_dense and (filled := filled_in(study, weights, candidates)):
                taught, weights = filled, weighted(filled, useful)
            candidates.insert(0, weights)
        # States filled in between sparse labels miss what only the sensors saw, which would flatter having none.
        if is_dense or not useful:
            candidates.append(sensorless(study))
    # Where there is still no label, a path that fits the labels and the first candidate stands in for the truth.
    tables = study.chained(candidates[0].held_out[0]) * timeline.told[:, None, :]
    truth = np.where(taught.timeline.labels >= 0, taught.timeline.labels, drawn_path(tables, np.random.default_rng(3)))
    # A price tuned on states that were filled in would only suit the filling.
    price_factors = _PRICE_FACTORS if is_dense else (study.settings.price_factor,)
    trials = []
    for done, candidate in enumerate(candidates):
        progress("costing the candidates", done / len(candidates))
        trials.append(try_out(study, candidate, truth, price_factors))
    costs = np.array([trial.block_costs for trial in trials])
    winner, cheapest = clear_winner(costs, _DOUBTED_ERRORS), int(costs.sum(axis=1).argmin())
    # Costs are noisy, but a method that also predicts the labels better is not cheaper by luck.
    if is_dense and _log_loss(study, candidates[cheapest]) < _log_loss(study, candidates[winner]):
        winner = cheapest
    trials.insert(0, trials.pop(winner))
    return Fitted(study, _finished(study, trials[0]), trials, validated)


def _log_loss(study: Study, candidate: Candidate) -> float:
    """Of the held-out labels, under a filter that is told none of them."""
    beliefs, labels = filtered(study.chained(candidate.held_out[0])), study.timeline.labels
    return float(-np.log(beliefs[labels >= 0, labels[labels >= 0]] + 1e-12).mean())


def _study(config: Config, name: str, history: History, progress: Callable[[str, float], None]) -> Study:
    outline, states = config.outlines[name], len(config.outlines[name].states)
    channels = sum(len(sensor.values) or 1 for sensor in history.sensors)
    if states > MAX_STATES or channels > MAX_CHANNELS:
        limits = f"{MAX_STATES} states and {MAX_CHANNELS} sensors, counting each value of a sensor as one"
        raise config.error(f"fit takes up to {limits}; merge some, or write the numbers in", "models", name)
    if not len(history):
        raise InputError("the history has no rows; record some first")
    max_steps = min(_MOST_STEPS, _MOST_TABLE_ENTRIES // states**2, MAX_FEATURE_CELLS // (30 * channels + 30))
    timeline = lay_out(history, outline, max_steps)
    section = _starting_section(config.settings.models[name], history.sensors)
    settings = ModelSettings.model_validate(section)
    _require_enough(timeline, settings)
    given = compile_regimes(settings, [[]])[0].transitions if has_dynamics(settings) else None
    dynamics = fit_dynamics(timeline, given)
    sensors = tuple(
        SensorSpec(own.name, own.kind, settings.sensors[own.name].values if own.values else (), own.combine)
        for own in history.sensors
    )
    faulty = with_faults(timeline.readings, sensors, dynamics.dwell_steps, np.random.default_rng(0))
    tested = np.stack([timeline.readings, faulty])
    tested[:, :, [sensor.name in _paid_only(settings) for sensor in sensors]] = np.nan
    idle = _idle_sensors(timeline, sensors)
    return Study(outline, section, settings, sensors, config.zone, timeline, dynamics, tested, idle, progress)


def _paid_only(settings: ModelSettings) -> set[str]:
    """Sensors whose readings a history may hold, but which cost a query when live."""
    read = {query.reads for query in settings.queries.values()}
    return {name for name, sensor in settings.sensors.items() if name in read and not sensor.every}


def _starting_section(settings: ModelSettings, sensors: tuple[SensorSpec, ...]) -> Section:
    """The model as written, less any earlier fit, and with the values that the history shows."""
    written = {}
    for sensor in sensors:
        own = dict(settings.written["sensors"][sensor.name] or {})
        if sensor.values and not own.get("values"):
            # A sensor that only ever said one word still needs a second.
            own["values"] = list(
                sensor.values if len(sensor.values) > 1 else (*sensor.values, f"not {sensor.values[0]:.60}")
            )
        written[sensor.name] = own
    section = {key: value for key, value in settings.written.items() if key != "learned"} | {"sensors": written}
    # The smoother overstates the doubt that adapting leaves, and a model that reviews the past would pay for it.
    reviews = any(query.about == "past" for query in settings.queries.values())
    return section | {"adapt": not reviews if settings.adapt is None else settings.adapt}


def _require_enough(timeline: Timeline, settings: ModelSettings) -> None:
    steps, labels, changes = int(timeline.present.sum()), int(timeline.labelled.sum()), label_changes(timeline)
    missing = left_to_fit(settings)
    if steps < (_LEAST_LABELS if labels else _LEAST_STEPS) or len(timeline) < _LEAST_STEPS:
        problem = f"its rows fall in {steps} of the model's steps, and fit needs at least {_LEAST_STEPS}"
        raise InputError(f"too little data in the history: {problem}; record for longer, or shorten `step`")
    if not missing or (labels >= _LEAST_LABELS and changes >= _LEAST_CHANGES):
        return
    fix = f"or write rough numbers for {', '.join(missing):.200} in the config, which fit then refines"
    if labels < _LEAST_LABELS:
        problem = f"{labels} steps have a label or an answer, and fit needs at least {_LEAST_LABELS}"
        raise InputError(f"too little data in the history: {problem}; fill in more of the `state` column, {fix}")
    problem = (
        f"its labels change state {'once' if changes else 'nowhere'}, and fit needs to see {_LEAST_CHANGES} changes"
    )
    raise InputError(f"too little data in the history: {problem}; record for longer, {fix}")


def _idle_sensors(timeline: Timeline, sensors: tuple[SensorSpec, ...]) -> dict[str, str]:
    idle = {}
    for sensor, column in zip(sensors, timeline.readings[timeline.present].T, strict=True):
        distinct = np.unique(column[np.isfinite(column)])
        if not len(distinct):
            idle[sensor.name] = NO_READINGS
        elif len(distinct) > 1:
            continue
        elif sensor.kind == "event":
            # Where a history has rows only for events, it is the steps without a row that tell.
            if not distinct[0]:
                idle[sensor.name] = "never fires"
            elif timeline.present[timeline.watched].all():
                idle[sensor.name] = "is always on: it fires at every step"
        else:
            reading = sensor.values[int(distinct[0])] if sensor.values else f"{distinct[0]:g}"
            idle[sensor.name] = f"is constant: always {'on (1)' if reading == '1' else reading}"
    return idle


def _finished(study: Study, winner: Trial) -> Section:
    section = dict(winner.candidate.section)
    learned = section.pop("learned", None)
    section["price_factor"] = winner.price_factor
    if learned is None:
        return section
    per_day = winner.queries_per_step * 86400 / study.outline.step_s
    expected = {"cost_per_step": rounded(winner.cost, 3), "queries_per_day": rounded(per_day, 3)}
    heading = {key: value for key, value in learned.items() if key not in ("weights", "sensors")}
    return section | {"learned": heading | {"expected": expected} | learned}
