import math

import numpy as np
import pytest
from tests.support.configs import model_from_yaml

from askwhen.specs.query import MustAsk, Rate

MODEL = """
step: 1m
states: {good: {lasts: 1d}, bad: {lasts: 2h}}
sensors:
  risk: {values: [low, high], likelihood: [[0.9, 0.1], [0.3, 0.7]]}
  heat: {typical: [20, 30], spread: 2}
  panic: {kind: event, per_hour: [0.01, 1]}
actions: {allow: [0, 10], block: [2, 0]}
"""


def query(**keys):
    return model_from_yaml(MODEL, queries={"ask": {"cost": 1} | keys, "call": {"cost": 9}}).queries[0]


def test_by_default_a_query_tells_the_state():
    plain = query()
    assert (plain.answers, plain.planner, plain.fresh_after_s, plain.otherwise) == (
        ("good", "bad"),
        "lookahead",
        0,
        None,
    )
    assert (plain.likelihood == np.eye(2)).all()
    assert (query(answers=["bad", "good"]).likelihood == np.eye(2)[::-1]).all()


def test_a_likelihood_by_name_equals_the_matrix():
    named = query(likelihood={"good": {"pass": 0.98}, "bad": {"fail": 0.95}})
    assert named.answers == ("pass", "fail")
    assert named.likelihood == pytest.approx(np.array([[0.98, 0.02], [0.05, 0.95]]))
    assert query(accuracy=0.9).likelihood == pytest.approx(np.array([[0.9, 0.1], [0.1, 0.9]]))


def test_a_noisy_repeat_is_fresh_at_once_only_in_the_exact_form():
    assert query(accuracy=0.9).fresh_after_s == 600
    assert query(likelihood=[[0.9, 0.1], [0.1, 0.9]]).fresh_after_s == 0


def test_a_paid_reading_takes_its_sensors_likelihood():
    assert query(reads="risk").answers == ("low", "high")
    assert query(reads="risk").likelihood == pytest.approx(np.array([[0.9, 0.1], [0.3, 0.7]]))
    banded = query(reads="heat", edges=[20])
    assert (banded.answers, banded.edges) == (("under 20", "20 or more"), (20,))
    assert banded.likelihood[0] == pytest.approx([0.5, 0.5])
    assert len(query(reads="heat").answers) == len(query(reads="heat").edges) + 1 > 4


@pytest.mark.parametrize(("keys", "seconds"), [({}, 300), ({"takes": "10m"}, 1800), ({"about": "past"}, 32 * 60)])
def test_default_expiry(keys, seconds):
    assert query(**keys).expires_s == seconds


def test_a_held_back_challenge_falls_back_on_the_safest_action():
    assert query(when="observed").otherwise == 1
    assert query(when="observed", otherwise="allow").otherwise == 0
    assert query(when="observed", otherwise=None).otherwise is None


def test_answers_change_the_state():
    assert query(then={"bad": "good"}).effects.tolist() == [[[1, 0], [0, 1]], [[1, 0], [1, 0]]]
    assert query(then={"bad": {"bad": {"good": 0.75}}}).effects[1].tolist() == [[1, 0], [0.75, 0.25]]


def test_limits_and_rules():
    rules = [
        {"sensor": "panic"},
        {"sensor": "risk", "value": "low"},
        {"sensor": "heat", "at_least": 60},
        {"state": "bad", "at_least": 0.5},
    ]
    limited = query(per_hour=2, per_day=0, quiet_hours="22:00-07:00", must_ask=rules, escalate_to="call")
    assert limited.rates == (Rate(2, 3600), Rate(0, 86400))
    assert (limited.quiet.at(6 * 3600), limited.quiet.at(7 * 3600), limited.escalate_to) == (1, 0, 1)
    assert limited.must_ask == (
        MustAsk(sensor=2, low=1, high=math.inf),
        MustAsk(sensor=0, low=0, high=0),
        MustAsk(sensor=1, low=60),
        MustAsk(state=1, low=0.5),
    )
