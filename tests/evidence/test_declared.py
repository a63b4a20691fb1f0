import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from tests.support.configs import Follower, model_from_yaml

from askwhen.evidence.base import Step
from askwhen.evidence.emissions import Bell

ROOM = """
step: 1m
states: {empty: {lasts: 3h}, occupied: {lasts: 1h}}
sensors:
  radar: {kind: level, likelihood: {empty: {on: 0.1}, occupied: {on: 0.8}}}
  noise: {kind: sample, likelihood: {empty: {quiet: 0.8, loud: 0.2}, occupied: {quiet: 0.4}}}
  co2: {kind: sample, typical: {empty: 450, occupied: 700}, spread: 150}
  lux: {kind: level, edges: [0.7, 100], likelihood: {empty: [0.6, 0.3, 0.1], occupied: [0.2, 0.3, 0.5]}}
  door: {kind: event, per_hour: {empty: 0.5, occupied: 4}}
"""


def room(*sensors, **changes):
    lines = [line for line in ROOM.splitlines() if not line.startswith(" ") or line.split(":")[0].strip() in sensors]
    return Follower(model_from_yaml("\n".join(lines), **changes))


def test_the_exact_form_is_a_textbook_hmm():
    umbrella = Follower(
        model_from_yaml("""
        step: 1d
        states: [rain, dry]
        transitions: [[0.7, 0.3], [0.3, 0.7]]
        sensors: {umbrella: {values: [yes, no], likelihood: [[0.9, 0.1], [0.2, 0.8]]}}
        """)
    )
    seen = [umbrella.step(umbrella=word).chance("rain") for word in ("yes", "yes", "no", "yes", "yes")]
    assert seen == pytest.approx([0.8181818182, 0.8833570413, 0.1906679397, 0.7307940046, 0.8673388896], abs=1e-9)


def test_a_level_matches_enumeration_of_its_redraws():
    follower, values = room("radar"), [1, 1, 0, 0, 1, 1]
    for value in values:
        follower.step(radar=value)
    moves, likelihood = follower.spec.regimes[0].transitions, np.array([[0.9, 0.1], [0.2, 0.8]])
    kept, weights = np.exp(-1 / 10), np.zeros(2)
    for path in itertools.product((0, 1), repeat=len(values)):
        weight = follower.spec.initial[path[0]] * likelihood[path[0], values[0]]
        for t in range(1, len(values)):
            fresh = likelihood[path[t], values[t]]
            held = kept * (values[t] == values[t - 1]) + (1 - kept) * fresh
            weight *= moves[path[t - 1], path[t]] * (held if path[t] == path[t - 1] else fresh)
        weights[path[-1]] += weight
    assert follower.belief == pytest.approx(weights / weights.sum(), rel=1e-4)


@pytest.mark.parametrize(("sensor", "value"), [("radar", "on"), ("noise", "loud"), ("co2", 680), ("lux", 300)])
def test_repeats_do_not_pile_up_certainty(sensor, value):
    slow = room(sensor).hold(180, **{sensor: value}).chance("empty")
    fast = room(sensor, step="10s").hold(180, **{sensor: value}).chance("empty")
    assert 0.005 < slow < 0.3
    assert fast == pytest.approx(slow, rel=0.15)


def test_a_repeated_level_is_the_same_as_a_held_one():
    assert room("radar").step(radar="on").hold(30).belief == pytest.approx(room("radar").hold(31, radar="on").belief)


def test_halving_the_step_barely_changes_the_belief():
    def story(step):
        follower = room("radar", "co2", "door", step=step)
        for radar, co2, doors, minutes in [
            ("off", 470, 0, 30),
            ("on", 520, 1, 6),
            ("off", 640, 2, 8),
            ("off", 500, 0, 20),
        ]:
            start = follower.steps * follower.spec.step_s
            follower.step(radar=radar, co2=co2, door=doors)
            follower.hold(minutes - (follower.steps * follower.spec.step_s - start) / 60, co2=co2)
            yield follower.chance("occupied")

    assert list(story("30s")) == pytest.approx(list(story("1m")), abs=0.02)


def test_a_zero_in_a_history_is_the_same_as_live_silence():
    assert room("door").step(door=1).hold(90).belief == pytest.approx(room("door").step(door=1).hold(90, door=0).belief)


