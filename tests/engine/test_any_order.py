"""No order of events, answers and restarts exceeds a limit, counts an answer twice or leaks a responder's slot."""

import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from tests.support.bench import Bench
from tests.support.models import login_model

from askwhen.engine.events import Silence

CAPACITY, PER_HOUR, OVERALL_PER_DAY, ENTITY_PER_HOUR, COOLDOWN_S = 2, 6, 20, 2, 180
MODEL = login_model({"responder": "desk", "per_hour": ENTITY_PER_HOUR, "cooldown": COOLDOWN_S, "escalate_to": "call"})
MODEL["queries"]["call"] = {"cost": 30, "responder": "desk", "must_ask": [{"sensor": "panic"}]}
MODEL["sensors"]["panic"] = {"kind": "event", "per_hour": {"normal": 0.01, "compromised": 0.01}}
SITE = {
    "models": {"login": MODEL},
    "responders": {"desk": {"capacity": CAPACITY, "per_hour": PER_HOUR}},
    "overall": {"per_day": OVERALL_PER_DAY},
}
ENTITIES = st.sampled_from("abcde")


def most_within(requests, period_s):
    times = [datetime.fromisoformat(request["time"]).timestamp() for request in requests]
    return max((sum(time - period_s < other <= time for other in times) for time in times), default=0)


class Desk(RuleBasedStateMachine):
    """Judged by what is published, as a responder would see it."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.site = Bench(Path(self.folder.name), SITE)

    def teardown(self):
        self.site.close()
        self.folder.cleanup()

    @rule(risks=st.dictionaries(ENTITIES, st.sampled_from(["high", "mid", "low"]), min_size=1))
    def observe(self, risks):
        self.site.observe_many(**{entity: {"risk": risk} for entity, risk in risks.items()})

    @rule(entity=ENTITIES)
    def panic(self, entity):
        self.site.observe(entity, panic=True)

    @precondition(lambda self: self.site.requests)
    @rule(back=st.integers(0, 3), reply=st.sampled_from([0, 1, None]))
    def answer(self, back, reply):
        request = self.site.requests[-4:][::-1][back % len(self.site.requests)]
        self.site.answer(request, None if reply is None else request["answers"][reply])

    @rule(minutes=st.sampled_from([0.25, 1, 4, 50]))
    def wait(self, minutes):
        self.site.wait(minutes, every=minutes)

    @rule(entity=ENTITIES)
    def silence(self, entity):
        self.site.command(Silence(entity, "facilities", "works", self.site.now + 600, entity=entity))

    @rule()
    def restart(self):
        self.site.restart()

    @invariant()
    def no_limit_is_exceeded(self):
        requests = self.site.requests
        assert most_within(requests, 3600) <= PER_HOUR and most_within(requests, 86400) <= OVERALL_PER_DAY
        for entity in "abcde":
            prompts = [each for each in requests if (each["entity"], each["query"]) == (entity, "mfa")]
            assert most_within(prompts, 3600) <= ENTITY_PER_HOUR and most_within(prompts, COOLDOWN_S) <= 1

    @invariant()
    def no_answer_counts_twice(self):
        answered = Counter(each.request.id for each in self.site.closed if each.status == "answered")
        assert max(answered.values(), default=1) == 1

    @invariant()
    def no_slot_leaks(self):
        ended = {each["id"] for each in self.site.sent("cancel")}
        ended |= {each["id"] for each in self.site.sent("outcome") if each["outcome"] in ("answered", "declined")}
        still_open = [each for each in self.site.requests if each["id"] not in ended]
        assert len(still_open) == self.site.engine.ledger.responders["desk"].open_count <= CAPACITY
        assert len({each["entity"] for each in still_open}) == len(still_open)
        assert all(datetime.fromisoformat(each["expires"]).timestamp() > self.site.now for each in still_open)


TestDesk = Desk.TestCase
TestDesk.settings = settings(
    max_examples=25, stateful_step_count=50, derandomize=True, deadline=None, phases=[Phase.generate]
)
