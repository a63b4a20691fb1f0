"""The engine over a history: what it may see, and how it is scored."""

from dataclasses import replace

import numpy as np
import pytest
from benchmarks.drawn import draw_history, with_query
from tests.support.backtests import room_config

from askwhen.backtest.answers import draw_answers
from askwhen.backtest.budget import meet_budget
from askwhen.backtest.run import run_backtest
from askwhen.backtest.steps import group_steps
from askwhen.engine.past import smoothed
from askwhen.engine.window import history_window
from askwhen.errors import InputError

ROOM = room_config()
CONFIGS = {
    "instant": ROOM,
    "slow and shared": with_query(ROOM, {"staff": {"capacity": 2}}, responder="staff", takes="2m", answer_chance=0.8),
    "adapting": room_config(adapt=True),
    "about the past": room_config(window="16m", queries={"look": {"cost": 0.5, "about": "past"}}),
}


def backtest(config, history, **options):
    return run_backtest(config.site, "room", history, **{"baselines": False} | options)


def rows_of(history, rows):
    columns = {name: getattr(history, name)[rows] for name in ("entity", "times", "readings", "labels", "answers")}
    return replace(history, time_texts=np.array(history.time_texts)[rows].tolist(), **columns)


def decisions(result):
    """[row, (action at the time, query)]"""
    return np.column_stack([result.replay.actions, result.replay.queries])[result.steps.row_cells]


@pytest.fixture(scope="module")
def history():
    drawn = draw_history(ROOM, entities=6, steps=150)
    dice = np.random.default_rng(1)
    drawn.labels[dice.random(len(drawn)) < 0.2] = -1
    return rows_of(drawn, dice.random(len(drawn)) < 0.9)


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_labels_are_seen_only_by_paying(config, history):
    honest = backtest(config, history)
    asked = decisions(honest)[:, 1] >= 0
    assert asked.sum() > 20
    assert (history.labels[asked] >= 0).all()
    flipped = np.where(history.labels >= 0, 1 - history.labels, -1)
    unseen = backtest(config, replace(history, labels=np.where(asked, history.labels, flipped)))
    assert np.array_equal(decisions(unseen), decisions(honest))
    assert np.array_equal(unseen.actions, honest.actions)
    assert not np.array_equal(decisions(backtest(config, replace(history, labels=flipped))), decisions(honest))


@pytest.mark.parametrize("name", ["instant", "slow and shared", "adapting"])
def test_cutting_a_history_short_changes_no_earlier_decision(name, history):
    earlier = history.times < np.median(history.times)
    whole = decisions(backtest(CONFIGS[name], history))
    assert np.array_equal(decisions(backtest(CONFIGS[name], rows_of(history, earlier))), whole[earlier])


def test_neither_the_order_of_rows_nor_other_entities_matter(history):
    whole = decisions(backtest(ROOM, history))
    some = np.random.default_rng(0).permutation(np.flatnonzero(history.entity != 2))
    assert np.array_equal(decisions(backtest(ROOM, rows_of(history, some))), whole[some])


def test_drawn_answers_follow_the_likelihood_and_the_answer_chance():
    spec = with_query(ROOM, answer_chance=0.7).site.models["room"]
    history = draw_history(ROOM, entities=200, steps=200)
    steps = group_steps(spec, history)
    answers = draw_answers(spec, history, steps)[:, 0]
    assert (answers >= 0).mean() == pytest.approx(0.7, abs=0.01)
    lit = [answers[(steps.labels == state) & (answers >= 0)].mean() for state in (0, 1)]
    assert lit == pytest.approx([0.05, 0.9], abs=0.01)
    assert not np.array_equal(answers, draw_answers(spec, history, steps, seed=1)[:, 0])


def test_a_querys_column_gives_the_answer(history):
    result = backtest(ROOM, replace(history, answers=np.ones_like(history.answers)))
    assert (result.beliefs[result.replay.queries >= 0, 1] > 0.5).all()


def test_a_slow_answer_changes_nothing_until_it_comes():
    config = with_query(room_config(sensors={}), cost=0.01, takes="3m")
    history = draw_history(config, entities=1, steps=4)
    dark, lit = (backtest(config, replace(history, answers=np.full((4, 1), answer))) for answer in (0, 1))
    assert dark.replay.queries[:3].tolist() == [0, -1, -1]
    assert np.array_equal(dark.beliefs[:3], lit.beliefs[:3])
    assert dark.beliefs[3, 1] < 0.3 < 0.7 < lit.beliefs[3, 1]


def test_rows_in_one_step_count_once_with_the_latest_label():
    history = draw_history(ROOM, entities=1, steps=4)
    history = replace(history, times=history.times[0] + np.array([40.0, 10, 50, 60]), labels=np.array([1, 0, -1, -1]))
    result = backtest(ROOM, history)
    assert result.steps.labels.tolist() == [1, -1]
    assert result.steps.label_rows[0] == 0
    assert result.labelled_steps == 1


def test_past_queries_are_scored_on_the_smoothed_timeline(history):
    result = backtest(CONFIGS["about the past"], history)
    bought = np.where(result.replay.answered, result.answers, -1)[result.steps.row_cells]
    rows = history.entity == 3
    window = history_window(result.spec, history.times[rows], history.readings[rows], bought[rows])
    cells = result.steps.row_cells[rows]
    assert (bought[rows] >= 0).any()
    assert result.beliefs[cells] == pytest.approx(smoothed(window)[result.steps.step[cells] - window.first_step])
    assert np.array_equal(result.actions, (result.beliefs @ window.action_costs[0].T).argmin(axis=1))


def test_a_schedule_sets_the_costs_that_are_scored():
    night = {"during": "00:00-01:00", "actions": {"setback": [5, 5], "condition": [7, 7]}}
    config = room_config(actions={"setback": [1, 1], "condition": [2, 2]}, schedule=[night])
    result = backtest(config, draw_history(config, entities=1, steps=120), baselines=True)
    assert result.engine.cost == result.baselines["never"].cost == 3


def test_a_budget_is_met_by_raising_the_price():
    history = draw_history(ROOM, entities=40, steps=60)
    free = backtest(ROOM, history)
    budget = free.queries_a_day(free.engine) / 2
    met = meet_budget(lambda factor: backtest(ROOM, history, price_factor=factor), budget)
    assert 0.85 * budget < met.queries_a_day(met.engine) <= budget
    assert met.spec.price_factor > 1
    assert meet_budget(lambda _: free, 3 * budget) is free
    with pytest.raises(InputError, match="no price gets below"):
        meet_budget(lambda _: free, budget)
