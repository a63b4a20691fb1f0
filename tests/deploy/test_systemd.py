import asyncio
import os
import re
import signal
import socket

import pytest
from tests.support.daemon import running, spawned, until, with_port, write_config
from tests.support.models import login_site
from tests.support.tools import ROOT, run_tool

from askwhen.config.load import load_config

UNIT = ROOT / "systemd/askwhen.service"


class Manager:
    """systemd's end of the notify socket."""

    def __init__(self, channel, address):
        self._channel, self._lines = channel, []
        self.environment = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "60000"}

    def heard(self):
        try:
            while True:
                self._lines += self._channel.recv(4096, socket.MSG_DONTWAIT).decode().splitlines()
        except BlockingIOError:
            return self._lines

    def pings(self):
        return self.heard().count("WATCHDOG=1")


@pytest.fixture
def manager():
    name = f"askwhen-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.bind(f"\0{name}")
        yield Manager(channel, f"@{name}")


def test_the_unit_is_valid():
    assert UNIT.name not in run_tool("systemd-analyze", "verify", UNIT)


def test_the_unit_exposes_little():
    report = run_tool("systemd-analyze", "security", "--offline=true", UNIT)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 2.0


def test_a_credential_from_the_secrets_folder_becomes_a_setting(tmp_path, monkeypatch):
    """systemd names each file of a folder `<id>_<file>`."""
    name = re.search(r"^LoadCredential=(\w+):", UNIT.read_text(), re.MULTILINE)[1]
    (tmp_path / f"{name}_mqtt__password").write_text("from systemd\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    settings = load_config(ROOT / "deploy/config/askwhen.yaml").settings
    assert settings.mqtt.password.get_secret_value() == "from systemd"


async def test_it_tells_of_its_start_its_reload_and_its_stop(broker, tmp_path, manager):
    config = write_config(tmp_path, broker, with_port(login_site()))
    async with spawned(config, wait=False, env=os.environ | manager.environment) as http:
        await until(lambda: "READY=1" in manager.heard())
        assert await http.status("/healthz") == 200
        await until(lambda: manager.pings() >= 3)
        http.process.send_signal(signal.SIGHUP)
        await until(lambda: manager.heard().count("READY=1") == 2)
        http.process.terminate()
        await until(lambda: "STOPPING=1" in manager.heard())
    told = [line.partition("=")[0] for line in manager.heard() if line != "WATCHDOG=1"]
    assert told == ["READY", "RELOADING", "MONOTONIC_USEC", "READY", "STOPPING"]


async def test_the_watchdog_starves_when_the_engine_hangs_though_http_still_answers(
    broker, tmp_path, manager, monkeypatch
):
    for name, value in manager.environment.items():
        monkeypatch.setenv(name, value)
    async with running(write_config(tmp_path, broker, login_site())) as http:
        worker, hung, freed = http.daemon.worker, asyncio.Event(), asyncio.Event()
        cycle = worker.cycle

        async def hang(**options):
            hung.set()
            await freed.wait()
            return await cycle(**options)

        monkeypatch.setattr(worker, "cycle", hang)
        await hung.wait()
        before, loop = manager.pings(), asyncio.get_running_loop()
        end = loop.time() + 5 * int(manager.environment["WATCHDOG_USEC"]) / 1e6
        statuses = set()
        while loop.time() < end:
            statuses.add(await http.status("/healthz"))
        while_hung = manager.pings() - before
        freed.set()
        assert (statuses, while_hung) == ({200}, 0)
        await until(lambda: manager.pings() > before)
