"""Shared responders, limits, silences and must-ask rules."""

from tests.support.models import login_model, login_site

from askwhen.engine.events import Silence, Unsilence

HIGH = {"risk": "high"}
WITH_PANIC = {
    "sensors": login_model()["sensors"]
    | {"panic": {"kind": "event", "per_hour": {"normal": 0.01, "compromised": 0.01}}}
}
ON_PANIC = {"must_ask": [{"sensor": "panic"}]}


def shared(mfa=None, model=None, **limits):
    return login_site({"responder": "desk"} | (mfa or {}), model, responders={"desk": limits})


def silence(site, minutes, **matchers):
    site.command(Silence("drill", "facilities", "fire drill", site.now + 60 * minutes, **matchers))


def test_the_most_valuable_go_first_and_a_freed_slot_is_filled_at_once(bench):
    site = bench(shared(capacity=1))
    site.observe_many(**{f"e{minutes}": HIGH | {"time": site.now - minutes * 60} for minutes in (60, 0, 20)})
    by_value = sorted(["e60", "e0", "e20"], key=lambda entity: -site.entity(entity)["value"])
    assert (site.asked, site.entity(by_value[1])["cause"]) == (by_value[:1], "capacity")
    site.answer(site.requests[0], "pass")
    assert site.asked == by_value[:2]


def test_ties_fill_the_capacity_and_a_queue_raises_the_price(bench):
    site = bench(shared(capacity=3))
    desk = site.engine.ledger.responders["desk"]
    site.observe_many(**{f"e{number}": HIGH for number in range(50)})
    assert (len(site.asked), desk.price) == (3, 0)
    site.wait(10)
    assert (len(site.engine.ledger.open), desk.price > 0) == (3, True)


def test_models_share_a_responder_and_the_overall_limit(bench):
    models = {name: login_model({"responder": "desk"}) for name in ("login", "admin")} | {"kiosk": login_model()}
    site = bench({"models": models, "responders": {"desk": {"capacity": 1}}, "overall": {"per_day": 2}})
    for topic in ("login/a", "admin/b", "kiosk/c", "kiosk/d"):
        site.send(f"obs/{topic}", HIGH)
    assert site.asked == ["a", "c"]


def test_a_rate_is_saved_for_valuable_queries_once_demand_has_outrun_it(bench):
    site = bench(shared({"when": "observed", "cost": 0.05}, per_hour=4))
    for number in range(4):
        site.observe_many(**{f"a{number}": HIGH})
        site.wait(10, every=5)
    site.observe_many(**{f"b{number}": HIGH for number in range(9)})
    site.wait(21)
    site.observe("slight", risk="mid")
    site.observe("grave", risk="high")
    assert (site.entity("slight")["cause"], site.asked[4:]) == ("saved_for_later", ["grave"])


def test_the_reserve_serves_a_critical_case_after_the_budget_is_spent(bench):
    site = bench(shared(ON_PANIC, WITH_PANIC, per_day=3, reserve=1))
    site.observe_many(a=HIGH, b=HIGH, c=HIGH)
    assert site.entity("c")["cause"] == "rate_limit"
    site.observe("d", risk="low", panic=True)
    assert [(each["entity"], each["cause"]) for each in site.requests[2:]] == [("d", "must_ask")]


def test_a_must_ask_query_passes_a_silence_and_waits_for_a_slot_ahead_of_the_rest(bench):
    site = bench(shared(ON_PANIC, WITH_PANIC, capacity=1))
    site.observe_many(a=HIGH, b=HIGH)
    silence(site, 60, entity="c")
    site.observe("c", risk="low", panic=True)
    site.restart()
    site.answer(site.requests[0], "pass")
    assert site.asked == ["a", "c"]


def test_a_held_candidate_uses_no_cooldown(bench):
    site = bench(login_site({"cooldown": "1h", "when": "observed"}))
    silence(site, 2)
    site.observe("ada", risk="high")
    assert site.entity("ada")["cause"] == "silenced"
    site.wait(2)
    site.observe("ada", risk="low")
    assert site.asked == ["ada"]


def test_a_silence_during_an_incident_stops_the_prompts_and_the_belief_goes_on(bench):
    site = bench(login_site())
    site.observe("ada", risk="high")
    silence(site, 60, model="login", entity="ada")
    site.wait(10)
    before = site.entity("ada")["belief"]["compromised"]
    site.observe_many(ada={"risk": "mid"}, bob=HIGH)
    assert (site.asked, site.entity("ada")["belief"]["compromised"] > before) == (["ada", "bob"], True)
    site.command(Unsilence("drill"))
    assert site.asked == ["ada", "bob", "ada"]


def test_quiet_hours_are_in_the_sites_time_zone(bench):
    site = bench(login_site({"quiet_hours": "20:00-21:10"}, timezone="Asia/Tokyo"))
    site.observe("ada", risk="high")
    site.wait(9)
    assert (site.asked, site.entity("ada")["cause"]) == ([], "quiet_hours")
    site.wait(1)
    assert site.asked == ["ada"]


