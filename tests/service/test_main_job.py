import json
import signal

import pytest
from tests.support.daemon import running, spawned, until, watching, with_port, write_config
from tests.support.models import login_site


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
async def test_a_risky_reading_is_asked_about_and_the_answer_changes_the_action(mosquitto, tmp_path, protocol):
    config = write_config(tmp_path, mosquitto, login_site(mqtt={"protocol": protocol}))
    async with running(config) as http, watching(mosquitto) as bus:
        await bus.publish("askwhen/obs/login/ada", {"risk": "high", "id": "one", "reply": True})
        request = await bus.wait_for("askwhen/query/login/ada")
        verdict = await bus.wait_for("askwhen/verdict/login/ada")
        assert (verdict["id"], verdict["query"]) == ("one", request)
        assert request["value"] > request["cost"] == 1
        assert request["belief"]["compromised"] == pytest.approx(0.004 / (0.004 + 0.0099))
        assert (await http.entity("login", "ada"))["open_queries"] == [request]

        await bus.publish("askwhen/answer", {"id": request["id"], "answer": "pass"})
        outcome = await bus.wait_for("askwhen/outcome/login/ada")
        assert (outcome["outcome"], outcome["action"]) == ("answered", "allow")
        assert [state["action"] for state in bus.all("askwhen/state/login/ada")] == ["block", "allow"]
        assert await http.metric("askwhen_answers_total") == await http.metric("askwhen_queries_total") == 1


async def test_a_calm_entity_is_decided_for_but_not_published(broker, tmp_path):
    async with running(write_config(tmp_path, broker, login_site())) as http, watching(broker) as bus:
        await bus.publish("askwhen/obs/login", [{"entity": "a", "risk": "low"}, {"entity": "b", "risk": "high"}])
        await bus.wait_for("askwhen/state/login/b")
        calm = await http.entity("login", "a")
        assert (calm["action"], calm["cause"], calm["observations"]) == ("allow", "not_worth_it", 1)
        assert calm["value"] < calm["cost"] and "not asked" in calm["reason"]
        assert not bus.all("askwhen/state/login/a") and not bus.all("askwhen/query/login/a")
        assert 'entity="' not in (await http.call("GET", "/metrics"))[1]


async def test_silence_alone_brings_a_query_and_then_its_expiry(broker, tmp_path):
    model = {
        "step": "0.05s",
        "transitions": [[0.95, 0.05], [0.02, 0.98]],
        "actions": {"allow": [0, 10], "block": [10, 0]},
    }
    config = write_config(tmp_path, broker, login_site({"expires": "0.5s"}, model))
    async with running(config), watching(broker) as bus:
        await bus.publish("askwhen/obs/login/ada", {"risk": "low"})
        request = await bus.wait_for("askwhen/query/login/ada")
        assert await bus.wait_for("askwhen/cancel/login/ada") == {"id": request["id"], "reason": "expired"}


async def test_bad_messages_are_counted_by_reason_and_disturb_nothing(broker, tmp_path):
    bad = {
        "not_json": ("askwhen/obs/login/a", b'{"risk": NaN}'),
        "unknown_model": ("askwhen/obs/other/a", {"risk": "low"}),
        "unknown_sensor": ("askwhen/obs/login/a", {"smell": 1}),
        "unknown_value": ("askwhen/obs/login/a", {"risk": "purple"}),
        "too_large": ("askwhen/obs/login/a", b" " * 5000),
        "unknown_query": ("askwhen/answer", {"id": "guess", "answer": "pass"}),
    }
    config = write_config(tmp_path, broker, login_site(limits={"payload_bytes": 4096}))
    async with running(config) as http, watching(broker) as bus:
        for reason, message in bad.items():
            await bus.publish(*message)
            await http.reaches("askwhen_rejected_total", 1, reason=reason)
        await bus.publish("askwhen/obs/login/a", {"risk": "low"})
        assert (await http.observed("login", "a", 1))["observations"] == 1
        assert await http.metric("askwhen_rejected_total") == len(bad)


async def test_it_resubscribes_after_the_broker_has_lost_its_session(mosquitto, tmp_path):
    async with running(write_config(tmp_path, mosquitto, login_site())) as http:
        mosquitto.stop()
        await until(lambda: not http.daemon.worker.is_ready)
        assert (await http.status("/readyz"), await http.status("/healthz")) == (503, 200)
        (tmp_path / "broker/mosquitto.db").unlink()
        mosquitto.start()
        await until(http.is_ready)
        async with watching(mosquitto) as bus:
            await bus.publish("askwhen/obs/login/ada", {"risk": "high"})
            assert (await bus.wait_for("askwhen/query/"))["entity"] == "ada"


@pytest.mark.parametrize(("stop", "exit_status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
async def test_status_follows_the_process_and_logs_are_json(broker, tmp_path, stop, exit_status):
    config = write_config(tmp_path, broker, with_port(login_site(instance="site-a")))
    async with watching(broker) as bus, spawned(config) as http:
        assert await bus.wait_for("askwhen/status/site-a") == "online"
        http.process.send_signal(stop)
        assert await http.process.wait() == exit_status
        assert await bus.wait_for("askwhen/status/site-a", 2) == "offline"
    assert {json.loads(line)["level"] for line in http.log.read_text().splitlines()} == {"info"}


async def test_retained_states_come_back_after_the_broker_has_lost_them(mosquitto, tmp_path):
    async with running(write_config(tmp_path, mosquitto, login_site())) as http:
        async with watching(mosquitto) as bus:
            await bus.publish("askwhen/obs/login/ada", {"risk": "high"})
            await bus.wait_for("askwhen/state/login/ada")
        await until(lambda: not len(http.daemon.worker.pipeline.store.outbox))
        mosquitto.stop()
        (tmp_path / "broker/mosquitto.db").unlink()
        mosquitto.start()
        async with watching(mosquitto) as bus:
            assert (await bus.wait_for("askwhen/state/login/ada"))["action"] == "block"
