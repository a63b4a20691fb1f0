"""Histories drawn from a model in the exact form, where the model is known to be right."""

import copy

import numpy as np

from askwhen.backtest.history_data import History
from askwhen.backtest.history_write import format_times
from askwhen.config.load import config_from_document
from askwhen.planning.lookahead_beliefs import draw

START_S = 1_767_571_200.0  # Monday 5 January 2026


def draw_history(config, entities, steps, seed=0):
    """A labelled row for every step of every entity, from the config's only model."""
    ((name, spec),) = config.site.models.items()
    dice = np.random.default_rng(seed)
    states = [draw(np.tile(spec.initial[:, None], entities), dice)]
    for _ in range(steps - 1):
        states.append(draw(spec.regimes[0].transitions[states[-1]].T, dice))
    labels = np.concatenate(states)
    readings = np.empty((len(labels), len(spec.sensors)), np.float32)
    for column, sensor in enumerate(config.document["models"][name].get("sensors", {}).values()):
        readings[:, column] = draw(np.array(sensor["likelihood"])[labels].T, dice)
    times = np.repeat(START_S + spec.step_s * np.arange(steps), entities)
    return History(
        entities=tuple(f"e{index}" for index in range(entities)),
        entity=np.tile(np.arange(entities), steps),
        times=times,
        time_texts=format_times(times),
        readings=readings,
        labels=labels,
        answers=np.full((len(labels), len(spec.queries)), -1),
        sensors=spec.sensors,
    )


def with_query(config, responders=None, **changes):
    """The config with these keys set on each of its queries."""
    document = copy.deepcopy(config.document) | {"responders": responders or {}}
    for model in document["models"].values():
        for query in model["queries"].values():
            query.update(changes)
    return config_from_document(document)
