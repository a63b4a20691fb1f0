"""The fleet's lazy, checkpointed filter against the textbook recursion."""

import json

import numpy as np
import pytest
from tests.support.bench import MONDAY_NOON
from tests.support.models import login_model, login_site

from askwhen.config.load import config_from_document
from askwhen.engine.engine import Engine
from askwhen.engine.events import Batch, Observations
from askwhen.engine.window import history_window
from askwhen.service.pipeline import Work

MODEL = login_model()
TRANSITIONS, LIKELIHOOD = np.array(MODEL["transitions"]), np.array(MODEL["sensors"]["risk"]["likelihood"])


def textbook(factors, first, last):
    belief = np.array(MODEL["initial"])
    for step in range(first, last + 1):
        belief = (belief if step == first else belief @ TRANSITIONS) * factors.get(step, 1)
        belief /= belief.sum()
    return belief


def belief_of(site, entity):
    return list(site.entity(entity)["belief"].values())


@pytest.mark.parametrize("window", ["1m", "5m", "64m"])
@pytest.mark.parametrize("sweep", [False, True])
def test_any_order_and_lateness_gives_the_textbook_belief(window, sweep):
    site = config_from_document(login_site(model={"window": window, "queries": {}})).site
    engine, random = Engine(site), np.random.default_rng(1)
    fleet, latest, step = engine.fleets["login"], {name: {} for name in "abcde"}, 0
    for _ in range(150):
        step += random.choice([0, 1, 1, 1, 7, 300])
        now, count = MONDAY_NOON + 60 * step + 59.9, random.integers(1, 6)
        names = random.choice(list(latest), count).tolist()
        steps = step - random.integers(fleet.spec.window_steps, size=count) * random.integers(2, size=count)
        times, values = MONDAY_NOON + 60 * steps + 59 * random.random(count), random.integers(3, size=count)
        engine.process(
            Batch({"login": Observations(names, times, values[:, None].astype(np.float32))}, sweep=sweep), now
        )
        for name, its_step, time, value in zip(names, steps, times, values, strict=True):
            latest[name][its_step] = max(latest[name].get(its_step, ()), (time, value))
        for name in set(names):
            factors = {at: LIKELIHOOD[:, value] for at, (_, value) in latest[name].items()}
            expected = textbook(factors, min(factors), step)
            np.testing.assert_allclose(fleet.beliefs(fleet.rows([name]))[0], expected, atol=1e-9)
            np.testing.assert_allclose(fleet.windows(fleet.rows([name]))[0].beliefs[-1], expected, atol=1e-9)


def test_time_moves_the_belief_and_the_count_of_messages_does_not(bench):
    site = bench(login_site(model={"queries": {}}))
    site.observe("once", risk="high")
    for _ in range(5):
        site.observe("often", risk="high")
    site.wait(10)
    expected = textbook({0: LIKELIHOOD[:, 2]}, 0, 10)
    assert belief_of(site, "once") == pytest.approx(expected) == belief_of(site, "often")
    assert site.entity("often")["observations"] == 5


@pytest.mark.parametrize(("looked_minute", "lands_on"), [(None, 0), (2, 2)])
def test_an_answer_lands_on_the_step_that_it_is_about(bench, looked_minute, lands_on):
    site = bench(login_site())
    site.observe("ada", risk="high")
    site.wait(3)
    site.answer(site.requests[0], "fail", time=looked_minute and MONDAY_NOON + 60 * looked_minute)
    factors = {0: LIKELIHOOD[:, 2]}
    factors[lands_on] = factors.get(lands_on, 1) * np.array([0.02, 0.95])
    assert belief_of(site, "ada") == pytest.approx(textbook(factors, 0, 3))


def test_an_answer_changes_the_state_from_the_step_after_it_came(bench):
    site = bench(login_site({"then": {"fail": {"compromised": "normal"}}}))
    site.observe("ada", risk="high")
    site.wait(1)
    site.answer(site.requests[0], "fail")
    assert site.sent("outcome")[0]["action"] == "block"
    site.wait(1)
    assert belief_of(site, "ada") == pytest.approx(TRANSITIONS[0])


