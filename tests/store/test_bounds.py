"""Nothing grows without a limit, and reaching one costs no entity that matters."""

import pytest
from tests.support.models import login_site

from askwhen.engine import fingerprints
from askwhen.engine.fingerprints import Fingerprints

NOBODY_RECOVERS = {"transitions": [[0.9995, 0.0005], [0, 1]]}


@pytest.mark.parametrize("model", [{}, NOBODY_RECOVERS])
@pytest.mark.parametrize("risk", ["low", "high"])
def test_a_flood_of_invented_names_pushes_out_no_suspect_and_no_open_query(start, model, risk):
    site = start(login_site(model=model, limits={"entities": 50}))
    site.observe_many(caught={"risk": "high"}, asked={"risk": "high"})
    site.answer(next(request for request in site.requests if request["entity"] == "caught"), "fail")
    for _ in range(3):
        site.observe("regular", risk="low")
    site.wait(1)
    for wave in range(20):
        site.observe_many(**{f"invented-{wave}-{number}": {"risk": risk} for number in range(30)})
    table = site.engine.fleets["login"].table
    assert len(table) <= 50 and len(table.names) <= 80
    assert site.entity("caught")["action"] == "block" and site.entity("asked")["open_queries"]
    assert risk == "high" or "regular" in table.index
    assert ("too_many_entities" in site.rejected) == (risk == "high")


def test_an_idle_entity_is_evicted_and_its_retained_state_cleared(start):
    site = start(login_site(limits={"evict_after": "1d"}))
    site.observe("ada", risk="high")
    site.wait(23 * 60, every=23 * 60)
    site.observe("bob", risk="low")
    site.wait(120, every=60)
    site.restart()
    assert list(site.engine.fleets["login"].table.index) == ["bob"]
    assert [each.payload for each in site.published if each.topic == "askwhen/state/login/ada"][-1] == b""


def test_the_journal_the_audit_log_and_the_stored_fingerprints_level_off(start, monkeypatch):
    monkeypatch.setattr("askwhen.store.store.REMEMBERED", 1000)
    site, sizes = start(login_site(model={"queries": {}}, limits={"audit_retention": "10m"})), []
    connection = site.pipeline.store.database.connection
    for step in range(90):
        site.observe_many(**{f"user-{n}": {"risk": ["low", "high"][step % 2], "id": step} for n in range(100)})
        site.wait(1)
        tables = ("journal", "audit", "fingerprints")
        sizes.append([connection.execute(f"SELECT total(length(data)) FROM {name}").fetchone()[0] for name in tables])
    for earlier, later in zip(zip(*sizes[:45], strict=True), zip(*sizes[45:], strict=True), strict=True):
        assert 0 < max(later) <= 1.1 * max(earlier)


def test_the_audit_log_keeps_to_its_size(start):
    site = start(login_site(model={"queries": {}}, limits={"audit_megabytes": 1}))
    for wave in range(20):
        site.observe_many(**{f"user-{wave}-{number}": {"risk": "low"} for number in range(4000)})
    size = site.pipeline.store.database.connection.execute("SELECT total(length(data)) FROM audit").fetchone()[0]
    assert 0.8 < size / 2**20 < 1.2


def test_fingerprints_remember_the_latest_and_forget_the_rest(monkeypatch):
    monkeypatch.setattr(fingerprints, "REMEMBERED", 10)
    seen = Fingerprints()
    for number in range(35):
        assert seen.repeats({0: number}) == []
    assert seen.repeats({number: number for number in (14, *range(25, 35))}) == list(range(25, 35))
