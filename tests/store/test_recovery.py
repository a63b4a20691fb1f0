import json
import shutil
from contextlib import closing
from pathlib import Path
from random import Random

import pytest
from tests.support.bench import Bench
from tests.support.zoo import kept_of, live_a_minute

from askwhen.service.pipeline import Work
from askwhen.service.views import audit_view
from askwhen.store.schema import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"


def read(version, name):
    return json.loads((FIXTURES / f"format-{version}" / f"{name}.json").read_text())


def test_a_recovered_engine_equals_one_that_never_stopped(tmp_path, monkeypatch):
    def live(folder, restarts):
        with closing(Bench(tmp_path / folder, document)) as site:
            random = Random(1)
            for minute in range(30):
                live_a_minute(site, random)
                if restarts and minute % 4 == 1:
                    site.restart()
                else:
                    site.engine.decide_again()
                    site.run(Work())
            return site

    document = read(FORMAT_VERSION, "config")
    # A restart plans over each window afresh, so it may bring a query about the past forward.
    document["models"]["zone"]["queries"] = {"guard": {"cost": 1, "cooldown": "3m"}}
    monkeypatch.setattr("askwhen.store.journal._LEAST_LIMIT", 10_000)
    steady, restarted = live("steady", False), live("restarted", True)
    asked = [
        sorted((each["about"], each["model"], each["entity"]) for each in site.requests) for site in (steady, restarted)
    ]
    assert asked[0] == asked[1] and {model for _, model, _ in asked[0]} == set(steady.engine.fleets)
    for model, fleet in steady.engine.fleets.items():
        rows, twin = fleet.rows(list(fleet.table.index)), restarted.engine.fleets[model]
        assert twin.table.head[rows] == pytest.approx(fleet.table.head[rows], abs=1e-9)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_state_of_every_released_format_opens_whole(tmp_path, version):
    shutil.copytree(FIXTURES / f"format-{version}/state", tmp_path / "state")
    expected = read(version, "expected")
    with closing(Bench(tmp_path, read(version, "config"), expected["now"])) as site:
        assert site.pipeline.losses == [] and len(expected["entities"]) == 16
        for was in expected["entities"]:
            roughly = {key: pytest.approx(was[key]) for key in ("belief", "trust")}
            assert kept_of(site, was["model"], was["entity"]) == was | roughly
            assert audit_view(tmp_path / "state", was["model"], was["entity"], site.now)
        site.model = "login"
        site.observe("unanswered", risk="high", id="first")
        site.observe("newcomer", risk="high")
        site.answer(site.entity("unanswered")["open_queries"][0], "fail")
        assert site.rejected == ["duplicate"]
        assert site.entity("newcomer")["cause"] == "rate_limit"
        assert site.sent("outcome")[-1]["outcome"] == "answered"
        assert [verdict["id"] for verdict in site.sent("verdict")] == ["last"]
        assert site.engine.ledger.silences["drill"].reason == "a fire drill"
