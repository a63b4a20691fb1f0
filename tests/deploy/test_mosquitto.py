"""Real Mosquitto on the shipped config, started as its container starts it."""

import os
import shutil
import subprocess
from pathlib import Path

import aiomqtt
import pytest
from tests.support.broker import MOSQUITTO, Broker, free_port
from tests.support.daemon import running, until, watching, write_config
from tests.support.models import login_site
from tests.support.tools import DEPLOY, need, run_tool


class Shipped(Broker):
    def __init__(self, folder):
        shutil.copytree(DEPLOY / "mosquitto", folder / "mosquitto")
        run_tool("sh", shutil.copy(DEPLOY / "make-secrets.sh", folder))
        self.folder, self.port = folder, free_port()
        config = folder / "mosquitto/mosquitto.conf"
        text = config.read_text().replace("listener 1883", f"listener {self.port} 127.0.0.1")
        # Started by root, it would otherwise become a user who cannot read the folder.
        config.write_text("user root\nlog_dest none\n" + text.replace("/etc/mosquitto", str(folder)))

    async def start(self):
        path = f"{Path(MOSQUITTO).parent}:{os.environ['PATH']}"
        command = ["sh", "mosquitto/start.sh", "secrets/mqtt", "."]
        self.process = subprocess.Popen(command, cwd=self.folder, env={"PATH": path})  # noqa: ASYNC220
        await until(self._lets_in)

    def account(self, name):
        return {"username": name, "password": (self.folder / "secrets/mqtt" / name).read_text()}

    async def _lets_in(self):
        assert self.process.poll() is None
        try:
            async with aiomqtt.Client("127.0.0.1", self.port, **self.account("actuators")):
                return True
        except aiomqtt.MqttError:
            return False


@pytest.fixture
async def shipped(tmp_path):
    need(MOSQUITTO or "mosquitto"), need("mosquitto_passwd")
    with Shipped(tmp_path / "deploy") as broker:
        await broker.start()
        yield broker


@pytest.fixture
def config(shipped, tmp_path):
    site = login_site({"responder": "guards"}, responders={"guards": {}}, mqtt=shipped.account("askwhen"))
    return write_config(tmp_path, shipped, site)


@pytest.mark.parametrize("account", [{}, {"username": "askwhen", "password": "askwhen"}])
async def test_nobody_gets_in_without_a_password(shipped, account):
    with pytest.raises(aiomqtt.MqttError, match="Not authorized"):
        async with aiomqtt.Client("127.0.0.1", shipped.port, **account):
            pass


async def test_only_the_responder_can_answer_and_only_on_its_own_topic(shipped, config):
    async with (
        running(config) as http,
        watching(shipped, **shipped.account("askwhen")) as everything,
        watching(shipped, **shipped.account("sensors")) as sensor,
        watching(shipped, **shipped.account("guards")) as guard,
    ):
        await sensor.publish("askwhen/obs/login/ada", {"risk": "high"})
        id = (await guard.wait_for("askwhen/query/login/ada"))["id"]
        for topic in ("askwhen/answer", "askwhen/answer/guards", "askwhen/answer/sensors", "askwhen/label/login/ada"):
            await sensor.publish(topic, {"id": id, "answer": "pass"})
        for topic in ("askwhen/answer", "askwhen/answer/other", "askwhen/obs/login/ada", "askwhen/state/login/ada"):
            await guard.publish(topic, {"id": id, "answer": "pass"})
        await guard.publish("askwhen/answer/guards", {"id": id, "answer": "fail"})
        assert (await everything.wait_for("askwhen/outcome/login/ada"))["answer"] == "fail"
        assert not [topic for topic, payload in everything.seen if payload.endswith(b'"answer": "pass"}')]
        assert not sensor.seen
        assert await http.metric("askwhen_rejected_total") == 0
        await everything.publish("askwhen/sync/test", b"echo")
        assert await everything.wait_for("askwhen/sync/test") == "echo"


async def test_a_long_queue_outlives_a_restart_of_the_broker(shipped, config):
    async with running(config):
        pass
    async with watching(shipped, **shipped.account("sensors")) as sensor:
        for _ in range(1100):
            await sensor.publish("askwhen/obs/login/ada", {"risk": "low"})
    shipped.stop()
    await shipped.start()
    async with running(config) as http:
        assert (await http.observed("login", "ada", 1100))["observations"] == 1100


async def test_a_huge_packet_is_stopped_at_the_broker(shipped, config):
    async with running(config) as http:
        with pytest.raises(aiomqtt.MqttError):
            async with aiomqtt.Client("127.0.0.1", shipped.port, **shipped.account("sensors")) as sensor:
                await sensor.publish("askwhen/obs/login/ada", b" " * (3 << 20))
                await anext(sensor.messages)
        async with watching(shipped, **shipped.account("sensors")) as sensor:
            await sensor.publish("askwhen/obs/login/ada", b" " * ((1 << 20) + 1))
            await sensor.publish("askwhen/obs/login/ada", {"risk": "low"})
        await http.observed("login", "ada", 1)
        assert await http.metric("askwhen_rejected_total", reason="too_large") == 1


def test_secrets_are_random_private_and_made_once(tmp_path):
    secrets = Shipped(tmp_path).folder / "secrets"
    made = {path: path.read_text() for path in secrets.rglob("*") if path.is_file()}
    assert len(set(made.values())) == len(made) == 7 and min(map(len, made.values())) == 48
    assert secrets.stat().st_mode & 0o077 == 0
    assert run_tool("sh", tmp_path / "make-secrets.sh") == ""
    assert all(path.read_text() == text for path, text in made.items())