def test_silence_is_evidence():
    assert room("door").hold(60).chance("occupied") < 0.1 < room("door").spec.initial[1]


def test_a_burst_says_less_than_as_many_events_apart():
    def odds(count):
        belief = room("door").step(door=count).belief
        return belief[1] / belief[0]

    assert odds(1) < odds(2) < odds(20) < odds(1) * 8**3
    assert odds(1e15) < 1e6


def test_events_with_no_bursts_are_poisson():
    sensors = {"door": {"kind": "event", "per_hour": [30, 240], "persists": 0}}
    for count in (0, 1, 7):
        follower = room(sensors=sensors).step(door=count)
        weights = follower.spec.initial * stats.poisson.pmf(count, [0.5, 4])
        assert follower.belief == pytest.approx(weights / weights.sum(), rel=1e-9)


def test_an_exact_event_counts_silence_as_zero_and_caps_large_counts():
    sensors = {"door": {"kind": "event", "likelihood": [[0.9, 0.1], [0.5, 0.5]]}}
    assert room(sensors=sensors, initial=[0.5, 0.5]).step().chance("empty") == pytest.approx(0.9 / 1.4)
    assert room(sensors=sensors, initial=[0.5, 0.5]).step(door=5).chance("empty") == pytest.approx(0.1 / 0.6)


def test_a_number_on_an_edge_falls_in_the_band_above():
    assert room("lux").step(lux=0.7).belief == pytest.approx(room("lux").step(lux=50).belief)


def test_the_bell_is_students_t():
    typical, spread = np.array([1.0, 5.0]), np.array([2.0, 0.5])
    bell, oracle = Bell(typical, spread), stats.t(4, typical, spread)
    gap = bell.log_likelihoods(np.array([3.0, -40.0])) - oracle.logpdf([[3.0], [-40.0]])
    assert gap == pytest.approx(gap[0, 0])
    assert bell.between([4.0])[:, 0] == pytest.approx(oracle.cdf(4.0))


def test_a_wild_number_proves_nothing():
    follower = room("co2").step(co2=1e15)
    assert follower.belief == pytest.approx(follower.spec.initial, abs=1e-6)


def test_the_belief_recovers_from_a_likelihood_of_zero():
    follower = room(
        states=["empty", "occupied"],
        transitions=[[1, 0], [0, 1]],
        sensors={"beam": {"values": ["clear", "broken"], "likelihood": [[1, 0], [0.9, 0.1]]}},
    )
    assert follower.step(beam="broken").chance("empty") == 0
    assert follower.step(10_000, beam="clear").chance("empty") > 0.999


FULL_ROOM = model_from_yaml(ROOM)
NUMBERS = st.floats(-1e15, 1e15) | st.none()
READINGS = st.fixed_dictionaries(
    {},
    optional={
        "radar": st.sampled_from(["on", "off", None]),
        "noise": st.sampled_from(["quiet", "loud", None]),
        "co2": NUMBERS,
        "lux": NUMBERS,
        "door": st.floats(0, 1e15) | st.none(),
    },
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(READINGS, max_size=8))
def test_any_readings_give_a_belief(story):
    follower = Follower(FULL_ROOM)
    for readings in story:
        follower.step(**readings)
    assert follower.belief.sum() == pytest.approx(1)
    assert not np.isnan(follower.carry).any()


def test_entities_do_not_affect_each_other_or_the_memory_given():
    random, evidence = np.random.default_rng(0), FULL_ROOM.evidence
    memory = np.tile(evidence.initial_memory, (20, 1))
    for _ in range(4):
        readings = random.choice([0, 1, np.nan], (20, 5)).astype(np.float32)
        offline, first, before = random.random((20, 5)) < 0.1, random.random(20) < 0.2, memory.copy()
        together = evidence.table(Step(readings, offline, first, 0.0, 0), memory)
        np.testing.assert_array_equal(memory, before)
        for row in range(20):
            one = slice(row, row + 1)
            alone = evidence.table(Step(readings[one], offline[one], first[one], 0.0, 0), memory[one])
            for part, whole in zip(alone, together, strict=True):
                np.testing.assert_allclose(part, whole[one])
        memory = together.memory
