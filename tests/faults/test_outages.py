"""The real daemon on Mosquitto, while one of them or the disk fails."""

import asyncio
import json
import resource
import signal
import sys
import time

import pytest
from structlog.testing import capture_logs
from tests.support.broker import Mosquitto
from tests.support.daemon import running, spawned, until, watching, with_port, write_config
from tests.support.load import cap_memory, firehose, frozen, packet, ride_out_kills, settle
from tests.support.models import login_model, login_site

from askwhen.service.link import MAX_WAITING_MESSAGES

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and /proc")


async def test_kills_and_a_broker_restart_lose_nothing_and_count_nothing_twice(mosquitto, tmp_path):
    config = write_config(tmp_path, mosquitto, with_port(login_site()))
    sent, counted = await ride_out_kills(config, mosquitto, kills=2, restarts=1)
    assert counted == sent and sent.total() >= 4000


@linux_only
async def test_overload_waits_at_qos_1_is_counted_at_qos_0_and_answers_go_first(mosquitto, tmp_path):
    burst, config = 3 * MAX_WAITING_MESSAGES, write_config(tmp_path, mosquitto, with_port(login_site()))
    async with spawned(config) as http, watching(mosquitto, "askwhen/query/#") as bus, firehose(mosquitto) as send:
        cap_memory(http.process, 100 << 20)
        await bus.publish("askwhen/obs/login/ada", {"risk": "high"})
        request = await bus.wait_for("askwhen/query/")
        async with frozen(http.process):
            await send([packet("askwhen/obs/login/hasty", {"risk": "low"}, qos=0)] * burst)
            await send([packet("askwhen/obs/login/patient", {"risk": "low"})] * burst)
            await send([packet("askwhen/answer", {"id": request["id"], "answer": "pass"})])
        assert await http.status("/healthz") == 200
        await http.reaches("askwhen_answers_total", 1)
        assert (await http.entity("login", "patient") or {"observations": 0})["observations"] < burst
        await settle(http, mosquitto)
        assert (await http.entity("login", "patient"))["observations"] == burst
        dropped = await http.metric("askwhen_rejected_total", reason="overload")
        assert (await http.entity("login", "hasty"))["observations"] + dropped == burst


