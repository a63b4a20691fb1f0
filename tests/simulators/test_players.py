import asyncio
import json
import os
import re
import signal
import sys

import aiohttp
import pytest
from tests.support.daemon import running, until, watching, write_config

from askwhen.backtest.history import read_history
from askwhen.backtest.history_write import write_history
from askwhen.cli.main import main
from askwhen.config.load import load_config
from askwhen_sim.sites import simulate


async def askwhen(*arguments):
    return await asyncio.to_thread(main, list(map(str, arguments)))


async def spawn(*arguments, **options):
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    return await asyncio.create_subprocess_exec(
        sys.executable, "-m", "askwhen", *map(str, arguments), **pipes, **options
    )


@pytest.mark.parametrize("takes", [0, "12m"])
async def test_the_daemon_makes_the_backtests_decisions(tmp_path, broker, capsys, takes):
    prompt = {"cost": 1, "accuracy": 0.9, "takes": takes, "per_day": 50}
    model = {"preset": "activity", "step": "5m", "queries": {"prompt": prompt}}
    document = {"clock": "data", "models": {"person": model}}
    config, history = write_config(tmp_path, broker, document), tmp_path / "history.csv"
    site = simulate("activity", entities=4, days=0.5, config=load_config(config))
    write_history(history, site.history, site.model)
    async with running(config):
        assert await askwhen("simulate", "play", config, history, "--json", "--trace", tmp_path / "live.csv") == 0
        played = json.loads(next(line for line in capsys.readouterr().out.splitlines() if '"asked"' in line))
        assert await askwhen("simulate", "play", config, history) == 2
        assert "ahead of the history" in capsys.readouterr().err
    await askwhen("backtest", config, history, "--json", "--no-baselines", "--trace", tmp_path / "backtest.csv")
    assert played["answered"] > 10
    assert (tmp_path / "live.csv").read_text() == (tmp_path / "backtest.csv").read_text()
    assert played["cost"] == json.loads(capsys.readouterr().out.splitlines()[-1])["cost"]


async def test_a_live_site_is_asked_and_recorded(tmp_path, broker):
    look = {"cost": 0, "cooldown": 0, "must_ask": {"state": "empty", "at_least": 0.01}}
    model = {"preset": "room_occupancy", "step": "0.5s", "queries": {"look": look}}
    path, output = write_config(tmp_path, broker, {"models": {"room": model}}), tmp_path / "recording.csv"
    async with running(path), watching(broker, "askwhen/outcome/#") as watcher:
        recorder = await spawn("record", path, "-o", output)
        assert b"Recording" in await recorder.stdout.readline()
        site = await spawn("simulate", "live", "room", path, "--entities", 1)
        try:
            assert (await watcher.wait_for("askwhen/outcome/room/room-1"))["outcome"] == "answered"
            await until(lambda: re.search(r"(empty|occupied),\n", output.read_text()))  # before the recorder ends
        finally:
            site.send_signal(signal.SIGINT)
            recorder.terminate()
            errors = [(await process.communicate())[1] for process in (site, recorder)]
    assert (site.returncode, recorder.returncode, errors) == (0, 0, [b"", b""])
    config = load_config(path)
    history = read_history(output, config.model("room"), config.zone)
    assert history.entities == ("room-1",) and (history.readings >= 0).any()
    assert (history.labels >= 0).any() and (history.labels == history.answers[:, 0]).all()


async def test_the_demo_serves_its_console_and_sums_up_at_ctrl_c(tmp_path):
    meant_for_another_daemon = {"ASKWHEN_STATE_DIR": str(tmp_path / "state"), "ASKWHEN_CLOCK": "wall"}
    demo = await spawn("demo", "--for", "1m", env=os.environ | meant_for_another_daemon)
    try:
        async with asyncio.timeout(120):
            opening = (await demo.stdout.readuntil(b"zone-")).decode()
        async with aiohttp.request(
            "GET", re.search(r"(http://127.0.0.1:\d+/)#token=\S+", opening)[1] + "readyz"
        ) as reply:
            assert reply.status == 200
    finally:
        demo.send_signal(signal.SIGINT)
        output, errors = await demo.communicate()
    assert (demo.returncode, errors) == (0, b"")
    assert re.search(rb"askwhen +[1-9].*\nNever ask +0 .*\nBest timer.*\nBest threshold", output)
    assert b"\x1b" not in output and not (tmp_path / "state").exists()


def test_a_written_site_is_not_overwritten(tmp_path, capsys):
    command = ["simulate", "write", "room", str(tmp_path), "--days", "0.1", "--entities", "2", "--fault", "co2=die"]
    assert main(command) == 0
    config = load_config(tmp_path / "config.yaml")
    assert len(read_history(tmp_path / "history.csv", config.model("room"), config.zone)) == 288
    assert main(command) == 2
    assert "--force" in capsys.readouterr().err
    assert main(["simulate", "play", str(tmp_path / "config.yaml"), str(tmp_path / "history.csv")]) == 2
    assert "clock: data" in capsys.readouterr().err
