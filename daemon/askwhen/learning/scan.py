"""The filter and the smoother over one long run of tables, in about 3√n numpy calls."""

import math
from typing import NamedTuple

import numpy as np

from askwhen.arrays import Bools, Floats, Ints
from askwhen.inference.update import predict, row_sums


class Posterior(NamedTuple):
    marginals: Floats  # [step, state]
    moves: Floats  # [from, to]: how often each is expected to have happened
    changes: Floats  # [step]: the chance that the state changed there


def restarted(tables: Floats, first: Bools, initial: Floats) -> Floats:
    """A copy with no zeros, in which each entity's first step sets out from `initial`."""
    tables = tables + np.float64(1e-30)
    tables[first] = (initial @ tables[first])[:, None, :]
    return tables


def filtered(tables: Floats) -> Floats:
    """Beliefs [step, state] from an even start. Lanes of steps are multiplied out side by side, then joined."""
    length, states, _ = tables.shape
    lane_steps = math.isqrt(length) + 1
    padding = np.broadcast_to(np.eye(states), (-length % lane_steps, states, states))
    by_offset = np.concatenate([tables, padding]).reshape(-1, lane_steps, states, states).swapaxes(0, 1)
    products = by_offset[0]
    for table in by_offset[1:]:
        products = products @ table
        products /= row_sums(products.reshape(len(products), -1))[:, None, None]
    starts = np.ones((len(products), states))
    for lane in range(1, len(products)):
        starts[lane] = _normalised(starts[lane - 1] @ products[lane - 1] + 1e-200)
    beliefs = np.empty((len(products), lane_steps, states))
    for offset, table in enumerate(by_offset):
        beliefs[:, offset] = starts = _normalised(predict(starts, table))
    return beliefs.reshape(-1, states)[:length]


def before_answers(tables: Floats, answers: Floats) -> Floats:
    """Each step's belief before its own answer, where `answers` [step, state] are likelihoods."""
    return _normalised(predict(_earlier(filtered(tables * answers[:, None, :])), tables))


def smoothed(tables: Floats, first: Bools) -> Posterior:
    later = _earlier(filtered(tables[::-1].swapaxes(1, 2)))[::-1]
    pairs = _earlier(filtered(tables))[:, :, None] * tables * later[:, None, :]
    pairs /= row_sums(pairs.reshape(len(pairs), -1))[:, None, None]
    changes = np.where(first, 0.0, 1.0 - np.einsum("tii->t", pairs)).clip(0.0)
    return Posterior(np.einsum("tij->tj", pairs), np.tensordot(~first, pairs, 1), changes)


def drawn_path(tables: Floats, generator: np.random.Generator) -> Ints:
    """One path of states [step], drawn from the posterior."""
    beliefs = filtered(tables)
    totals = np.cumsum(_earlier(beliefs)[:, :, None] * tables, axis=1)
    sources = (totals < totals[:, -1:] * generator.random(len(tables))[:, None, None]).sum(axis=1)
    path = [int(generator.choice(beliefs.shape[1], p=beliefs[-1]))]
    for source in sources[:0:-1].tolist():
        path.append(source[path[-1]])
    return np.array(path[::-1])


def _earlier(beliefs: Floats) -> Floats:
    return np.vstack([np.ones(beliefs.shape[1]), beliefs[:-1]])


def _normalised(weights: Floats) -> Floats:
    return weights / row_sums(weights)[..., None]
