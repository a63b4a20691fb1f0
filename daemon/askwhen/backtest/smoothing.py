"""Beliefs with hindsight, on which a model that asks about the past is scored."""

from collections.abc import Iterator, Sequence

import numpy as np

from askwhen.arrays import Bools, Floats, Ints
from askwhen.backtest.history_data import History
from askwhen.backtest.steps import Steps
from askwhen.backtest.tables import Moment, moments, rescaled
from askwhen.specs.model import ModelSpec


def asks_about_past(spec: ModelSpec) -> bool:
    return any(query.about == "past" for query in spec.queries)


def answer_likelihoods(spec: ModelSpec) -> Floats:
    """[query, answer, state]. A last answer, which -1 selects, stands for none and says nothing."""
    most_answers = max((len(query.answers) for query in spec.queries), default=0)
    likelihoods = np.ones((len(spec.queries), most_answers + 1, len(spec.states)))
    for rows, query in zip(likelihoods, spec.queries, strict=True):
        rows[: len(query.answers)] = query.likelihood.T
    return likelihoods


def look_back(filtered: Sequence[tuple[Moment, Floats]], entity_count: int) -> Iterator[tuple[Moment, Floats]]:
    """Smooth beliefs [entity, policy, state] that were filtered through these moments, latest first."""
    shape = (entity_count, *filtered[0][1].shape[1:])
    later, following = np.ones(shape), np.ones((entity_count, shape[-1], shape[-1]))
    for moment, beliefs in reversed(filtered):
        entities = moment.entities
        tables = following[entities]
        surprise = later[entities] / (beliefs @ tables + 1e-200)
        smoothed = rescaled(beliefs * (surprise @ tables.transpose(0, 2, 1)))
        later[entities], following[entities] = smoothed, moment.transitions
        yield moment, smoothed


def smoothed_timeline(
    spec: ModelSpec, history: History, steps: Steps, answers: Ints, answered: Bools
) -> tuple[Floats, Ints]:
    """Beliefs [cell, state] and actions [cell], given all readings and the answers that were paid for."""
    heard = np.vstack([np.where(answered, answers, -1), np.full(len(spec.queries), -1)])  # and a last, silent cell
    told = answer_likelihoods(spec)[np.arange(len(spec.queries)), heard].prod(axis=1)
    entity_count = len(history.entities)
    latest = np.tile(spec.initial, (entity_count, 1, 1))
    filtered = []
    for moment in moments(spec, history, steps, np.ones(entity_count, bool), told):
        beliefs = rescaled(moment.forward(latest[moment.entities]) * told[moment.cells, None])
        latest[moment.entities] = beliefs
        filtered.append((moment, beliefs))
    timeline, actions = np.empty(told[:-1].shape), np.empty(len(steps), np.int64)
    for moment, beliefs in look_back(filtered, entity_count):
        timeline[moment.cells] = beliefs[:, 0]
        actions[moment.cells] = (beliefs[:, 0] @ spec.regimes[moment.regime].action_costs.T).argmin(axis=1)
    return timeline, actions
