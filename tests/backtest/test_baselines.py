"""The baselines' own replay, against the engine and against a plain loop."""

from dataclasses import replace

import numpy as np
import pytest
from benchmarks.drawn import draw_history, with_query
from tests.support.backtests import room_config

from askwhen.backtest import baselines
from askwhen.backtest.answers import draw_answers
from askwhen.backtest.baselines import Rule, run_baselines, score_rules
from askwhen.backtest.run import run_backtest
from askwhen.backtest.steps import group_steps

ROOM = room_config()


def prepared(config, history):
    spec = config.site.models["room"]
    steps = group_steps(spec, history)
    return spec, history, steps, draw_answers(spec, history, steps)


def plain_cost(spec, history, answers, rule, delay_steps):
    """Filters the whole history again at every step, with the answers that have come by then."""
    sound, query = np.array([[0.65, 0.35], [0.35, 0.65]]), spec.queries[0]
    moves, costs = spec.regimes[0].transitions, spec.regimes[0].action_costs
    asked, total = [], 0.0

    def belief_at(now):
        belief = spec.initial
        for step in range(now + 1):
            belief = belief @ moves if step else belief
            if rule.uses_sensors:
                belief = belief * sound[:, int(history.readings[step, 0])]
            if step in asked and step + delay_steps <= now and answers[step, 0] >= 0:
                belief = belief * query.likelihood[:, answers[step, 0]]
        return belief / belief.sum()

    for now, label in enumerate(history.labels):
        rested = not asked or now - asked[-1] >= max(rule.period_steps, delay_steps)
        if rested and (costs @ belief_at(now)).min() > rule.threshold:
            asked.append(now)
        total += costs[(costs @ belief_at(now)).argmin(), label]
    return (total + len(asked) * query.cost) / len(history)


@pytest.mark.parametrize("delay_steps", [0, 3])
def test_rules_cost_what_a_plain_loop_says(delay_steps):
    config = with_query(ROOM, takes=f"{delay_steps}m", answer_chance=0.8)
    spec, history, steps, answers = prepared(config, draw_history(config, entities=1, steps=70, seed=2))
    rules = [
        Rule("never", threshold=np.inf),
        Rule("timer", period_steps=5),
        Rule("timer", period_steps=2, uses_sensors=False),
        Rule("threshold", threshold=0.45),
    ]
    scores = score_rules(spec, history, steps, answers, rules, np.ones(1, bool))
    expected = [plain_cost(spec, history, answers, rule, delay_steps) for rule in rules]
    assert [score.cost for score in scores] == pytest.approx(expected)
    assert len(set(expected)) == len(rules)


@pytest.mark.parametrize(("about", "adapt"), [("now", False), ("past", False), ("now", True)])
def test_never_asking_is_the_engine_with_a_query_too_dear_to_ask(about, adapt):
    door = {"kind": "event", "per_hour": {"empty": 1, "occupied": 20}}
    config = room_config(sensors={"door": door}, queries={"look": {"cost": 1e6, "about": about}}, adapt=adapt)
    history, dice = draw_history(ROOM, entities=3, steps=100), np.random.default_rng(0)
    # Rows that share a step, short gaps, a long one, and a sensor that goes offline.
    gaps_s = dice.choice([5, 60, 200], len(history)) + 1e6 * (np.arange(len(history)) == 150)
    counts = dice.choice([0, 0, 1, np.nan, -np.inf], history.readings.shape).astype(np.float32)
    history = replace(history, times=history.times[0] + gaps_s.cumsum(), readings=counts)
    result = run_backtest(config.site, "room", history)
    assert len(set(result.actions)) == 2
    assert not result.replay.query_counts.any()
    assert result.baselines["never"].cost == pytest.approx(result.engine.cost)


def test_rules_tuned_on_some_entities_are_scored_on_all(monkeypatch):
    inputs = prepared(ROOM, draw_history(ROOM, entities=100, steps=100))
    thorough = run_baselines(*inputs)
    monkeypatch.setattr(baselines, "_TUNING_STEPS", 3000)
    sampled = run_baselines(*inputs)
    assert sampled["never"] == thorough["never"]
    assert thorough["threshold"].cost <= sampled["threshold"].cost < 1.1 * thorough["threshold"].cost
    assert thorough["threshold"].cost < thorough["timer"].cost < thorough["never"].cost
