import itertools

import numpy as np
import pytest

from askwhen.evidence.learned import odds_of_moving, scored_tables
from askwhen.inference.filter import forward_filter
from askwhen.learning.descent import Windows, filter_gradient
from askwhen.learning.scan import before_answers, drawn_path, filtered, restarted, smoothed


def enumerated(tables):
    """Each path, with the state before the first step, and its chance."""
    paths = np.array(list(itertools.product(range(tables.shape[1]), repeat=len(tables) + 1)))
    weights = tables[np.arange(len(tables)), paths[:, :-1], paths[:, 1:]].prod(axis=1)
    return paths, weights / weights.sum()


@pytest.mark.parametrize("length", [1, 2, 7, 100, 1001])
def test_the_filter_in_lanes_equals_the_plain_one(length):
    tables = np.random.default_rng(length).random((length, 3, 3)) ** 8
    np.testing.assert_allclose(filtered(tables), forward_filter(np.ones(3) / 3, tables).beliefs, atol=1e-12)


def test_the_smoother_equals_enumeration():
    first = np.arange(6) % 4 == 0
    tables = restarted(np.random.default_rng(0).random((6, 3, 3)), first, np.array([0.7, 0.2, 0.1]))
    paths, chances = enumerated(tables)
    posterior = smoothed(tables, first)
    pairs = np.zeros((6, 3, 3))
    for step in range(6):
        np.add.at(pairs[step], (paths[:, step], paths[:, step + 1]), chances)
    np.testing.assert_allclose(posterior.marginals, pairs.sum(axis=1), atol=1e-12)
    np.testing.assert_allclose(posterior.moves, pairs[~first].sum(axis=0), atol=1e-12)


def test_drawn_paths_follow_the_posterior():
    tables = np.random.default_rng(1).random((3, 2, 2)) ** 2
    paths, chances = enumerated(tables)
    expected = np.bincount(paths[:, 1:] @ [4, 2, 1], chances)
    generator = np.random.default_rng(0)
    drawn = np.bincount([drawn_path(tables, generator) @ [4, 2, 1] for _ in range(1500)], minlength=8) / 1500
    np.testing.assert_allclose(drawn, expected, atol=0.04)


def test_training_descends_the_loss_of_the_tables_that_the_engine_runs():
    generator = np.random.default_rng(2)
    steps, states = 9, 3
    odds = odds_of_moving(generator.dirichlet(np.ones(states), states) / 2 + np.eye(states) / 2)
    start, initial = generator.dirichlet(np.ones(states), 2)
    scores, told = generator.normal(size=(steps, 3, states)), generator.random((steps, states))
    answers = np.where(np.arange(steps)[:, None] % 3 == 1, told, 1.0)
    first = np.arange(steps) == 5

    def loss(scores):
        tables = restarted(scored_tables(scores.reshape(steps, -1).T, odds), first, initial)
        tables[0] = start @ tables[0]
        return -np.log((before_answers(tables, answers) * told).sum(axis=1) + 1e-3).sum()

    windows = Windows(told[..., None], answers[..., None], first[:, None, None], np.ones(1))
    gradient, _ = filter_gradient(scores[..., None], odds, start[:, None], initial[:, None], windows)
    nudges = 1e-6 * np.eye(scores.size).reshape(-1, *scores.shape)
    numerical = [(loss(scores + nudge) - loss(scores - nudge)) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(gradient.ravel(), numerical, atol=1e-7)
