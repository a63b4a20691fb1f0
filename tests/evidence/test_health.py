import pytest
from tests.support.configs import Follower, model_from_yaml

from askwhen.evidence.base import Health

LEVEL = "{kind: level, likelihood: {empty: {on: 0.03}, occupied: {on: 0.8}}}"
EVENT = "{kind: event, per_hour: {empty: 0.5, occupied: 20}}"
NUMBER = "{kind: sample, typical: [450, 800], spread: 100, stuck_after: 2h}"


def room(sensor):
    states = "{empty: {lasts: 3h}, occupied: {lasts: 1h}}"
    return Follower(model_from_yaml(f"{{step: 2m, states: {states}, sensors: {{motion: {sensor}}}}}"))


@pytest.mark.parametrize("word", ["unavailable", "unknown", "", "nan", None])
@pytest.mark.parametrize(("sensor", "reading"), [(LEVEL, "on"), (EVENT, 1), (NUMBER, 820)])
def test_offline_is_not_quiet(sensor, reading, word):
    follower = room(sensor).step(motion=reading)
    drifted = follower.belief
    for _ in range(31):
        drifted = drifted @ follower.spec.regimes[0].transitions
    follower.step(motion=word).hold(60)
    assert follower.belief == pytest.approx(drifted)
    assert follower.health("motion") == Health.OFFLINE
    assert follower.step(motion=reading).health("motion") == Health.OK


def test_a_level_that_falls_silent_while_on_is_stuck_and_its_evidence_ends():
    follower = room(LEVEL).step(motion="on").hold(60)
    assert follower.chance("occupied") > 0.9
    assert follower.hold(11 * 60).health("motion") == Health.STUCK
    assert follower.belief == pytest.approx(follower.spec.initial, abs=1e-3)


@pytest.mark.parametrize(
    ("values", "likelihood", "resting", "active"),
    [
        ("[clear, seen]", "[[0.97, 0.03], [0.2, 0.8]]", "clear", "seen"),
        ("[false, true]", "[[0.01, 0.99], [0.2, 0.8]]", True, False),
    ],
)
def test_only_a_level_away_from_its_resting_value_sticks(values, likelihood, resting, active):
    sensor = f"{{kind: level, values: {values}, likelihood: {likelihood}}}"
    assert room(sensor).step(motion=resting).hold(300).health("motion") == Health.OK
    assert room(sensor).step(motion=active).hold(300).health("motion") == Health.STUCK


def test_a_live_radar_may_hold_on_all_night():
    follower = room(LEVEL)
    for _ in range(9):
        follower.step(motion="on").hold(58)
        assert follower.health("motion") == Health.OK
    assert follower.chance("occupied") > 0.95


@pytest.mark.parametrize(("sensor", "reading"), [(LEVEL, "off"), (EVENT, 0)])
def test_silence_counts_until_a_sensor_is_stale(sensor, reading):
    follower = room(sensor).step(motion=reading).hold(24 * 60)
    assert follower.health("motion") == Health.OK
    assert follower.chance("occupied") < 0.06
    assert follower.hold(12 * 60).health("motion") == Health.STALE
    assert follower.belief == pytest.approx(follower.spec.initial, abs=1e-3)


def test_a_flapping_connection_adds_no_certainty():
    flapping = room(LEVEL)
    for _ in range(30):
        flapping.step(motion=None).step(motion="on")
    assert flapping.chance("empty") > room(LEVEL).step(60, motion="on").chance("empty") / 2


def test_a_frozen_number_is_stuck_until_it_moves():
    follower = room(NUMBER).hold(8 * 60, motion=820)
    assert follower.health("motion") == Health.STUCK
    assert follower.belief == pytest.approx(follower.spec.initial, abs=1e-3)
    assert follower.step(motion=821).health("motion") == Health.OK


@pytest.mark.parametrize(("sensor", "reading"), [(LEVEL, "on"), (EVENT, 3)])
def test_a_long_silence_may_be_crossed_in_strides(sensor, reading):
    follower = room(sensor).step(motion=reading)
    crossed = follower.stepper.cross_silence(follower.carry, 0.0, 90)
    assert crossed[0] == pytest.approx(follower.step(90).carry[0], rel=1e-6, abs=1e-9)
