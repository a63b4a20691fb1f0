import pytest
from tests.support.models import login_model, login_site

from askwhen.service.pipeline import Work

LEVEL = {"kind": "level", "values": ["off", "on"], "likelihood": {"busy": {"on": 0.9}, "idle": {"on": 0.1}}}
ROOM = {
    "step": "1m",
    "window": "5m",
    "states": {"idle": {"lasts": "3h", "then": "busy"}, "busy": {"lasts": "1h", "then": "idle"}},
    "sensors": {"radar": LEVEL},
    "actions": {"off": {"busy": 1}, "on": {"idle": 1}},
}


@pytest.fixture
def change(start):
    """Restarts a site that has an open query with another config. Gives the site, and ada as she was."""

    def change(document):
        site = start(login_site({"per_hour": 5}))
        site.observe_many(ada={"risk": "high"}, bob={"risk": "low"})
        before = site.entity("ada")
        site = start(document)
        losses = site.pipeline.losses
        site.run(Work(live=False))
        return site, before, losses

    return change


def test_a_new_cost_loses_nothing(change):
    site, before, losses = change(login_site({"cost": 0.7}))
    site.restart()
    after = site.entity("ada")
    assert losses == []
    assert (after["open_queries"], after["observations"]) == (before["open_queries"], 1)
    assert after["belief"] == pytest.approx(before["belief"])


def test_states_and_values_are_matched_by_name(change):
    risk = {"values": ["high", "mid", "low"], "likelihood": [[0.4, 0.3, 0.3], [0.01, 0.09, 0.9]]}
    model = {
        "states": ["compromised", "normal"],
        "initial": [0.01, 0.99],
        "transitions": [[0.98, 0.02], [0.0005, 0.9995]],
        "sensors": {"risk": risk},
        "actions": {"block": [0, 2], "allow": [10, 0]},
    }
    site, before, losses = change(login_site({"likelihood": [[0.05, 0.95], [0.98, 0.02]]}, model))
    assert losses == [] and site.entity("ada")["belief"] == pytest.approx(before["belief"])
    site.answer(before["open_queries"][0], "pass")
    assert site.sent("state")[-1]["action"] == "allow"


def test_new_numbers_apply_to_the_readings_in_the_window(change):
    risk = {"values": ["low", "mid", "high"], "likelihood": [[0.8, 0.1, 0.1], [0.3, 0.3, 0.4]]}
    site, _, _ = change(login_site(model={"sensors": {"risk": risk}}))
    assert site.entity("ada")["belief"]["compromised"] == pytest.approx(0.004 / (0.004 + 0.099))


@pytest.mark.parametrize(
    ("model", "said"),
    [
        ({"step": "30s"}, "the window starts empty"),
        ({"sensors": {"score": login_model()["sensors"]["risk"]}}, "2 values of risk leave the window"),
        ({"queries": {"call": {"cost": 1}}}, "1 open queries are cancelled"),
    ],
)
def test_beliefs_outlast_other_changes_and_the_loss_is_named(change, model, said):
    site, before, losses = change(login_site(model=model))
    assert len(losses) == 1 and said in losses[0]
    assert site.entity("ada")["belief"] == pytest.approx(before["belief"], abs=0.01)
    assert bool(site.sent("cancel")) == ("queries" in model) != bool(site.engine.ledger.entity_asks)


@pytest.mark.parametrize(("name", "why"), [("login", "shares no state"), ("room", "not in the config")])
def test_entities_whose_states_are_gone_are_dropped_aloud(change, name, why):
    site, before, losses = change({"models": {name: ROOM}})
    assert "login: 2 entities are dropped" in losses[0] and why in losses[0]
    assert site.sent("cancel") == [{"id": before["open_queries"][0]["id"], "reason": "config_changed"}]
    assert [each.payload for each in site.published if each.retain][-1] == b""
    site.restart()
    assert site.pipeline.losses == [] and not site.engine.fleets[name].table.index


def test_a_held_level_outlasts_a_new_state(start):
    site = start({"models": {"room": ROOM}})
    site.observe("den", radar="on")
    site.wait(30, every=10)
    states = ROOM["states"] | {"closed": {"lasts": "1h", "then": "idle"}}
    radar = LEVEL | {"likelihood": LEVEL["likelihood"] | {"closed": {"on": 0.01}}}
    site = start({"models": {"room": ROOM | {"states": states, "sensors": {"radar": radar}}}})
    site.wait(120, every=10)
    assert site.entity("den")["belief"]["busy"] > 0.7
