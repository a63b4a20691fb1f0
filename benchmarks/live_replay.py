"""Fits a model, plays a test history through Mosquitto into `askwhen run`, and compares with the backtest."""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.broker import MOSQUITTO, Mosquitto
from tests.support.daemon import spawned, with_port, write_config

from askwhen.config.load import load_config


def askwhen(*arguments: object) -> tuple[str, float]:
    """What the command prints, and the seconds that it takes."""
    started = time.monotonic()
    command = [sys.executable, "-m", "askwhen", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout, time.monotonic() - started


async def compare(data: Path, folder: Path) -> int:
    askwhen("fit", data / "config.yaml", data / "train.csv", "-o", folder / "fitted.yaml")
    traces = {name: folder / f"{name}.csv" for name in ("backtest", "live")}
    with Mosquitto(folder / "broker") as broker:
        config = write_config(
            folder, broker, with_port(load_config(folder / "fitted.yaml").document | {"clock": "data"})
        )
        common = (config, data / "test.csv", "--json", "--trace")
        backtest, backtest_s = askwhen("backtest", "--no-baselines", *common, traces["backtest"])
        async with spawned(config):
            live, live_s = askwhen("simulate", "play", *common, traces["live"])
    expected, played = json.loads(backtest), json.loads(live)
    rows = [trace.read_text().splitlines()[1:] for trace in traces.values()]
    differing = sum(one != other for one, other in zip(*rows, strict=True))
    print(f"backtest  cost {expected['cost']:.4f}  asked {sum(expected['queries'].values()):,}  {backtest_s:.1f} s")
    print(f"live      cost {played['cost']:.4f}  asked {played['asked']:,}  {live_s:.1f} s")
    print(
        f"{differing:,} of {len(rows[0]):,} steps differ; live costs {played['cost'] / expected['cost']:.3f} x backtest"
    )
    print(f"{played['answered']:,} queries were answered")
    return 1 if differing else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with config.yaml, train.csv and test.csv")
    data = parser.parse_args().data
    if not MOSQUITTO:
        parser.error("this needs mosquitto")
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(compare(data, Path(folder)))


if __name__ == "__main__":
    sys.exit(main())
