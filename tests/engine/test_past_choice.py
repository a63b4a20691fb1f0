"""The live choice of a past step, against the planners run on the whole window."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from tests.support.enumeration import OBJECTIVES

from askwhen.config.load import config_from_document
from askwhen.engine import past
from askwhen.engine.past import choose_past_step, smoothed
from askwhen.engine.window import history_window
from askwhen.inference.objectives import named_objective
from askwhen.inference.smoother import smooth
from askwhen.planning.conditional import plan_conditional
from askwhen.planning.myopic import myopic_values
from askwhen.planning.subset import plan_subset

STEPS = 16
ALL = np.ones(STEPS, bool)
MODEL = {
    "step": "1m",
    "states": ["out", "in"],
    "transitions": [[0.9, 0.1], [0.15, 0.85]],
    "sensors": {"noise": {"kind": "sample", "values": ["low", "high"], "likelihood": [[0.7, 0.3], [0.4, 0.6]]}},
    "actions": {"rest": [0.5, 2], "heat": [1, 0.25]},
    "queries": {"look": {"cost": 1}, "footage": {"cost": 1, "about": "past"}},
}
SPEC = config_from_document({"models": {"room": MODEL}}).model("room")


def window_with(answers=()):
    answered = np.full((STEPS, 2), -1)
    for step, state in answers:
        answered[step, 1] = state
    readings = np.random.default_rng(3).integers(2, size=(STEPS, 1)).astype(np.float32)
    return history_window(SPEC, 1.8e9 + 60.0 * np.arange(STEPS), readings, answered)


def footage(**changes):
    return replace(SPEC.queries[1], **changes)


def whole(window, name="risk"):
    return smooth(window.prior, window.tables), named_objective(name, window.action_costs, SPEC.confusion)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_myopic_asks_at_the_best_allowed_step_only_above_the_price(name):
    window, query = window_with(), footage(objective=name, price_per_bit=3.0)
    values = myopic_values(*whole(window, name)) * (3 if "entropy" in name else 1)
    allowed = ALL.copy()
    allowed[values.argmax()] = False
    second = np.argsort(values)[-2]
    assert choose_past_step(SPEC, query, window, allowed, values[second] - 1e-6) == (second, approx(values[second]))
    assert choose_past_step(SPEC, query, window, allowed, values[second] + 1e-6) is None
    assert choose_past_step(SPEC, query, window, ~ALL, 0.0) is None


@pytest.mark.parametrize("name", OBJECTIVES)
@pytest.mark.parametrize(("planner", "plan"), [("subset", plan_subset), ("conditional", plan_conditional)])
def test_stretches_between_answers_add_up_to_the_whole_plan(name, planner, plan):
    window, query, price = window_with([(7, 1)]), footage(planner=planner, objective=name), 0.2
    earlier, earlier_value = choose_past_step(SPEC, query, window, ALL, price)
    later, later_value = choose_past_step(SPEC, query, window, np.arange(STEPS) > 7, price)
    assert earlier < 7 < later
    assert earlier_value + later_value - 2 * price == approx(plan(*whole(window, name), price).gain)


@pytest.mark.parametrize("planner", ["myopic", "subset", "conditional"])
def test_answers_in_the_window_use_up_the_budget(planner):
    query, window = footage(planner=planner, budget=2), window_with([(7, 1)])
    values = myopic_values(*whole(window))
    assert choose_past_step(SPEC, query, window, ALL, 0.1) == (values.argmax(), approx(values.max()))
    assert choose_past_step(SPEC, query, window_with([(2, 0), (7, 1)]), ALL, 0.1) is None


def test_a_window_with_less_at_stake_than_the_price_is_not_planned(monkeypatch):
    window, planned = window_with(), []
    monkeypatch.setattr(past, "_first_step", lambda *problem: planned.append(problem) or (None, 0.0))
    at_stake = plan_subset(*whole(window)).gain
    choose_past_step(SPEC, footage(), window, ALL, at_stake + 1e-6)
    assert not planned
    choose_past_step(SPEC, footage(), window, ALL, at_stake - 1e-6)
    assert planned


def test_a_pick_at_the_newest_allowed_step_waits_unless_older_steps_are_at_stake():
    spec, allowed = replace(SPEC, window_steps=STEPS), np.arange(STEPS) <= 9
    window = window_with()
    window.action_costs[:5] = 0
    window.action_costs[10:] *= 10
    assert choose_past_step(spec, footage(), window, allowed, 0.1) is None
    assert choose_past_step(spec, footage(), window, allowed & (np.arange(STEPS) > 7), 0.1)[0] == 9
    window.action_costs[:5] = window.action_costs[5]
    assert choose_past_step(spec, footage(), window, allowed, 0.1)[0] == 9


def test_an_answer_revises_the_steps_before_it():
    before, after = smoothed(window_with()), smoothed(window_with([(7, 1)]))
    assert after[7] == approx([0, 1])
    assert (after[:7, 1] > before[:7, 1]).all()