def test_prompts_are_capped_and_a_spent_budget_never_turns_into_allow(bench):
    site = bench(
        login_site(
            {"when": "observed", "per_hour": 2, "expires": "30s"}, {"actions": {"allow": [0, 10], "block": [9, 0]}}
        )
    )
    for attempt in range(50):
        site.observe("ada", risk="high" if attempt < 5 else "mid" if attempt % 10 > 4 else "low", reply=True)
        site.wait(0.2, every=0.2)
    verdicts = site.sent("verdict")
    assert len(site.requests) == 2
    assert all(verdict["query"] or verdict["action"] == "block" for verdict in verdicts)
    assert any(verdict["held"] == "entity_limit" and verdict["belief"]["compromised"] < 0.4 for verdict in verdicts)


def test_a_guards_own_motion_brings_no_second_dispatch(bench):
    guard = {"guard": {"takes": "10m", "responder": "guards"}}
    site = bench(
        {"models": {"zone": {"preset": "intruder_zone", "queries": guard}}, "responders": {"guards": {"capacity": 3}}},
        now=1767578400.0,
    )
    while not site.requests:
        site.observe("dock", motion=1, door=1)
        site.wait(0.5, every=0.5)
        assert site.now < 1767578400.0 + 3600
    site.wait(8, every=0.5)
    for _ in range(4):
        site.observe("dock", motion=1)
        site.wait(0.5, every=0.5)
    site.answer(site.requests[0], "empty")
    site.wait(30, every=0.5)
    assert site.asked == ["dock"]


def test_a_restart_keeps_a_silence_an_open_query_and_a_spent_budget(bench):
    site = bench(shared({"per_day": 1, "expires": "30m"}, per_day=3))
    silence(site, 60, entity="hushed")
    site.observe_many(open=HIGH, spent=HIGH, hushed=HIGH)
    site.answer(site.requests[1], "pass")
    site.wait(1)
    site.restart()
    site.observe_many(spent=HIGH, last=HIGH)
    site.observe("late", risk="high")
    causes = [site.entity(name)["cause"] for name in ("open", "spent", "hushed", "late")]
    assert causes == ["already_open", "entity_limit", "silenced", "rate_limit"]
    assert site.asked == ["open", "spent", "last"]


def test_a_silence_does_not_lift_the_cap_on_a_rule_about_the_belief(bench):
    site = bench(login_site({"per_hour": 1, "must_ask": {"state": "compromised", "at_least": 0.2}}))
    silence(site, 60)
    site.observe("ada", risk="high")
    site.answer(site.requests[0], "fail")
    site.wait(5)
    assert site.asked == ["ada"]


def test_two_alarms_at_once_bring_both_their_queries_before_a_cheaper_one(bench):
    sensors = WITH_PANIC["sensors"] | {"smoke": WITH_PANIC["sensors"]["panic"]}
    dear = {
        name: {"cost": 900, "must_ask": {"sensor": sensor}} for name, sensor in (("guard", "panic"), ("fire", "smoke"))
    }
    site = bench(login_site(model={"sensors": sensors, "queries": login_model()["queries"] | dear}))
    site.observe("ada", risk="high", panic=True, smoke=True)
    site.answer(site.requests[0], "normal")
    assert [request["query"] for request in site.requests] == ["guard", "fire"]


def test_an_alarm_does_not_call_off_a_query_that_it_cannot_replace(bench):
    site = bench(shared(ON_PANIC, WITH_PANIC, per_hour=1))
    site.observe("ada", risk="high")
    site.observe("ada", panic=True)
    assert (site.sent("cancel"), len(site.engine.ledger.open)) == ([], 1)


def test_a_cap_of_zero_sends_nothing(bench):
    site = bench(login_site({"per_day": 0}))
    site.observe("ada", risk="high")
    assert (site.asked, site.entity("ada")["cause"]) == ([], "entity_limit")


def test_a_long_queue_is_served_in_order_of_rank_with_latecomers(bench):
    site = bench(shared({"cost": 0.05, "expires": "1h"}, capacity=1))
    site.observe_many(**{f"e{number}": {"risk": "mid"} for number in range(2000)})
    site.answer(site.requests[-1], "pass")
    site.observe("latecomer", risk="high")
    site.answer(site.requests[-1], "pass")
    assert site.asked[2:] == ["latecomer"]


def test_the_price_survives_a_restart(bench):
    site = bench(shared(capacity=1))
    site.observe_many(**{f"e{number}": HIGH for number in range(9)})
    site.wait(5)
    price = site.engine.ledger.responders["desk"].price
    site.restart()
    assert site.engine.ledger.responders["desk"].price == price > 0


def test_an_outage_holds_queries_until_only_a_few_sensors_are_still_dead(bench):
    site = bench(login_site({"cost": 0.01}))
    site.observe_many(**{name: {"risk": None} for name in "abcde"})
    site.wait(300, every=10)
    assert (site.asked, site.entity("e")["cause"]) == ([], "outage")
    site.observe_many(**{name: {"risk": "low"} for name in "abcd"})
    site.wait(1)
    assert "e" in site.asked
