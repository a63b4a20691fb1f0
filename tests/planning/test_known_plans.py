"""Window plans whose values are known from elsewhere."""

import numpy as np
import pytest
from pytest import approx
from tests.support.enumeration import Enumerated, Search, bits, umbrella

from askwhen.errors import InputError
from askwhen.inference.objectives import Confusion, PathEntropy, Risk, StateEntropy
from askwhen.inference.smoother import smooth
from askwhen.inference.tables import hmm_tables
from askwhen.planning.committee import model_learning_values
from askwhen.planning.conditional import plan_conditional
from askwhen.planning.myopic import myopic_values
from askwhen.planning.subset import plan_subset

WRONG = 1 - np.eye(2)


def one_step(belief):
    return smooth(belief, [np.eye(len(belief))])


@pytest.mark.parametrize(
    ("objective", "ends", "between", "middle"),
    [
        (PathEntropy(), 0.56469138, 0.67915945, 0.89024729),
        (StateEntropy(), 0.61650598, 0.77067962, 0.97848009),
        (Confusion(WRONG), 0.25631373, 0.33485126, 0.45590768),
        (Risk(WRONG), 0.13266111, 0.17958095, 0.30748358),
    ],
)
def test_one_query_on_the_umbrella(objective, ends, between, middle):
    prior, transitions, likelihoods = umbrella()
    chain = smooth(prior, hmm_tables(transitions, likelihoods))
    assert PathEntropy().step_losses(chain).sum() == approx(3.1983522310, abs=1e-9)
    assert myopic_values(chain, objective) == approx([ends, between, middle, between, ends], abs=5e-9)


@pytest.mark.parametrize(
    ("healthy", "ill", "information", "value"), [(0.5, 0.99, 0.044228, 0), (0.01, 0.5, 0.089726, 0.0155)]
)
def test_information_is_not_value(healthy, ill, information, value):
    chain, test = one_step([0.95, 0.05]), [[healthy, 1 - healthy], [ill, 1 - ill]]
    assert myopic_values(chain, StateEntropy(), test) == approx([information], abs=5e-7)
    assert myopic_values(chain, Risk(WRONG), test) == approx([value], abs=1e-9)


def test_confusion_can_rise():
    confusion = Confusion([[0, 1, 1], [1, 0, 100], [1, 100, 0]])
    assert myopic_values(one_step([0.5, 0.25, 0.25]), confusion, [[1, 0], [0, 1], [0, 1]]) == approx([-12])


def test_a_budget_split_too_early():
    steps, moves = 7, np.array([[0.9, 0.1], [0.1, 0.9]])
    chain = smooth([0.5, 0.5], hmm_tables(moves, np.ones((steps, 2))))
    assert steps / 2 + plan_conditional(chain, Risk(WRONG), budget=4).gain == approx(213517 / 31250, abs=1e-9)

    every = Enumerated(0, steps, 2)
    every.chances = 0.5 * moves[every.paths[:, :-1], every.paths[:, 1:]].prod(axis=1)
    every.action_costs = [WRONG] * steps
    best = Search(every, "risk", filtering=False).best_policy_gain(np.zeros(steps), 4)
    assert steps / 2 + best == approx(107248 / 15625, abs=1e-9)


def test_model_learning_is_the_information_between_answer_and_model():
    members = [Enumerated(seed, steps=4, states=3) for seed in range(3)]
    query = members[0].noisy_query
    values = model_learning_values([smooth(member.prior, member.tables) for member in members], query)
    for step, value in enumerate(values):
        joint = np.array([member.joint(member.chances, step) @ query for member in members]) / len(members)
        assert value == approx(bits(joint.sum(axis=0)) + bits(joint.sum(axis=1)) - bits(joint), abs=1e-9)


@pytest.mark.parametrize("planner", [plan_subset, plan_conditional])
@pytest.mark.parametrize("terms", [{"price": -1}, {"price": np.nan}, {"price": [1, 2]}, {"budget": -1}])
def test_bad_terms_are_named(planner, terms):
    with pytest.raises(InputError, match=next(iter(terms))):
        planner(one_step([0.5, 0.5]), StateEntropy(), **terms)


def test_a_query_needs_chances():
    with pytest.raises(InputError, match="sum to 1"):
        myopic_values(one_step([0.5, 0.5]), StateEntropy(), [[1, 1], [0, 1]])
