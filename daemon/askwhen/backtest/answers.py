"""The answer that each query would get at each labelled step."""

import numpy as np
from numpy.typing import NDArray

from askwhen.arrays import Floats, Ints
from askwhen.backtest.history_data import History
from askwhen.backtest.steps import Steps
from askwhen.specs.model import ModelSpec
from askwhen.specs.query import QuerySpec
from askwhen.text import stable_hash

_BLOCK_CELLS = 1 << 13  # fits the processor's cache


def draw_answers(spec: ModelSpec, history: History, steps: Steps, seed: int = 0) -> Ints:
    """[cell, query]: from the query's column, or else drawn from the label. -1 with no label, or if none would come.

    A draw depends on the seed, the query, the entity and the step, and on no other row.
    """
    entity_keys = np.array([stable_hash(entity) for entity in history.entities], np.uint64)
    answers = np.empty((len(steps), len(spec.queries)), np.int64)
    for index in range(len(spec.queries)):
        answers[:, index] = steps.latest(history.answers[:, index])
    for start in range(0, len(steps), _BLOCK_CELLS):
        block = slice(start, start + _BLOCK_CELLS)
        cell_keys = _scrambled(entity_keys[steps.entity[block]] + steps.step[block].astype(np.uint64))
        for query, given in zip(spec.queries, answers[block].T, strict=True):
            given[:] = _completed(query, given, steps.labels[block], cell_keys, seed)
    return answers


def _completed(query: QuerySpec, given: Ints, labels: Ints, cell_keys: NDArray[np.uint64], seed: int) -> Ints:
    shares, drawn = _shares(cell_keys, f"{seed}/answer/{query.name}"), np.zeros_like(labels)
    for bound in query.likelihood.cumsum(axis=1).T[:-1]:
        drawn += bound[labels] <= shares
    comes = (labels >= 0) & (_shares(cell_keys, f"{seed}/comes/{query.name}") < query.answer_chance)
    return np.where(comes, np.where(given >= 0, given, drawn), -1)


def _shares(cell_keys: NDArray[np.uint64], purpose: str) -> Floats:
    """A uniform number in [0, 1) per cell."""
    return (_scrambled(cell_keys ^ np.uint64(stable_hash(purpose))) >> np.uint64(11)).astype(np.float64) / 2.0**53


def _scrambled(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
