"""The commands that talk to a running daemon, and running in the shadow of another."""

import asyncio
import json

import pytest
from tests.support.daemon import running, watching, with_port, write_config
from tests.support.models import login_site

from askwhen.cli.main import main

NIGHT = "2026-01-05T02:14:10+01:00"


@pytest.fixture
def askwhen(capsys):
    async def call(*arguments, status=0):
        capsys.readouterr()
        assert await asyncio.to_thread(main, [str(each) for each in arguments]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return call


async def test_a_query_is_listed_explained_and_answered_from_a_terminal(broker, tmp_path, askwhen):
    config = write_config(tmp_path, broker, with_port(login_site()))
    async with running(config) as http, watching(broker) as bus:
        await bus.publish("askwhen/obs/login/a%2F%1Bb", {"risk": "high"})
        id = (await bus.wait_for("askwhen/query/"))["id"]
        assert f"{id}  login/a/\\x1bb  mfa: pass | fail" in await askwhen("answer", config)
        explanation = await askwhen("explain", config, "login", "a/\x1bb")
        assert "risk = high" in explanation and "costs 1, so it is asked" in explanation and "\x1b" not in explanation
        assert "unknown_answer" in await askwhen("answer", config, id, "maybe", status=2)
        assert "the action is now allow" in await askwhen("answer", config, id, "pass")
        assert "conflicting_answer" in await askwhen("answer", config, id, "--decline", status=2)
        await askwhen("forget", config, "login", "a/\x1bb")
        assert await http.entity("login", "a/\x1bb") is None
    assert "no daemon answers" in await askwhen("answer", config, status=2)


async def test_why_nobody_was_asked_at_a_past_time_even_with_the_daemon_stopped(broker, tmp_path, askwhen):
    config = write_config(tmp_path, broker, with_port(login_site(clock="data", timezone="Europe/Berlin")))
    async with running(config) as http, watching(broker) as bus:
        await bus.publish("askwhen/obs/login/ada", {"risk": "low", "time": "2026-01-05T02:00:00+01:00"})
        await http.observed("login", "ada", 1)
        id = (await askwhen("silence", config, "--for", "1h", "--reason", "migration", "--owner", "ops")).split()[0]
        assert "ops: migration" in await askwhen("silence", config)
        await bus.publish("askwhen/obs/login/ada", {"risk": "high", "time": NIGHT})
        await http.observed("login", "ada", 2)
        await bus.publish("askwhen/obs/login/ada", {"risk": "mid", "time": "2026-01-05T02:20:00+01:00"})
        await http.observed("login", "ada", 3)
        await askwhen("silence", config, "--end", id)
        await bus.wait_for("askwhen/query/login/ada")
        while_running = await askwhen("explain", config, "login", "ada", "--at", "2026-01-05T02:14", "--json")
    explanation = json.loads(await askwhen("explain", config, "login", "ada", "--at", "2026-01-05T02:14", "--json"))
    assert explanation["decision"]["cause"] == "silenced" and explanation["decision"]["value"] > 1
    assert explanation["moves"][-1]["seen"] == {"risk": "high"} and json.dumps(explanation, indent=2) in while_running
    assert "nothing on login/ada" in await askwhen("explain", config, "login", "ada", "--at", "2025-01-01", status=2)


async def test_a_shadow_decides_and_records_but_keeps_off_the_live_topics(broker, tmp_path, askwhen):
    config = write_config(tmp_path, broker, with_port(login_site(home_assistant={"discovery": True})))
    async with watching(broker) as bus, running(config, shadow=True):
        await bus.publish("askwhen/obs/login/ada", {"risk": "high", "reply": True})
        await bus.wait_for("askwhen/shadow/verdict/login/ada")
        assert "mfa asked" in await askwhen("explain", config, "login", "ada", "--shadow")
    assert {topic.split("/")[1] for topic, _ in bus.seen} == {"obs", "shadow", "sync"}


async def test_two_daemons_split_a_site_by_topic_on_one_broker(broker, tmp_path):
    configs = []
    for wing in ("east", "west"):
        (tmp_path / wing).mkdir()
        source = {"topic": f"site/{wing}/{{entity}}", "model": "login", "sensors": {"risk": "risk"}}
        configs.append(
            write_config(tmp_path / wing, broker, login_site(mqtt={"prefix": f"askwhen/{wing}"}, sources=[source]))
        )
    async with running(configs[0]) as east, running(configs[1]) as west, watching(broker) as bus:
        for wing, entity in (("east", "ada"), ("west", "bob")):
            await bus.publish(f"site/{wing}/{entity}", {"risk": "high"})
            request = await bus.wait_for(f"askwhen/{wing}/query/login/{entity}")
            await bus.publish(f"askwhen/{wing}/answer", {"id": request["id"], "answer": "pass"})
            await bus.wait_for(f"askwhen/{wing}/outcome/")
        assert await east.entity("login", "bob") is await west.entity("login", "ada") is None
        for daemon in (east, west):
            counts = [await daemon.metric(f"askwhen_{name}_total") for name in ("answers", "rejected", "disconnects")]
            assert counts == [1, 0, 0]
