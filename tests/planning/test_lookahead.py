"""The lookahead planner against exact solutions of small cases."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from askwhen.inference.tables import normalised
from askwhen.planning.lookahead import Ask, predict, solve

COSTS = np.array([[0.0, 3.0], [1.0, 0.0]])
MOVES = np.array([[0.97, 0.03], [0.06, 0.94]])
# Silence, then two readings.
SENSOR = np.array([[0.5, 0.33, 0.17], [0.5, 0.17, 0.33]])
TABLES = MOVES * SENSOR.T[:, None, :]
OBSERVED = np.array([False, True, True])
START = np.array([2 / 3, 1 / 3])
NOISY = np.array([[0.9, 0.1], [0.15, 0.85]])
GRID = np.column_stack([1 - np.linspace(0, 1, 601), np.linspace(0, 1, 601)])


def exact_values(asks, horizon=150):
    """Plain value iteration on a fine grid. It follows every sequence of readings while an answer is awaited."""

    def at(function, weights):
        total = weights.sum(axis=1)
        return total * np.interp(weights[:, 1] / np.maximum(total, 1e-300), GRID[:, 1], function)

    def risk(weights):
        return (weights @ COSTS.T).min(axis=1)

    @cache
    def future(to_go, idle_steps=0):
        """The cost from the next step on, with no query in its first `idle_steps`."""
        if to_go <= 0:
            return np.zeros(len(GRID))
        total = 0
        for table, observed in zip(TABLES, OBSERVED, strict=True):
            options = [risk(GRID) + future(to_go - 1, max(idle_steps - 1, 0))]
            if not idle_steps:
                options += [ask.cost + asking(ask, to_go - 1) for ask in asks if observed or not ask.only_observed]
            total = total + at(np.min(options, axis=0), GRID @ table)
        return total

    @cache
    def asking(ask, to_go):
        paths, total = [np.eye(2)], 0
        for _ in range(ask.delay_steps):
            total = total + sum(risk(GRID @ path) for path in paths)
            paths = [path @ table for path in paths for table in TABLES]
        effects = [np.eye(2)] * 2 if ask.effects is None else ask.effects
        endings = [
            (ask.answer_chance * told, effect, 1) for told, effect in zip(ask.likelihood.T, effects, strict=True)
        ]
        for told, effect, open_steps in [*endings, (1 - ask.answer_chance, np.eye(2), ask.expires_steps)]:
            later = future(to_go - ask.delay_steps, max(max(ask.gap_steps, open_steps) - 1 - ask.delay_steps, 0))
            for path in paths:
                weights = GRID * told @ path
                total = total + risk(weights) + at(later, weights @ effect)
        return total

    for to_go in range(horizon):
        future(to_go)
    return np.column_stack([risk(GRID) + future(horizon) - asking(ask, horizon) for ask in asks])


REPAIRS = np.array([np.eye(2), [[1.0, 0.0], [0.9, 0.1]]])
CASES = {
    "exact": [Ask(1.0, np.eye(2))],
    "noisy": [Ask(0.4, NOISY)],
    "late": [Ask(0.6, np.eye(2), delay_steps=2)],
    "often unanswered": [Ask(0.5, np.eye(2), answer_chance=0.6, expires_steps=8)],
    "changes the state": [Ask(1.0, NOISY, effects=REPAIRS)],
    "only when observed": [Ask(0.3, np.eye(2), only_observed=True)],
    "seldom": [Ask(0.3, np.eye(2), gap_steps=12)],
    "all at once": [Ask(0.4, NOISY, 2, 0.8, REPAIRS, True, 5, 7)],
    "two queries": [Ask(1.0, np.eye(2)), Ask(0.45, NOISY)],
}


@pytest.mark.parametrize("asks", CASES.values(), ids=CASES)
def test_values_match_value_iteration_on_a_grid(asks):
    exact = exact_values(asks)
    assert (exact > [ask.cost for ask in asks]).any()
    assert solve(TABLES, OBSERVED, COSTS, asks, start=START).values(GRID) == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(("dwell_steps", "price"), [(50, 2), (500, 5), (30_000, 20), (30_000, 1000)])
def test_with_no_sensors_it_finds_the_best_intervals_and_predicts_their_cost(dwell_steps, price):
    moves = np.eye(2) + np.array([[-1, 1], [2, -2]]) / dwell_steps
    drifts = [
        START + (known - START) * (1 - 3 / dwell_steps) ** np.arange(3 * dwell_steps)[:, None] for known in np.eye(2)
    ]
    losses = [np.append(0, (drift @ COSTS.T).min(axis=1).cumsum()) + price for drift in drifts]

    def cost(first, second):
        """Per step, when asking `first` steps after hearing one state and `second` after the other."""
        back, forth = drifts[1][second, 0], drifts[0][first, 1]
        return (back * losses[0][first] + forth * losses[1][second]) / (back * first + forth * second)

    intervals = np.unique(np.geomspace(1, 3 * dwell_steps - 1, 400).astype(int))
    best = cost(intervals[:, None], intervals).min()
    policy = solve(moves[None], np.array([True]), COSTS, [Ask(price, np.eye(2))], start=START)
    chosen = [1 + (policy.values(drift[1:])[:, 0] > price).argmax() for drift in drifts]
    assert cost(*chosen) < 1.01 * best
    prediction = predict(policy)
    assert prediction.cost_per_step == pytest.approx(best, rel=0.04)
    assert prediction.cost_never_asking == pytest.approx(2 / 3)


def test_a_prediction_waits_for_answers():
    ask = Ask(0.0, np.eye(2), delay_steps=4)
    prediction = predict(solve(MOVES[None], np.array([True]), COSTS, [ask], start=START))
    # A free query goes out every fifth step, so the latest answer is from 4 to 8 steps old.
    risks = [START @ (np.linalg.matrix_power(MOVES, age) @ COSTS.T).min(axis=1) for age in range(4, 9)]
    assert prediction.queries_per_step == pytest.approx([0.2], rel=0.02)
    assert prediction.cost_per_step == pytest.approx(np.mean(risks), rel=0.03)


def test_a_warm_start_changes_nothing_even_from_another_model():
    ask = Ask(1.0, NOISY)
    cold = solve(TABLES, OBSERVED, COSTS, [ask], start=START).values(GRID)
    for costs in (COSTS, 5 * COSTS):
        warm = solve(TABLES, OBSERVED, costs, [replace(ask, cost=3.0)], start=START)
        assert np.array_equal(solve(TABLES, OBSERVED, COSTS, [ask], start=START, warm=warm).values(GRID), cold)


def test_one_belief_is_valued_as_in_a_fleet():
    policy = solve(TABLES, OBSERVED, COSTS, CASES["two queries"], start=START)
    fleet = np.tile(GRID, (3, 1))
    singly = np.vstack([policy.values(belief[None]) for belief in fleet])
    assert policy.values(fleet) == pytest.approx(singly, abs=1e-9)
    assert policy.values(fleet[:0]).shape == (0, 2)


def test_splitting_a_reading_into_many_changes_no_value():
    shares = np.random.default_rng(0).dirichlet(np.ones(100))
    split = (TABLES[:, None] * shares[:, None, None]).reshape(-1, 2, 2)
    asks = CASES["only when observed"]
    values = solve(split, OBSERVED.repeat(100), COSTS, asks, start=START).values(GRID)
    assert values == pytest.approx(exact_values(asks), abs=0.02)


@pytest.mark.parametrize(
    "moves", [np.eye(3), np.roll(np.eye(3), 1, axis=1), np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]])]
)
@pytest.mark.parametrize("price", [0.0, 1.0])
def test_chains_that_never_mix_still_get_values(moves, price):
    asks = [Ask(price, np.eye(3)), Ask(price, np.full((3, 2), 0.5))]
    policy = solve(moves[None], np.array([False]), 1 - np.eye(3), asks, start=np.eye(3)[0])
    doubt, certainty = policy.values(normalised(np.array([[1.0, 1.0, 1.0], [0.0, 0.0, 1.0]])))
    assert doubt[0] > price
    assert [doubt[1], *certainty] == pytest.approx([0, 0, 0], abs=0.01)


def test_nothing_is_worth_asking_where_actions_cost_nothing():
    policy = solve(TABLES, OBSERVED, np.zeros((1, 2)), [Ask(0.0, np.eye(2))], start=START)
    assert not policy.values(GRID).any()
