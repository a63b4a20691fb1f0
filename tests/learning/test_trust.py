import numpy as np
import pytest
from tests.support.configs import model_from_yaml

from askwhen.engine.stepper import Stepper
from askwhen.engine.valuation import Valuation
from askwhen.evidence import trust

ROOM = """
step: 1m
states: [empty, occupied]
transitions: [[0.99, 0.01], [0.02, 0.98]]
sensors:
  motion: {values: [off, on], likelihood: [[0.9, 0.1], [0.3, 0.7]]}
actions: {setback: [0, 2], condition: [1, 0]}
queries:
  look: {cost: 2}
"""


def follow(spec, cells, carry=None):
    """Cells are a reading and an answer for each step."""
    stepper = Stepper(spec)
    carry = stepper.initial_carry[None] if carry is None else carry
    for step in np.array(cells, np.float32):
        carry = stepper.step(carry, step[None], np.zeros((1, 1), bool), None, 0.0).carry
    return carry


def trust_in(spec, carry):
    return spec.evidence.trust(carry[:, 2:])[0]


def looks(reading, answer, times):
    return ([(reading, np.nan)] * 19 + [(reading, answer)]) * times


def test_a_model_in_the_exact_form_is_taken_literally_unless_it_adapts():
    literal, adapting = model_from_yaml(ROOM), model_from_yaml(ROOM, adapt=True)
    assert literal.evidence.trust(np.zeros((1, 0))) is None
    assert literal.audit_every_steps is None
    # The best fixed action costs 2/3 a step, and an audit 2.
    assert adapting.audit_every_steps == pytest.approx(300, abs=1)
    assert model_from_yaml(ROOM, adapt=True, audit_every="never").audit_every_steps is None


def test_beliefs_equal_those_of_the_chain_with_a_hidden_bit(monkeypatch):
    monkeypatch.setattr(trust, "_LEAN_GAIN", 0.0)
    monkeypatch.setattr(trust, "_MAX_DOUBT_RISE", 1e12)
    spec = model_from_yaml(ROOM, adapt=True)
    transitions, likelihood = spec.regimes[0].transitions, np.array([[0.9, 0.1], [0.3, 0.7]])
    rates = trust._FAILS_A_DWELL + trust._RECOVERS_A_DWELL
    usual = np.array([[trust._RECOVERS_A_DWELL], [trust._FAILS_A_DWELL]]) / rates
    kept = np.exp(-rates / trust.dwell_steps(transitions, spec.initial))
    cells = [(1, np.nan), (1, np.nan), (0, 0), (1, np.nan), (1, np.nan), (1, 1), (0, np.nan), (0, np.nan)]
    joint = usual * spec.initial  # [sound or misleading, state]
    for reading, answer in cells:
        joint = (kept * joint + (1 - kept) * usual * joint.sum(axis=0)) @ transitions
        sound = joint[0] * likelihood[:, reading]
        joint[0] = sound / sound.sum() * joint[0].sum()
        joint = joint * (1.0 if np.isnan(answer) else np.eye(2)[answer])
        joint /= joint.sum()
    carry = follow(spec, cells)
    np.testing.assert_allclose(carry[0, :2], joint.sum(axis=0), atol=1e-12)
    assert trust_in(spec, carry) == pytest.approx(joint[0].sum())


def test_surprising_answers_cost_trust_within_bounds_and_agreeing_ones_win_it_back():
    spec = model_from_yaml(ROOM, adapt=True)
    once, often = (follow(spec, looks(reading=1, answer=0, times=times)) for times in (1, 20))
    assert 0.4 < trust_in(spec, once) < 0.6
    assert 0.005 < trust_in(spec, often) < 0.05
    assert np.abs(often).max() <= 1.5
    assert follow(spec, [(1, np.nan)] * 10, often)[0, 1] < 0.2
    agreeing = (looks(reading=1, answer=1, times=1) + looks(reading=0, answer=0, times=1)) * 5
    assert trust_in(spec, follow(spec, agreeing, often)) > 0.95


def test_an_entity_that_has_lost_trust_is_asked_sooner():
    spec = model_from_yaml(ROOM, adapt=True)
    carries = np.vstack([follow(spec, looks(1, answer, times=5)) for answer in (1, 0)])
    values = Valuation(spec, set()).values(np.tile([0.67, 0.33], (2, 1)), 0, memory=carries[:, 2:])
    assert values[0, 0] < spec.queries[0].cost < values[1, 0]


def test_impossible_readings_and_answers_leave_finite_beliefs():
    sensors = {"motion": {"values": ["off", "on", "odd"], "likelihood": [[1, 0, 0], [0, 1, 0]]}}
    spec = model_from_yaml(ROOM, adapt=True, sensors=sensors, transitions=[[1, 0], [0, 1]], initial=[1, 0])
    carry = follow(spec, [(1, np.nan), (2, np.nan), (0, 1), (0, 0), (1, 0), (2, 1)])
    assert np.isfinite(carry).all()
    np.testing.assert_allclose(carry[0, :2], [0, 1], atol=1e-9)


def risky_logins(count):
    return [(np.nan, 1, np.nan, np.nan, np.nan)] * count


def follow_account(spec, cells, carry=None):
    """Cells are the three sensors, an answer, and that answer's effect."""
    stepper = Stepper(spec)
    carry = stepper.initial_carry[None] if carry is None else carry
    for step in np.array(cells, np.float32)[:, None]:
        carry = stepper.close(stepper.step(carry, step, np.zeros((1, 3), bool), None, 0.0).carry, step)
    return carry


@pytest.mark.parametrize("challenges", [1, 3, 6])
def test_passed_challenges_never_blind_a_model_to_a_takeover(challenges):
    spec = model_from_yaml("preset: account_takeover", adapt=True)
    passed = [(np.nan, np.nan, np.nan, 0, 0)]
    carry = follow_account(spec, (risky_logins(20) + passed * 2) * challenges)
    assert trust_in(spec, carry) < 0.5
    soon, later = (follow_account(spec, risky_logins(count), carry) for count in (3, 50))
    assert Valuation(spec, set()).values(soon[:, :2], 0, memory=soon[:, 2:])[0, 0] > spec.queries[0].cost
    assert spec.actions[(spec.regimes[0].action_costs @ later[0, :2]).argmin()] == "block"
    assert not carry[0, -2:].any(), "no lean goes against the takeover"


def test_locking_out_an_intruder_costs_no_trust():
    spec = model_from_yaml("preset: account_takeover", adapt=True)
    failed = [(np.nan, np.nan, np.nan, 1, 1)]
    carry = follow_account(spec, risky_logins(20) + failed + [(np.nan,) * 5] * 2)
    assert carry[0, 1] < 0.2
    assert trust_in(spec, carry) > 0.95


def test_an_alarm_needs_the_trust_at_which_sure_sensors_change_the_action():
    costs, shares = np.array([[0.0, 0.0, 20.0], [3.0, 4.0, 0.0]]), np.array([0.7, 0.29, 0.01])
    *others, needed = trust.alarm_trusts(costs, shares)
    beliefs = [weight * np.eye(3)[2] + (1 - weight) * shares for weight in (needed - 1e-6, needed + 1e-6)]
    assert [(costs @ belief).argmin() for belief in beliefs] == [0, 1]
    assert not any(others)
    assert not trust.alarm_trusts(1 - np.eye(3), shares).any()
