"""The method that usually wins on real sensors: a weighted sum of features sets the odds of each change of state."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from askwhen.arrays import Floats, Readings
from askwhen.config.fields import parse_duration
from askwhen.config.learned import VERSION, LearnedSensor, compile_inputs
from askwhen.evidence.base import Step
from askwhen.evidence.learned import ROLES, odds_of_moving, scored_tables
from askwhen.evidence.learned_features import CLOCK_FEATURES, Feature, Features, clock_features
from askwhen.learning.candidate import Candidate, Section, Study, rounded, rounded_chances
from askwhen.learning.descent import ROUNDS, train
from askwhen.learning.faults import with_faults
from askwhen.learning.timeline import FOLDS, step_through
from askwhen.learning.usual import described_sensor
from askwhen.specs.sensor import SensorSpec

CLOCK = "time of day"
MAX_FEATURE_CELLS = 60_000_000
_MOST_COPIES = 6
_PENALTY_CHANGES = 1.6  # the changes of state, and not the rows, measure how much data there is
_LEAST_CLOCK_DAYS = 3
_LANE_STEPS = 1024
# Features of occurrences are mostly 0. They are not standardised, or a rare event would be fitted freely.
_OCCURRENCE_SCALE = 3.2
_SHARED_SCALE = 4.0


def sensorless(study: Study) -> Candidate:
    """The transitions alone, for where no sensor helps."""
    transitions = study.dynamics.transitions.astype(np.float32)
    tables = np.broadcast_to(transitions, (*study.tested.shape[:2], *transitions.shape))
    return Candidate("no sensors", _section(study, {}, {}), tables)


def weighted(study: Study, sensors: Sequence[SensorSpec]) -> Candidate:
    generator = np.random.default_rng(1)
    described = {sensor.name: described_sensor(study, sensor) for sensor in sensors}
    names, features = _features(study, described, generator)
    scales = _scales(names, features[0, study.timeline.watched], sensors)
    features *= scales.astype(np.float32)
    owners = [owner or (CLOCK if name in CLOCK_FEATURES else "") for owner, name in names]
    penalty = _PENALTY_CHANGES / (study.dynamics.posterior.changes.sum() + 10)
    rounds = itertools.count(1)
    tested = len(study.tested)
    weights = train(
        features[[0, *range(tested, len(features))]],
        np.unique(owners, return_inverse=True)[1],
        study.timeline,
        study.dynamics,
        penalty,
        generator,
        lambda: study.progress("training", next(rounds) / ROUNDS),
    )
    held_out = np.array([_held_out(study, copy, weights) for copy in features[:tested]], dtype=np.float32)
    importance, loss = {}, study.log_loss(held_out[0])
    for done, owner in enumerate(inputs := dict.fromkeys(filter(None, owners))):
        study.progress("weighing the sensors", done / len(inputs))
        without = weights * (np.array(owners) != owner)[:, None]
        importance[owner] = study.log_loss(_held_out(study, features[0], without)) - loss
    shared: dict[str, Any] = {}
    for (sensor, name), row in zip(names, weights.mean(axis=0) * scales[:, None], strict=True):
        home = described[sensor].setdefault("weights", {}) if sensor else shared
        home[name] = (row.round(3) + 0.0).reshape(len(ROLES), -1).tolist()
    return Candidate("weighted features", _section(study, described, shared), held_out, importance)


def _features(
    study: Study, described: dict[str, Section], generator: np.random.Generator
) -> tuple[list[Feature], Readings]:
    """[copy, step, feature] for the tested copies and then for more with faults."""
    timeline, step_s = study.timeline, study.outline.step_s
    inputs = compile_inputs({name: LearnedSensor(**own) for name, own in described.items()}, study.sensors, step_s)
    maker = Features(inputs, parse_duration(study.span(study.dynamics.dwell_steps)) / step_s)
    days = len(np.unique(timeline.times[timeline.labelled] // 86400))
    clock = CLOCK_FEATURES if days >= _LEAST_CLOCK_DAYS and step_s <= 6 * 3600 else ()
    names = [*maker.names, *((None, name) for name in clock)]
    count = np.clip(MAX_FEATURE_CELLS // (len(timeline) * len(names)) - len(study.tested), 1, _MOST_COPIES - 1)
    faulty = [with_faults(study.tested[0], study.sensors, study.dynamics.dwell_steps, generator) for _ in range(count)]

    def advance(step: Step, memory: Floats) -> tuple[Floats, Floats]:
        sensed, memory = maker.step(step, memory)
        return np.vstack([sensed, np.zeros((len(clock), len(memory)))]).T, memory

    study.progress("computing features", 0.0)
    copies = np.concatenate([study.tested, faulty])
    features = step_through(advance, maker.initial_memory, copies, timeline.first, _LANE_STEPS)
    if clock:
        features[:, :, len(maker.names) :] = clock_features()[study.minutes_of_week]
    return names, features


def _scales(names: Sequence[Feature], clean: Readings, sensors: Sequence[SensorSpec]) -> Floats:
    """What each feature is multiplied by while training, which sets how hard the penalty bears on it."""
    numbers = {sensor.name for sensor in sensors if sensor.kind != "event" and not sensor.values}
    scales = np.ones(len(names))
    for index, ((owner, name), size) in enumerate(zip(names, np.sqrt((clean * clean).mean(axis=0)), strict=True)):
        if owner is None:
            scales[index] = _SHARED_SCALE if name.startswith("anything") else 1.0
        elif name != "fresh":
            scales[index] = 1 / max(size, 0.2) if owner in numbers else _OCCURRENCE_SCALE
    return scales


def _held_out(study: Study, features: Readings, weights: Floats) -> Floats:
    ends = np.searchsorted(study.timeline.folds, np.arange(1, FOLDS))
    scores = [own.T.astype(np.float32) @ part.T for part, own in zip(np.split(features, ends), weights, strict=True)]
    return scored_tables(np.hstack(scores, dtype=float), odds_of_moving(study.dynamics.transitions))


def _section(study: Study, sensors: dict[str, Section], weights: Section) -> Section:
    timeline = study.timeline
    learned = {
        "version": VERSION,
        "step": study.section["step"],
        "states": list(study.outline.states),
        "dwell": study.span(study.dynamics.dwell_steps),
        "observed_share": rounded(timeline.present[timeline.watched].mean(), 3),
        "weights": weights,
        "sensors": sensors,
    }
    section: Section = study.section | {
        "states": list(study.outline.states),
        "transitions": rounded_chances(study.dynamics.transitions),
    }
    if section.get("schedule"):
        # The clock's features take over from scheduled transitions. Scheduled costs stay.
        costs = [period for period in section["schedule"] if period.get("actions")]
        section["schedule"] = [{"during": period["during"], "actions": period["actions"]} for period in costs]
    return section | {"learned": learned}
