from dataclasses import replace

import numpy as np
import pytest
from benchmarks.drawn import draw_history
from benchmarks.fit_faults import aftermath, desk, fitted_site
from benchmarks.fit_quality import blurred, with_labels, with_own_answers
from tests.support.configs import Follower

from askwhen.config.compile import model_from_source
from askwhen.config.load import config_from_document
from askwhen.engine.window import history_window
from askwhen.errors import InputError
from askwhen.evidence.base import Health, Step
from askwhen.learning.fit import fit
from askwhen.learning.timeline import lay_out, step_through
from askwhen_sim.breakage import Breakage, break_sensor

LOGIN = {
    "step": "1m",
    "states": ["normal", "compromised"],
    "transitions": [[0.99, 0.01], [0.03, 0.97]],
    "sensors": {"risk": {"values": ["low", "high"], "likelihood": [[0.9, 0.1], [0.3, 0.7]]}},
    "queries": {"mfa": {"cost": 1, "answers": ["pass", "fail"], "likelihood": [[0.95, 0.05], [0.1, 0.9]]}},
}


@pytest.fixture(scope="module")
def mixed():
    """A fitted model with a sample, an event and a level."""
    config, history = desk(["number", "event", "word"], entities=2, steps=1500)
    config.document["models"]["desk"]["sensors"]["word"] = {"kind": "level", "values": ["quiet", "busy"]}
    config = config_from_document(config.document)
    fitted = fit(config, "desk", replace(history, sensors=config.outlines["desk"].sensors))
    assert "learned" in fitted.section
    return fitted


@pytest.fixture(scope="module")
def lone_number():
    return fitted_site(*desk(["number"], entities=2, steps=3000))


def test_live_traffic_gives_the_same_beliefs_as_a_history(mixed):
    spec = mixed.study.compiled(mixed.section)
    history = desk(["number", "event", "word"], entities=1, steps=300, seed=1)[1]
    live = history.readings.copy()
    live[live[:, 1] == 0, 1] = np.nan
    live[np.diff(live[:, 2], prepend=-1) == 0, 2] = np.nan
    recorded, heard = (history_window(spec, history.times, each).beliefs for each in (history.readings, live))
    assert np.ptp(recorded[:, 1]) > 0.8
    np.testing.assert_allclose(heard, recorded, atol=1e-12)


def test_an_entity_gets_the_same_table_alone_and_in_a_fleet(mixed):
    evidence = mixed.study.compiled(mixed.section).evidence
    readings = np.array([[450, 0, 0], [np.nan, 3, 1], [1e15, np.nan, np.nan]], np.float32)
    memory, offline = np.tile(evidence.initial_memory, (3, 1)), np.isnan(readings)
    together = evidence.table(Step(readings, offline, None, 0.0, 0), memory)
    assert np.isfinite(together.transitions).all()
    assert (memory == evidence.initial_memory).all()
    for row in range(3):
        alone = evidence.table(Step(readings[[row]], offline[[row]], None, 0.0, 0), memory[[row]])
        np.testing.assert_allclose(alone.transitions[0], together.transitions[row])


def test_health_names_each_failure(mixed):
    follower = Follower(mixed.study.compiled(mixed.section)).step(number=450, event=1, word="busy")
    assert [follower.health(sensor) for sensor in ("number", "event", "word")] == [Health.OK] * 3
    follower.step(1500, number=450).step(word="unavailable")
    assert [follower.health(name) for name in ("number", "event", "word")] == [
        Health.STUCK,
        Health.STALE,
        Health.OFFLINE,
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: {"step": "5m"}, "`step` changed after it was fitted"),
        (lambda model: {"states": ["occupied", "empty"]}, "`states` changed after it was fitted"),
        (lambda model: {"learned": model["learned"] | {"version": 2}}, "version 1"),
        (lambda model: {"sensors": model["sensors"] | {"number": {"kind": "event"}}}, "no such feature"),
        (lambda model: {"sensors": {}}, "unknown sensor"),
    ],
)
def test_an_edit_that_voids_the_weights_is_refused(mixed, change, message):
    with pytest.raises(InputError, match=message):
        config_from_document({"models": {"desk": mixed.section | change(mixed.section)}})


def test_a_stored_model_compiles_again(lone_number):
    spec = lone_number.models["desk"]
    beliefs = [Follower(each).step(5, number=620).belief for each in (spec, model_from_source(spec.source))]
    np.testing.assert_array_equal(*beliefs)


def test_after_a_shift_it_still_beats_the_best_timer_and_says_so(lone_number):
    sound = desk(["number"], entities=10, steps=1600, seed=1)[1]
    after = aftermath(lone_number, break_sensor(sound, Breakage("number", "shift"), np.random.default_rng(0)))
    assert after.cost < after.timer_cost
    assert after.flagged > 0.8


