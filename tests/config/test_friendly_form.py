from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from scipy.linalg import expm
from tests.support.configs import Follower, model_from_yaml

from askwhen.config.compile import model_from_source
from askwhen.config.fields import parse_duration
from askwhen.config.schedule import minutes_of

ZONE = """
step: 30s
states:
  empty: {lasts: 4h, then: {staff: 99, intruder: 1}}
  staff: {lasts: 40m, then: empty}
  intruder: {lasts: 15m, then: empty}
actions:
  stand_down: {intruder: 2000/h}
  alarm: {empty: 100/h, staff: 5/m}
"""
SCHEDULE = [
    {"during": "mon-fri 08:00-18:00", "states": {"empty": {"lasts": "10m"}}},
    {"during": ["fri 17:00-09:00"], "actions": {"alarm": {"staff": 7}}},
]


@pytest.mark.parametrize("step_s", [0.1, 30, 86400])
def test_dwell_times_give_the_exponential_of_their_rates(step_s):
    rates = np.array([[-1, 0.99, 0.01], [1, -1, 0], [1, 0, -1]]) / [[14400], [2400], [900]]
    transitions = model_from_yaml(ZONE, step=step_s).regimes[0].transitions
    assert transitions == pytest.approx(expm(rates * step_s), rel=1e-9)


def test_costs_over_time_scale_with_the_step():
    costs = model_from_yaml(ZONE).regimes[0].action_costs
    assert costs == pytest.approx(np.array([[0, 0, 2000 / 120], [100 / 120, 2.5, 0]]))


def test_the_initial_belief_is_stationary():
    spec = model_from_yaml(ZONE)
    assert spec.initial == pytest.approx(np.array([240, 0.99 * 40, 0.01 * 15]) / 279.75)
    cycle = model_from_yaml("{step: 1m, states: [a, b, c], transitions: [[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]]}")
    assert cycle.initial == pytest.approx([0.25, 0.5, 0.25])


def test_the_forms_mix_state_by_state():
    spec = model_from_yaml("{step: 1m, states: {a: {lasts: 1h}, b: {}}, transitions: {b: {a: 0.25}}}")
    assert spec.regimes[0].transitions[1] == pytest.approx([0.25, 0.75])
    assert spec.regimes[0].transitions[0, 1] == pytest.approx(1 / 60, rel=0.15)


def test_a_schedule_follows_local_time_and_its_entries_overlap():
    spec = model_from_yaml(ZONE, timezone="Europe/Berlin", schedule=SCHEDULE)

    def busy_and_cost(local):
        time_s = datetime.fromisoformat(local).replace(tzinfo=ZoneInfo("Europe/Berlin")).timestamp()
        regime = spec.regimes[spec.regime_at(time_s)]
        return regime.transitions[0, 1] > 0.04, regime.action_costs[1, 1]

    assert busy_and_cost("2026-01-05 07:59") == (False, 2.5)
    assert busy_and_cost("2026-01-05 08:00") == busy_and_cost("2026-07-06 08:00") == (True, 2.5)
    assert busy_and_cost("2026-01-09 17:30") == (True, 7)
    assert busy_and_cost("2026-01-10 08:30") == (False, 7)


@pytest.mark.parametrize(
    ("period", "hours"),
    [("22:00-07:00", 63), ("Sat, Sunday", 48), ("fri-mon", 96), ("weekdays 9:00 - 24:00", 75), ("sun 23:00-01:00", 2)],
)
def test_periods(period, hours):
    assert minutes_of([period]).sum() == hours * 60


@pytest.mark.parametrize(
    ("text", "seconds"), [("1h30m", 5400), ("2 days", 172800), ("250ms", 0.25), (30, 30), ("1.5H", 5400)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("names", ["[false, true]", "[0, 1]", "[off, on]", "[no, yes]"])
def test_flags_and_numbers_work_as_names(names):
    spec = model_from_yaml(f"""
        step: 1m
        states: {names}
        transitions: [[0.9, 0.1], [0.1, 0.9]]
        sensors: {{switch: {{values: {names}, likelihood: [[0.8, 0.2], [0.2, 0.8]]}}}}
    """)
    assert spec.states == tuple(names.strip("[]").split(", "))
    assert Follower(spec).step(switch=True).belief == pytest.approx([0.2, 0.8])


def test_a_spec_is_rebuilt_from_its_source():
    spec = model_from_yaml("preset: intruder_zone", timezone="Asia/Tokyo", schedule=SCHEDULE)
    again = model_from_source(spec.source)
    assert "preset" not in spec.source
    assert (again.source, again.schedule) == (spec.source, spec.schedule)
    assert Follower(again).step(3, motion=1).carry == pytest.approx(Follower(spec).step(3, motion=1).carry)
