"""What is asked, and what becomes of a query."""

import pytest
from tests.support.models import login_model, login_site

from askwhen.engine.events import Label

MFA = login_model()["queries"]["mfa"]


@pytest.fixture
def asked(bench):
    site = bench(login_site({"responder": "phones"}, responders={"phones": {}}))
    site.observe("ada", risk="high")
    return site


@pytest.mark.parametrize(("call_costs", "chosen"), [(1, ["call"]), (50, ["mfa"])])
def test_the_best_of_several_queries_is_asked(bench, call_costs, chosen):
    site = bench(login_site(model={"queries": {"mfa": MFA, "call": {"cost": call_costs}}}))
    site.observe("ada", risk="high")
    assert [request["query"] for request in site.requests] == chosen


def test_a_paid_reading_counts_as_that_sensors_reading(bench):
    scan = {"kind": "sample", "values": ["clean", "dirty"], "likelihood": [[0.95, 0.05], [0.1, 0.9]]}
    model = {"sensors": login_model()["sensors"] | {"scan": scan}, "queries": {"buy": {"cost": 0.5, "reads": "scan"}}}
    site = bench(login_site(model=model))
    site.observe("paid", risk="high")
    site.answer(site.requests[0], "dirty")
    site.observe("free", risk="high", scan="dirty")
    assert site.requests[0]["answers"] == ["clean", "dirty"]
    assert site.entity("paid")["belief"] == pytest.approx(site.entity("free")["belief"])


def test_an_idle_account_is_never_prompted(bench):
    site = bench(login_site({"when": "observed"}))
    site.observe("ada", risk="high")
    site.wait(20)
    assert (site.asked, site.entity("ada")["cause"]) == (["ada"], "awaiting_observation")


@pytest.mark.parametrize(
    ("first", "second", "outcomes"),
    [
        ("pass", "pass", ["answered", "repeated_answer"]),
        ("pass", "fail", ["answered", "conflicting_answer"]),
        ("pass", None, ["answered", "conflicting_answer"]),
        (None, "fail", ["declined", "conflicting_answer"]),
        (None, None, ["declined", "repeated_answer"]),
    ],
)
def test_the_first_valid_reply_stands(asked, first, second, outcomes):
    asked.answer(asked.requests[0], first)
    belief = asked.entity("ada")["belief"]
    asked.answer(asked.requests[0], second)
    assert [outcome["outcome"] for outcome in asked.sent("outcome")] == outcomes
    assert (asked.rejected, asked.entity("ada")["belief"]) == (outcomes[1:], belief)


def test_an_invalid_answer_leaves_the_query_open(asked):
    request = asked.requests[0]
    asked.answer(request, "maybe")
    asked.answer(request, "pass", topic="answer/guards")
    asked.answer({"id": "0" * 24}, "pass")
    assert asked.rejected == ["unknown_answer", "wrong_responder", "unknown_query"]
    asked.answer(request, "PASS", topic="answer/phones")
    assert asked.sent("outcome")[-1]["answer"] == "pass"


def test_an_unanswered_prompt_expires_frees_its_slot_and_is_not_a_no(bench):
    site = bench(login_site({"responder": "desk", "when": "observed"}, responders={"desk": {"capacity": 1}}))
    unasked = bench(login_site(model={"queries": {}}))
    for each in (site, unasked):
        each.observe("ada", risk="high")
        each.wait(5)
    site.answer(site.requests[0], "fail")
    site.observe("bob", risk="high")
    assert (site.sent("cancel")[0]["reason"], site.rejected, site.asked) == ("expired", ["late_answer"], ["ada", "bob"])
    assert site.entity("ada")["belief"] == unasked.entity("ada")["belief"]


def test_a_query_is_cancelled_once_the_sensors_have_settled_the_matter(bench):
    site = bench(login_site({"expires": "30m"}))
    site.observe("ada", risk="high")
    for _ in range(8):
        site.wait(1)
        site.observe("ada", risk="low")
    assert site.sent("cancel") == [{"id": site.requests[0]["id"], "reason": "settled"}]
    site.answer(site.requests[0], "pass")
    assert site.sent("outcome")[0]["outcome"] == "answered"


@pytest.mark.parametrize("declined", [True, False])
def test_an_unanswered_query_escalates(bench, declined):
    site = bench(login_site(model={"queries": {"mfa": MFA | {"escalate_to": "call"}, "call": {"cost": 500}}}))
    site.observe("ada", risk="high")
    site.answer(site.requests[0]) if declined else site.wait(5)
    assert [(each["query"], each["cause"]) for each in site.requests] == [("mfa", "worth_it"), ("call", "escalated")]
    assert site.closed[0].status == "escalated"