def test_after_one_of_two_sensors_dies_it_still_beats_the_best_timer_and_says_so():
    site = fitted_site(*desk(["number", "event"], entities=2, steps=3000))
    sound = desk(["number", "event"], entities=10, steps=1200, seed=1)[1]
    after = aftermath(site, break_sensor(sound, Breakage("number", "die"), np.random.default_rng(0)))
    assert after.cost < after.timer_cost
    assert after.flagged == 1


@pytest.mark.parametrize(
    "thin", [lambda _, history: with_labels(history, 0.05), with_own_answers], ids=["5%", "answers"]
)
def test_a_few_labels_are_enough_to_beat_a_timer_well(thin):
    config, history = desk(["number"], entities=2, steps=3000)
    later = desk(["number"], entities=20, steps=500, seed=1)[1]
    after = aftermath(fitted_site(config, thin(config, history)), later)
    assert after.cost < 0.75 * after.timer_cost


def test_without_labels_rough_numbers_are_refined_and_the_states_keep_their_meaning():
    truth = config_from_document({"models": {"login": LOGIN}})
    fitted = fit(blurred(truth), "login", with_labels(draw_history(truth, entities=10, steps=1500), 0))
    assert not fitted.validated
    np.testing.assert_allclose(fitted.section["sensors"]["risk"]["likelihood"], [[0.9, 0.1], [0.3, 0.7]], atol=0.04)
    np.testing.assert_allclose(fitted.section["transitions"], LOGIN["transitions"], atol=0.008)


def test_noisy_answers_alone_are_enough():
    truth = config_from_document({"models": {"login": LOGIN}})
    history, dice = draw_history(truth, entities=4, steps=1500), np.random.default_rng(0)
    fails = dice.random(len(history)) < np.where(history.labels == 1, 0.9, 0.05)
    answers = np.where(dice.random(len(history)) < 0.1, fails, -1)[:, None]
    bare = {key: LOGIN[key] for key in ("step", "states", "queries")} | {
        "sensors": {"risk": {"values": ["low", "high"]}}
    }
    site = fitted_site(
        config_from_document({"models": {"login": bare}}), replace(with_labels(history, 0), answers=answers)
    )
    later = draw_history(truth, entities=30, steps=400, seed=1)
    after = aftermath(site, later)
    assert after.cost < 0.6 * after.timer_cost


@pytest.mark.parametrize(("written", "adapts"), [({}, False), ({"adapt": True}, True)])
def test_a_model_that_reviews_the_past_adapts_only_if_told_to(written, adapts):
    model = LOGIN | {"queries": {"footage": {"cost": 1, "about": "past"}}} | written
    config = config_from_document({"models": {"login": model}})
    assert fit(config, "login", with_labels(draw_history(config, entities=1, steps=100), 0)).section["adapt"] is adapts


def test_a_state_that_is_never_seen_keeps_the_numbers_in_the_config():
    truth = config_from_document({"models": {"login": LOGIN}})
    history = draw_history(truth, entities=1, steps=400)
    readings = (np.arange(400) % 10 == 0).astype(np.float32)[:, None]
    section = fit(truth, "login", replace(history, labels=np.zeros(400, int), readings=readings)).section
    np.testing.assert_allclose(section["sensors"]["risk"]["likelihood"][1], [0.3, 0.7], atol=0.01)
    assert section["transitions"][1] == pytest.approx([0.03, 0.97], abs=0.001)


def test_silent_steps_are_filled_in_and_a_long_history_is_thinned():
    config, history = desk(["event", "number"], entities=1, steps=20_000)
    sent = history.readings[:, 0] > 0
    rows = {key: getattr(history, key)[sent] for key in ("entity", "times", "readings", "labels", "answers")}
    outline, span = config.outlines["desk"], slice(sent.argmax(), len(sent) - sent[::-1].argmax())
    timeline = lay_out(replace(history, **rows), outline, max_steps=50_000)
    np.testing.assert_array_equal(timeline.readings[:, 0], history.readings[span, 0])
    np.testing.assert_array_equal(timeline.times, history.times[span])
    thinned = lay_out(history, outline, max_steps=9000)
    assert len(thinned) <= 9000
    assert thinned.first.sum() == 2
    np.testing.assert_array_equal(thinned.labels, history.labels[np.isin(history.times, thinned.times)])


def test_lanes_carry_memory_across_their_ends_and_not_across_entities():
    readings, first = np.arange(1, 11, dtype=np.float32).reshape(1, 10, 1), np.arange(10) % 6 == 0
    previous = step_through(lambda step, memory: (memory, step.readings), np.zeros(1), readings, first, lane_steps=4)
    assert previous.ravel().tolist() == [0, 1, 2, 3, 4, 5, 0, 7, 8, 9]
