"""A textbook hidden Markov model, by expectation-maximisation. It needs no labels if the config has numbers."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from askwhen.arrays import Floats, Readings
from askwhen.config.compile import left_to_fit
from askwhen.evidence.base import Step
from askwhen.inference.update import weigh
from askwhen.learning.candidate import Candidate, Section, Study, rounded_chances
from askwhen.learning.dynamics import transitions_of
from askwhen.learning.plain_sensors import fitted_sensor, separation
from askwhen.learning.scan import Posterior, smoothed
from askwhen.learning.timeline import FOLDS, step_through

_LANE_STEPS = 128
_MOST_ROUNDS = 25
_MOST_WORK = 6e7  # table entries over all rounds
_SETTLED = 0.001  # mean change in the posterior


def plain(study: Study) -> Candidate:
    timeline = study.timeline
    posterior = _expected_states(study)
    held_out = np.empty((*study.tested.shape[:2], *study.dynamics.transitions.shape), dtype=np.float32)
    folds = timeline.folds
    for fold in range(FOLDS):
        study.progress("cross-validating a plain model", fold / FOLDS)
        if len(steps := np.flatnonzero(folds == fold)):
            others = posterior._replace(marginals=posterior.marginals * (folds != fold)[:, None])
            stretch = slice(steps[0], steps[-1] + 1)
            held_out[:, stretch] = _tables(study, _section(study, others), study.tested, stretch)
    return Candidate("plain hidden Markov model", _section(study, posterior), held_out, _importance(study, posterior))


def as_written(study: Study) -> Candidate:
    """A complete config's own numbers, so that fitting does not make a good model worse."""
    tables = _tables(study, study.section, study.tested, slice(None))
    return Candidate("the config's own numbers", study.section, tables, _importance(study, study.dynamics.posterior))


def _importance(study: Study, posterior: Posterior) -> dict[str, float]:
    timeline = study.timeline
    weights = posterior.marginals[timeline.watched]
    return {
        sensor.name: separation(column[timeline.watched], weights)
        for sensor, column in zip(study.sensors, timeline.readings.T, strict=True)
        if sensor.name not in study.idle
    }


def _expected_states(study: Study) -> Posterior:
    timeline, posterior = study.timeline, study.dynamics.posterior
    if (timeline.labels >= 0).sum() > timeline.watched.sum() / 2:
        return posterior
    section = _section(study, posterior) if left_to_fit(study.settings) else study.section
    rounds = int(np.clip(_MOST_WORK / (len(timeline) * study.dynamics.transitions.size), 3, _MOST_ROUNDS))
    rounds = min(rounds, max(3, 100 // max(len(study.sensors), 1)))
    meant = None
    for done in range(rounds):
        study.progress("fitting a plain model", done / rounds)
        tables = study.chained(_tables(study, section, study.tested[:1], slice(None))[0])
        latest = smoothed(tables * timeline.told[:, None, :], timeline.first)
        meant = latest.marginals if meant is None else meant
        if done and _swapped(meant, latest.marginals):
            break
        change = np.abs(latest.marginals - posterior.marginals).sum(axis=1).mean()
        posterior, section = latest, _section(study, latest)
        if change < _SETTLED:
            break
    return posterior


def _swapped(meant: Floats, found: Floats) -> bool:
    """Whether the states now match those at the start better under other names."""
    overlap = np.sqrt(meant.T) @ np.sqrt(found)
    return bool(overlap[linear_sum_assignment(overlap, maximize=True)].sum() > 1.001 * overlap.trace())


def _section(study: Study, posterior: Posterior) -> Section:
    weights = posterior.marginals * study.timeline.watched[:, None]
    sensors = {sensor.name: fitted_sensor(study, sensor, weights) for sensor in study.sensors}
    section = study.section | {"sensors": sensors}
    scheduled = any(period.states or period.transitions for period in study.settings.schedule)
    if not scheduled or "transitions" in left_to_fit(study.settings):
        transitions = rounded_chances(transitions_of(posterior.moves + study.dynamics.prior_moves))
        section |= {"states": list(study.outline.states), "transitions": transitions}
    return section


def _tables(study: Study, section: Section, copies: Readings, stretch: slice) -> Readings:
    spec = study.compiled(section | {"adapt": False})

    def advance(step: Step, memory: Floats) -> tuple[Floats, Floats]:
        table = spec.evidence.table(step, memory)
        likelihoods = weigh(np.ones_like(table.log_likelihoods), table.log_likelihoods)[0] + 1e-12
        return (table.transitions * likelihoods[:, None, :]).reshape(len(memory), -1), table.memory

    first, usual = study.timeline.first[stretch], spec.regimes[0].transitions
    tables = step_through(advance, spec.evidence.initial_memory, copies[:, stretch], first, _LANE_STEPS)
    tables = tables.reshape(*tables.shape[:2], *usual.shape)
    if spec.schedule:
        ratios = np.array([(regime.transitions + 1e-12) / (usual + 1e-12) for regime in spec.regimes])
        tables *= ratios[np.frombuffer(spec.schedule.minutes, np.uint8)[study.minutes_of_week[stretch]]]
    return tables