def test_a_noisy_query_is_not_repeated_until_it_would_be_fresh_evidence(bench):
    site = bench(login_site({"fresh_after": "10m", "likelihood": [[0.9, 0.1], [0.2, 0.8]], "cost": 0.01}))
    site.observe("ada", risk="high")
    site.answer(site.requests[0], "pass")
    site.wait(9)
    assert (site.asked, site.entity("ada")["cause"]) == (["ada"], "not_fresh")
    site.wait(1)
    assert site.asked == ["ada", "ada"]


def test_request_ids_differ_between_sites_given_the_same_input(bench):
    sites = [bench(login_site()), bench(login_site())]
    for site in sites:
        site.observe("ada", risk="high")
    assert sites[0].requests[0]["id"] != sites[1].requests[0]["id"]


@pytest.mark.parametrize(("allowed", "rejected", "action"), [(False, ["label_refused"], "allow"), (True, [], "block")])
def test_a_volunteered_label_is_taken_only_where_allowed(bench, allowed, rejected, action):
    site = bench(login_site(model={"accepts_labels": allowed}))
    site.observe("ada", risk="low")
    site.send("label/login/ada", {"state": "compromised"})
    assert (site.rejected, site.entity("ada")["action"]) == (rejected, action)
    site.command(Label("login", "ada", "asleep"))
    assert site.rejected[-1] == ("unknown_value" if allowed else "label_refused")


def test_a_belief_that_hovers_at_a_boundary_sends_few_states_and_a_clear_change_is_sent_at_once(bench):
    sensor = {"kind": "sample", "values": ["a", "b", "sure"], "likelihood": [[0.52, 0.48, 0], [0.47, 0.51, 0.02]]}
    model = {
        "initial": [0.5, 0.5],
        "transitions": [[0.5, 0.5], [0.5, 0.5]],
        "sensors": {"coin": sensor},
        "actions": {"allow": [0, 1], "block": [1, 0]},
    }
    site = bench(login_site(model=model))
    for side in "ba" * 50:
        site.wait(1)
        site.observe("ada", coin=side, reply=True)
    assert [verdict["action"] for verdict in site.sent("verdict")] == ["block", "allow"] * 50
    assert 0 < len(site.sent("state")) < 10
    site.observe("ada", coin="sure")
    assert site.sent("state")[-1]["action"] == "block"


def test_a_verdict_does_not_depend_on_what_follows_it_in_the_same_batch(bench):
    site = bench(login_site({"when": "observed"}))
    site.send("obs/login", [{"entity": "ada", "risk": risk, "id": risk, "reply": True} for risk in ("high", "low")])
    first = site.sent("verdict")[0]
    assert (first["id"], first["action"], first["query"]) == ("high", "block", site.requests[0])


def test_a_login_from_a_slow_clock_is_challenged_and_one_too_old_to_use_is_not_let_in(bench):
    site = bench(login_site({"when": "observed", "expires": "1m"}))
    site.observe("ada", risk="high", time=site.now - 150, reply=True)
    site.observe("bob", risk="low")
    site.observe("bob", risk="high", time=site.now - 86400, reply=True)
    slow, old = site.sent("verdict")
    assert (slow["query"], old["action"], old["held"]) == (site.requests[0], "block", "too_late")


def test_trying_again_never_turns_a_refused_challenge_into_allow(bench):
    mfa = {"when": "observed", "responder": "phones", "cost": 0.05}
    site = bench(login_site(mfa, responders={"phones": {"per_day": 1}}))
    site.observe("bob", risk="high")
    for _ in range(2):
        site.observe("ada", risk="mid", id="once", reply=True)
        site.wait(1)
    assert [(each["action"], each["held"]) for each in site.sent("verdict")] == [("block", "rate_limit")] * 2
    assert [state["action"] for state in site.sent("state")] == ["block", "block"]


@pytest.mark.parametrize(("answer", "action"), [("fail", "block"), ("pass", "allow")])
def test_a_challenge_too_recent_to_repeat_lets_a_login_in_only_if_it_was_passed(bench, answer, action):
    mfa = {"when": "observed", "fresh_after": "5m", "cost": 0.001, "then": {"fail": {"compromised": "normal"}}}
    site = bench(login_site(mfa))
    site.observe("ada", risk="high")
    site.answer(site.requests[0], answer)
    site.wait(1)
    site.observe("ada", risk="high" if answer == "fail" else "mid", reply=True)
    verdict = site.sent("verdict")[0]
    assert (verdict["action"], verdict["query"], verdict["belief"]["compromised"] < 0.1) == (action, None, True)
