import pytest
from benchmarks.presets import backtest_preset
from tests.support.configs import Follower, model_from_yaml

from askwhen.config.load import config_from_document
from askwhen.engine.engine import Engine
from askwhen.engine.events import Answer, Batch
from askwhen.wire.inbox import Inbox

START_S = 1767607200.0


class Account:
    def __init__(self):
        self.config = config_from_document({"models": {"login": {"preset": "account_takeover"}}})
        self.engine = Engine(self.config.site)
        self.inbox = Inbox(self.config.site.models, self.config.zone)

    def attempt(self, seconds, **events):
        self.inbox.add("login", "ann", events, reply=True)
        (verdict,) = self.engine.process(self.inbox.take(), START_S + seconds).verdicts
        return verdict.query, self.config.outlines["login"].actions[verdict.state.action]


def test_keys_are_laid_over_a_preset():
    spec = model_from_yaml("""
        preset: room_occupancy
        step: 30s
        sensors: {door: null, motion: {kind: event, per_hour: [1, 30]}, co2: {typical: {occupied: 900}}}
        queries: {look: {cost: 2}}
    """)
    assert [(sensor.name, sensor.kind) for sensor in spec.sensors] == [
        ("motion", "event"),
        ("presence", "level"),
        ("co2", "sample"),
    ]
    assert (spec.step_s, spec.queries[0].cost, spec.queries[0].cooldown_s) == (30, 2, 600)


def test_a_quiet_login_cannot_erase_a_risky_one():
    spec = model_from_yaml("preset: account_takeover")
    alone = Follower(spec).step(risky_login=1).step(5).chance("compromised")
    assert Follower(spec).step(risky_login=1).step(5, login=1).chance("compromised") >= alone
    assert Follower(spec).step(risky_login=1, login=1).step(5).chance("compromised") >= alone


def test_only_a_risky_login_is_challenged():
    account = Account()
    assert account.attempt(0, login=1) == (None, "allow")
    assert account.attempt(3600, risky_login=1)[0].query == "mfa"


def test_an_idle_account_is_never_prompted():
    account = Account()
    assert account.attempt(0, risky_login=3)[0]
    for minute in range(1, 90):
        assert not account.engine.process(Batch(sweep=True), START_S + 60 * minute).requests


@pytest.mark.parametrize("answer", [None, "pass", "fail"])
def test_prompts_are_capped_and_a_spent_cap_blocks(answer):
    account, prompts = Account(), set()
    for attempt in range(50):
        request, action = account.attempt(12 * attempt, risky_login=1)
        prompts |= {request.id} if request else set()
        if request and answer:
            account.engine.process(Batch(answers=[Answer(request.id, answer)]), START_S + 12 * attempt + 1)
    assert 1 <= len(prompts) <= 3
    assert action == "block"


def test_a_retry_after_a_failed_challenge_is_never_let_through():
    account = Account()
    request, _ = account.attempt(50, risky_login=1)
    account.engine.process(Batch(answers=[Answer(request.id, "fail")]), START_S + 55)
    assert account.attempt(65, risky_login=1)[1] == "block"


@pytest.mark.parametrize(("preset", "entities"), [("room_occupancy", 40), ("activity", 40)])
def test_a_preset_beats_never_asking_and_the_best_timer(preset, entities):
    result = backtest_preset(preset, rate_factor=1.0, seed=0, entities=entities, days=1)
    assert result.engine.cost < min(result.baselines["never"].cost, result.baselines["timer"].cost)