def test_an_observation_older_than_the_window_is_counted_and_not_used(bench):
    site = bench(login_site())
    site.observe("ada", risk="low")
    before = site.entity("ada")
    site.observe("ada", risk="high", time=site.now - 65 * 60)
    assert (site.rejected, site.entity("ada")) == (["too_late"], before)


@pytest.mark.parametrize("time", ["1970-01-01T00:02:00", "2099-01-01T00:00:00Z", "yesterday"])
def test_a_time_that_cannot_be_right_becomes_the_time_of_arrival(bench, time):
    site = bench(login_site())
    site.observe("ada", risk="high", time=time)
    assert (site.rejected, site.asked) == (["bad_time"], ["ada"])


def test_the_data_clock_gives_the_same_beliefs_in_one_message_as_in_many(bench):
    rows = [
        {"risk": risk, "time": MONDAY_NOON + 600 * at} for at, risk in enumerate(["high", "low", "mid", "high"] * 9)
    ]
    document = login_site(model={"queries": {}}, clock="data")
    together, apart = bench(document), bench(document)
    together.send("obs/login", [row | {"entity": "ada"} for row in rows])
    for row in rows:
        apart.observe("ada", **row)
    assert together.entity("ada") == apart.entity("ada")
    assert not together.rejected


def test_a_history_window_ends_on_the_same_belief():
    spec = config_from_document(login_site()).model("login")
    times, readings = MONDAY_NOON + np.array([200.0, 0, 190]), np.array([[2], [1], [0]], np.float32)
    window = history_window(spec, times, readings)
    assert window.beliefs[-1] == pytest.approx(textbook({0: LIKELIHOOD[:, 1], 3: LIKELIHOOD[:, 2]}, 0, 3))


def test_the_data_clock_gives_every_verdict_and_passes_over_a_mistyped_year(bench):
    site = bench(login_site(clock="data"))
    days = [0, 0.1, 365, 0.2, 300, 300.1]
    site.send(
        "obs/login",
        [{"entity": "a", "risk": "low", "reply": True, "time": MONDAY_NOON + 86400 * day} for day in days[:4]],
    )
    assert (len(site.sent("verdict")), site.rejected, site.engine.now) == (4, ["bad_time"], MONDAY_NOON + 86400 * 0.2)
    for day in days[4:]:
        site.observe("a", risk="low", time=MONDAY_NOON + 86400 * day)
    assert site.engine.now == MONDAY_NOON + 86400 * days[-1]


def test_an_answer_that_waited_out_downtime_lands_in_its_own_time_and_keeps_the_backlog(bench):
    site = bench(login_site())
    site.observe("ada", risk="high")
    site.now += 300 * 60
    waiting = [
        ("askwhen/answer", {"id": site.requests[0]["id"], "answer": "fail"}),
        ("askwhen/obs/login/ada", {"risk": "high", "time": MONDAY_NOON + 200 * 60}),
    ]
    for topic, payload in waiting:
        site.pipeline.cycle(Work([(site, [(topic, json.dumps(payload).encode(), False, 1)])], live=False), site.now)
    factors = {0: LIKELIHOOD[:, 2] * [0.02, 0.95], 200: LIKELIHOOD[:, 2]}
    assert belief_of(site, "ada") == pytest.approx(textbook(factors, 0, 300))


@pytest.mark.parametrize("together", [False, True])
def test_a_level_that_is_on_for_part_of_a_step_counts_as_on_there_and_as_off_afterwards(bench, together):
    site = bench({"models": {"room": {"preset": "room_occupancy", "queries": {"look": None}, "audit_every": "never"}}})
    site.observe_many(brief={"motion": "off"}, whole={"motion": "off"})
    site.wait(10)
    site.observe("whole", motion="on")
    changes = [{"entity": "brief", "motion": value} for value in ("on", "off", "off")]
    for batch in [changes] if together else [[change] for change in changes]:
        site.send("obs/room", batch)
    assert belief_of(site, "brief") == pytest.approx(belief_of(site, "whole"))
    site.wait(1)
    site.observe("whole", motion="off")
    site.wait(120, every=10)
    assert belief_of(site, "brief") == pytest.approx(belief_of(site, "whole"), abs=0.01)
