"""Whatever arrives on the daemon's own topics is used or counted, through the whole pipeline."""

import json
from contextlib import closing

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tests.support.bench import MONDAY_NOON, Bench
from tests.support.models import login_model

from askwhen.service.metrics import Metrics
from askwhen.service.pipeline import Work

SENSORS = {
    "motion": {"kind": "event", "per_hour": {"normal": 1, "compromised": 20}},
    "co2": {"kind": "sample", "typical": {"normal": 400, "compromised": 900}, "spread": 100},
    "door": {"kind": "level", "values": ["off", "on"], "likelihood": [[1, 0], [0.5, 0.5]]},
}
MODEL = login_model(window="8m", accepts_labels=True, adapt=True)
MODEL["sensors"] |= SENSORS
EDGES = [0, -1, 1e15, -1e15, 1e308, 5e-324, 2**64, 10**400, "NaN", "inf", "", "\ud800", "\x00", "x" * 300]
TIMES = [MONDAY_NOON - 100, MONDAY_NOON - 1e6, 253402214399e3, "0001-01-01T00:00:00", "9999-12-31T23:59:59-23:59", "٣"]
anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5) | st.sampled_from(EDGES),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
FITTING = {
    "risk": ["low", "high", None],
    "motion": [0, 1, 1e15, True],
    "co2": [400, 1e15, -1e15, "unavailable"],
    "door": ["on", "off"],
    "time": TIMES,
    "id": ["OPEN", 7, 2**70],
    "reply": [True],
    "answer": ["pass", "fail"],
    "declined": [True],
    "state": ["normal", "compromised"],
    "entity": ["ada", "bob", 5],
}


def objects(required, optional):
    def fields(keys):
        return {key: st.one_of(*[st.sampled_from(FITTING[key])] * 2, anything) for key in keys.split()}

    return st.fixed_dictionaries(fields(required), optional=fields(optional))


READINGS = "risk motion co2 door time id reply"
SHAPED = st.one_of(
    st.tuples(st.just("obs/login/ada"), objects("", READINGS)),
    st.tuples(st.just("obs/login"), st.lists(objects("entity", READINGS), min_size=1, max_size=3)),
    st.tuples(st.sampled_from(["answer", "answer/guards"]), objects("id", "answer declined time")),
    st.tuples(st.just("label/login/ada"), objects("state", "time")),
).map(lambda message: (message[0], json.dumps(message[1]).encode()))
TOPICS = st.tuples(st.sampled_from(["obs", "obs/login/", "obs/login", "answer", "label/", "label/login/"]), st.text())
RAW = st.tuples(TOPICS.map("".join), st.binary(max_size=20) | st.just(b'{"risk": "high"}'))


def deliver(site, topic, payload, retained=False):
    """Whether it was used or counted."""
    payload = payload.replace(b"OPEN", next(iter(site.engine.ledger.open), "none").encode())
    pipeline = site.pipeline
    pipeline.decoder.ignored.clear()
    effects = pipeline.cycle(Work([(site, [(f"askwhen/{topic}", payload, retained, 1)])]), site.now)
    site.metrics.count(effects, site.engine)
    assert np.isfinite(site.engine.fleets["login"].beliefs(np.arange(1))).all()
    for decisions in effects.decisions:
        assert np.allclose(decisions.beliefs.sum(axis=1), 1) and np.isfinite(decisions.values).all()
    labelled = topic.startswith("label/") and effects.decisions
    return effects.accepted or effects.rejected or effects.outcomes or pipeline.decoder.ignored or labelled


@pytest.fixture(params=["wall", "data"])
def site(request, tmp_path):
    with closing(Bench(tmp_path, {"models": {"login": MODEL}, "clock": request.param})) as site:
        site.metrics = Metrics()
        site.pipeline.store.database.connection.execute("PRAGMA synchronous = OFF")
        site.observe("ada", risk="high", time=MONDAY_NOON)
        yield site


def test_any_message_gives_an_event_or_a_counted_rejection(site):
    @settings(max_examples=250, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.one_of(SHAPED, SHAPED, RAW), st.sampled_from([False, False, True]))
    def check(message, retained):
        site.now += 10
        assert deliver(site, *message, retained)

    check()
    site.restart()
    assert site.entity("ada")["observations"] > 5


def test_nesting_and_long_numbers_are_rejected_at_any_depth(site):
    values = [b"[" * depth + b"]" * depth for depth in (*range(900, 1010, 3), 1490, 9990, 100_000)]
    for value in (*values, b"9" * 4300, b"9" * 5000):
        for key in (b"risk", b"co2", b"time", b"id", b"entity"):
            site.pipeline.decoder.decode("askwhen/obs/login/ada", b'{"%s": %s}' % (key, value), False, site.now)
            assert site.pipeline.decoder.inbox.rejections.pop()


@pytest.mark.parametrize(
    ("topic", "document", "reason"),
    [
        ("obs/login/ada", {"risk": "x" * (1 << 20)}, "too_large"),
        ("obs/login", [{"entity": "ada"}] * 10_001, "too_large"),
        ("obs/login/ada", {"id": "x" * 257}, "bad_id"),
        ("obs/login", [{"entity": "x" * 257}], "bad_entity"),
    ],
    ids=["payload", "batch", "id", "name"],
)
def test_input_past_a_limit_is_rejected(tmp_path, topic, document, reason):
    with closing(Bench(tmp_path, {"models": {"login": MODEL}, "clock": "wall"})) as site:
        site.send(topic, document)
    assert site.rejected == [reason] and not site.engine.fleets["login"].table.index
