import asyncio

import aiohttp
import pytest
from tests.support.daemon import running, until, watching, write_config
from tests.support.models import login_model, login_site

from askwhen.service import listings, survey

LISTS = ["/api/site", "/api/queries", "/api/entities", "/api/health", "/api/silences"]
RISKS = ["low", "mid", "high"]


@pytest.fixture
async def site(broker, tmp_path, monkeypatch):
    """Two models of 30 entities, looked over seven at a time. `cheap` has one query that is asked by rule."""
    for module in (listings, survey):
        monkeypatch.setattr(module, "ITEMS_AT_ONCE", 7)
    rule = {"sensor": "risk", "value": "mid"}
    models = {
        "login": login_model({"responder": "phones"}),
        "cheap": login_model({"must_ask": rule}, actions={"allow": [0, 5], "block": [2, 0]}),
    }
    config = write_config(tmp_path, broker, {"models": models, "responders": {"phones": {}}, "clock": "data"})
    async with running(config) as http, watching(broker, "askwhen/query/#") as bus:
        for model in models:
            risks = [RISKS[n % 3] if model == "login" or n == 1 or n % 3 != 1 else "low" for n in range(30)]
            rows = [{"entity": f"User{n}", "risk": risk, "time": 1767607200} for n, risk in enumerate(risks)]
            await bus.publish(f"askwhen/obs/{model}", rows)
            await http.observed(model, "User29", 1)
        http.bus = bus
        yield http


async def get(http, path):
    status, document = await http.call("GET", path)
    assert status == 200, document
    return document


async def test_entities_come_by_risk_across_models_and_parts(site):
    stakes_per_hour = {"login": 600, "cheap": 300}
    risks = [
        stake * (await site.entity(model, f"User{n}"))["belief"]["compromised"]
        for model, stake in stakes_per_hour.items()
        for n in range(30)
    ]
    for limit in (3, 25):
        listed = await get(site, f"/api/entities?limit={limit}")
        assert listed["total"] == 60
        assert [each["risk"] for each in listed["entities"]] == pytest.approx(sorted(risks, reverse=True)[:limit])


async def test_a_search_ignores_case_and_puts_the_exact_name_first(site):
    found = await get(site, "/api/entities?model=login&search=user2")
    assert {each["entity"] for each in found["entities"]} == {"User2", *(f"User2{n}" for n in range(10))}
    exact = await get(site, "/api/entities?model=login&search=User1&limit=1")
    assert (exact["total"], exact["entities"][0]["entity"]) == (11, "User1")
    await site.call("DELETE", "/api/entities/login?entity=User1")
    assert (await get(site, "/api/entities?model=login&search=User1"))["total"] == 10


async def test_queries_come_by_rule_and_then_by_value_less_cost(site):
    listed = await get(site, "/api/queries")
    first, *rest = listed["queries"]
    await until(lambda: len(site.bus.all("askwhen/query/")) == listed["total"])
    assert sorted(listed["queries"], key=str) == sorted(site.bus.all("askwhen/query/"), key=str)
    assert (first["cause"], first["entity"]) == ("must_ask", "User1")
    gains = [each["value"] - each["cost"] for each in rest]
    assert gains == sorted(gains, reverse=True) and len(set(gains)) > 1
    mine = await get(site, "/api/queries?responder=phones&limit=2")
    assert (mine["total"], [each["model"] for each in mine["queries"]]) == (10, ["login", "login"])


async def test_other_work_runs_between_the_parts_of_a_list(site):
    listing = asyncio.create_task(listings.list_entities(site.daemon.worker.pipeline.engine, None, "", 5))
    turns = 0
    while not listing.done():
        turns += 1
        await asyncio.sleep(0)
    assert turns >= 60 / 7


async def test_bad_parameters_are_refused_with_a_reason(site):
    for path, refusal in {
        "/api/entities?limit=0": (400, "bad_parameter"),
        "/api/health?limit=1001": (400, "bad_parameter"),
        "/api/windows/login/User1?steps=many": (400, "bad_parameter"),
        "/api/entities/login": (400, "bad_entity"),
        "/api/entities?model=other": (404, "unknown_model"),
        "/api/queries?responder=other": (404, "unknown_responder"),
    }.items():
        status, document = await site.call("GET", path)
        assert (status, document["reason"]) == refusal


async def test_lists_need_the_token_under_another_name_or_through_a_proxy_but_the_page_does_not(site):
    for headers in ({"Host": "console.example"}, {"X-Forwarded-For": "192.0.2.1"}):
        for path in LISTS:
            assert (await site.call("GET", path, headers={}))[0] == 200
            assert (await site.call("GET", path, headers=headers))[0] == 401
            assert (await site.call("GET", path, headers=headers | {"Authorization": f"Bearer {site.token}"}))[0] == 200
        async with aiohttp.request("GET", f"http://127.0.0.1:{site.port}/", headers=headers) as reply:
            assert reply.status == 200 and "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert await site.status("/console/..%2Fconsole.py") == 404


async def test_health_counts_every_entity_and_names_the_first_that_fail(broker, tmp_path):
    config = write_config(tmp_path, broker, {"models": {"zone": {"preset": "intruder_zone"}}})
    async with running(config) as http, watching(broker) as bus:
        await bus.publish("askwhen/obs/zone", [{"entity": n, "door": None if n < 3 else 0} for n in range(5)])
        await http.observed("zone", "4", 1)
        zone = (await get(http, "/api/health?limit=2"))["models"]["zone"]
        assert {state: count for state, count in zone["sensors"]["door"].items() if count} == {"ok": 2, "offline": 3}
        assert (zone["failing_total"], [each["sensors"]["door"] for each in zone["failing"]]) == (3, ["offline"] * 2)
        assert await http.metric("askwhen_sensors", sensor="door", health="offline") == 3


async def test_a_look_up_while_the_broker_is_away_does_not_move_the_entity_past_its_backlog(mosquitto, tmp_path):
    config = write_config(tmp_path, mosquitto, login_site(model={"step": "0.05s"}))
    async with running(config) as http:
        async with watching(mosquitto) as bus:
            await bus.publish("askwhen/obs/login/ada", {"risk": "low"})
        await http.observed("login", "ada", 1)
        mosquitto.stop()
        worker = http.daemon.worker
        await until(lambda: not worker.session.live)
        fleet = worker.pipeline.engine.fleets["login"]
        step = int(fleet.table.step[0])
        await until(lambda: fleet.step_at(worker.pipeline.engine.now) > step)
        await get(http, "/api/entities/login/ada"), await get(http, "/api/windows/login/ada")
        assert fleet.table.step[0] == step
