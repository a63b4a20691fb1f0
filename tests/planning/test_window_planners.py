"""Every window planner, objective and form against exhaustive search."""

from functools import cache

import numpy as np
import pytest
from pytest import approx
from tests.support.enumeration import OBJECTIVES, Enumerated, Search

from askwhen.inference.objectives import named_objective
from askwhen.inference.smoother import smooth
from askwhen.planning import conditional_smoothing
from askwhen.planning.conditional import plan_conditional
from askwhen.planning.myopic import myopic_values, plan_myopic
from askwhen.planning.subset import plan_subset

SIZES = [(1, 3), (2, 2), (3, 4), (4, 3), (5, 3), (6, 2)]  # steps, states

pytestmark = [
    pytest.mark.parametrize("filtering", [False, True], ids=["smoothing", "filtering"]),
    pytest.mark.parametrize("name", OBJECTIVES),
    pytest.mark.parametrize("seed", range(len(SIZES))),
]


@cache
def problem(seed, name, filtering):
    every = Enumerated(seed, *SIZES[seed])
    objective = named_objective(name, every.action_costs, every.confusion)
    return every, smooth(every.prior, every.tables), objective, Search(every, name, filtering)


def price_lists(every):
    """Free, different at each step, and with every third step barred."""
    return [np.zeros(every.steps), every.prices, np.where(np.arange(every.steps) % 3 == 1, np.inf, 0.15)]


def test_myopic(seed, name, filtering):
    every, chain, objective, search = problem(seed, name, filtering)
    for query in (np.eye(every.states), every.noisy_query):
        expected = [
            search.loss(()) - sum(every.weighted_loss(name, [(step, answer)], filtering) for answer in query.T)
            for step in range(every.steps)
        ]
        assert myopic_values(chain, objective, query, filtering=filtering) == approx(expected, abs=1e-9, rel=0)
    for prices in price_lists(every):
        plan = plan_myopic(myopic_values(chain, objective, filtering=filtering), prices)
        assert plan.gain == approx(search.best_subset_gain(prices, 1), abs=1e-9, rel=0)
        assert plan.gain == approx(search.subset_gain(plan.steps, prices), abs=1e-9, rel=0)


def test_subset(seed, name, filtering):
    every, chain, objective, search = problem(seed, name, filtering)
    for prices in price_lists(every):
        for budget in (None, *range(every.steps + 1)):
            plan = plan_subset(chain, objective, prices, budget, filtering=filtering)
            assert budget is None or len(plan.steps) <= budget
            assert plan.gain == approx(search.best_subset_gain(prices, budget), abs=1e-9, rel=0)
            assert plan.gain == approx(search.subset_gain(plan.steps, prices), abs=1e-9, rel=0)


def test_conditional(seed, name, filtering, monkeypatch):
    monkeypatch.setattr(conditional_smoothing, "_BATCH_NUMBERS", 120)
    every, chain, objective, search = problem(seed, name, filtering)
    for prices in price_lists(every):
        for budget in (None, 0, 1, 2, 3, 4):
            plan = plan_conditional(chain, objective, prices, budget, filtering=filtering)
            assert plan.gain == approx(search.followed_gain(plan, prices, budget), abs=1e-9, rel=0)
            best = search.best_policy_gain(prices, budget)
            if filtering or budget is None or budget <= 2:
                assert plan.gain == approx(best, abs=1e-9, rel=0)
            else:
                assert search.best_subset_gain(prices, budget) - 1e-9 <= plan.gain <= best + 1e-9