@linux_only
async def test_a_full_disk_stops_acknowledging_and_publishing_until_it_has_room(mosquitto, tmp_path):
    def limit_files(size):
        """The log is a file too."""
        resource.prlimit(http.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    config = write_config(tmp_path, mosquitto, with_port(login_site()))
    async with watching(mosquitto) as bus:
        async with spawned(config) as http:
            limit_files(1)
            await bus.publish("askwhen/obs/login/ada", {"risk": "high"})
            await http.reaches("askwhen_commit_failures_total", 2)
            assert (await http.status("/readyz"), await http.status("/healthz")) == (503, 200)
            assert not bus.all("askwhen/query/") and not bus.all("askwhen/state/")
            limit_files(resource.RLIM_INFINITY)
            await bus.wait_for("askwhen/query/login/ada")
            await until(http.is_ready)

            failures = await http.metric("askwhen_commit_failures_total")
            limit_files(1)
            await bus.publish("askwhen/obs/login/ada", {"risk": "low"})
            await http.reaches("askwhen_commit_failures_total", failures + 1)
            http.process.kill()
        async with spawned(config) as http:
            assert (await http.entity("login", "ada"))["observations"] == 2


async def test_a_lost_connection_piles_up_no_copies_while_nothing_can_be_committed(mosquitto, tmp_path):
    async with running(write_config(tmp_path, mosquitto, login_site())) as http:
        worker = http.daemon.worker
        worker.pipeline.store.database.connection.execute("PRAGMA query_only = ON")
        async with firehose(mosquitto) as send:
            await send([packet("askwhen/obs/login/ada", {"risk": "low", "id": 0})])
            await http.reaches("askwhen_commit_failures_total", 1)
            await send([packet("askwhen/obs/login/ada", {"risk": "low", "id": id}) for id in range(1, 101)])
        await until(lambda: worker.session.waiting_count >= 100)
        mosquitto.restart()
        await http.reaches("askwhen_commit_failures_total", 4)
        assert worker.session.waiting_count < 110
        worker.pipeline.store.database.connection.execute("PRAGMA query_only = OFF")
        await http.reaches("askwhen_rejected_total", 101, reason="duplicate")
        assert (await http.entity("login", "ada"))["observations"] == 101


async def test_a_backlog_is_used_in_its_own_time_and_sends_no_stale_query(mosquitto, tmp_path):
    config = write_config(tmp_path, mosquitto, login_site(model={"window": "10m"}))
    async with running(config):
        pass
    minutes_ago = [time.time() - 60 * minutes for minutes in range(61)]
    scare = [packet("askwhen/obs/login/ada", {"risk": "high", "time": minutes_ago[60]})]
    filler = [packet("askwhen/obs/login/other", {"risk": "low"})] * 3000
    calm = [packet("askwhen/obs/login/ada", {"risk": "low", "time": each}) for each in minutes_ago[59::-1]]
    async with firehose(mosquitto) as send:
        await send([*scare, *filler, *calm, packet("askwhen/obs/login/bob", {"risk": "high", "time": minutes_ago[0]})])
    async with watching(mosquitto, "askwhen/query/#") as bus, running(config) as http:
        assert (await bus.wait_for("askwhen/query/"))["entity"] == "bob"
        assert (await http.entity("login", "ada"))["observations"] == 61
        assert (await http.metric("askwhen_queries_total"), await http.metric("askwhen_rejected_total")) == (1, 0)


async def test_a_steady_trickle_is_no_backlog_where_the_acl_forbids_the_echo(mosquitto, tmp_path):
    async def trickle_until_ready():
        await bus.publish("askwhen/obs/login/ada", {"risk": "low"})
        await asyncio.sleep(0.2)
        return await http.is_ready()

    (tmp_path / "acl").write_text("topic deny askwhen/sync/#\ntopic readwrite #\n")
    with Mosquitto(tmp_path / "strict", f"allow_anonymous true\nacl_file {tmp_path}/acl") as strict:
        async with watching(strict) as bus, running(write_config(tmp_path, strict, login_site()), wait=False) as http:
            await until(trickle_until_ready)
            assert not bus.all("askwhen/sync/") and (await http.entity("login", "ada"))["observations"] > 1


async def test_a_jump_of_the_system_clock_ages_no_belief_and_no_query(broker, tmp_path, monkeypatch):
    async with running(write_config(tmp_path, broker, login_site())) as http, watching(broker) as bus:
        await bus.publish("askwhen/obs/login/ada", {"risk": "high"})
        request, true_time = await bus.wait_for("askwhen/query/"), time.time
        for count, error_s in enumerate([400 * 86400, -400 * 86400], 1):
            monkeypatch.setattr(time, "time", lambda error_s=error_s: true_time() + error_s)
            http.daemon.worker.wake()
            await http.reaches("askwhen_clock_jumps_total", count)
            ada = await http.entity("login", "ada")
            assert [each["id"] for each in ada["open_queries"]] == [request["id"]]
            assert ada["belief"] == pytest.approx(request["belief"], abs=0.02)


async def test_a_second_instance_with_the_same_client_id_backs_off_and_names_the_cause(mosquitto, tmp_path):
    (tmp_path / "second").mkdir()
    first, second = (write_config(folder, mosquitto, login_site()) for folder in (tmp_path, tmp_path / "second"))

    def waits_s():
        return [entry["retry_in_s"] for entry in logs if "has the same client id, askwhen." in entry["event"]]

    with capture_logs() as logs:
        async with running(first) as one, running(second, wait=False) as other:
            await until(lambda: max(waits_s(), default=0) >= 2)
            counts = [await http.metric("askwhen_disconnects_total", reason="taken_over") for http in (one, other)]
    assert 0 < sum(counts) < 20


async def test_sighup_takes_a_good_file_and_keeps_the_old_config_for_a_bad_one(mosquitto, tmp_path):
    async def reload(text, works):
        config.write_text(text)
        http.process.send_signal(signal.SIGHUP)

        async def reported():
            return await http.metric("askwhen_config_reload_successful") == works

        await until(reported)

    config = write_config(tmp_path, mosquitto, with_port(login_site()))
    document = json.loads(await asyncio.to_thread(config.read_text))
    source = {"topic": "door/{entity}", "model": "door", "sensors": {"risk": "risk"}}
    better = document | {"models": {"login": login_model({"cost": 0.5}), "door": login_model()}, "sources": [source]}
    async with spawned(config) as http, watching(mosquitto) as bus:
        await bus.publish("askwhen/obs/login/ada", {"risk": "high"})
        request = await bus.wait_for("askwhen/query/")
        await reload("models: [", False)
        await bus.publish("askwhen/obs/login/ada", {"risk": "high"})
        await http.observed("login", "ada", 2)

        await reload(json.dumps(better), True)
        await until(http.is_ready)
        ada = await http.entity("login", "ada")
        assert (ada["observations"], ada["cost"], ada["open_queries"]) == (2, 0.5, [request])
        await bus.publish("door/front", {"risk": "low"})
        await http.observed("door", "front", 1)

        await reload(json.dumps(better | {"instance": "other"}), False)
    assert "instance changed; that needs a restart" in http.log.read_text()
