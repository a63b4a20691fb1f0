"""Cost on each data set beside its anchor, with default settings: python -m benchmarks.decision_quality DATA

DATA/exact/* hold a complete config. DATA/real/* hold one that `askwhen fit` completes from train.csv.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from askwhen.config.load import load_config
from askwhen.engine.engine import Engine


def askwhen(*arguments):
    """The command's output, and the seconds that it took."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "askwhen", *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return output, time.perf_counter() - started


def measure(folder, scratch):
    """Prints the set's row, and returns how many times cheaper than the anchor it is."""
    config = folder / "config.yaml"
    if (folder / "train.csv").exists():
        _, preparing_s = askwhen("fit", config, folder / "train.csv", "-o", scratch / f"{folder.name}.yaml")
        config = scratch / f"{folder.name}.yaml"
    else:
        site, started = load_config(config).site, time.perf_counter()
        Engine(site)
        preparing_s = time.perf_counter() - started
    output, backtest_s = askwhen("backtest", config, next(folder.glob("test.csv*")), "--json")
    summary, anchor = json.loads(output), json.loads((folder / "reference.json").read_text())["anchor"]
    costs = [summary["cost"], *(baseline["cost"] for baseline in summary["baselines"].values()), anchor]
    cells = [folder.name, *(f"{cost:.4f}" for cost in costs), f"{anchor / summary['cost']:.3f}"]
    print("|", " | ".join([*cells, f"{preparing_s:.1f} s", f"{backtest_s:.1f} s"]), "|", flush=True)
    return anchor / summary["cost"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["exact", "real"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for kind in [options.only] if options.only else ["exact", "real"]:
            preparing = "Solve" if kind == "exact" else "Fit"
            print(f"| Set | askwhen | Never | Timer | Threshold | Anchor | Times cheaper | {preparing} | Backtest |")
            print("| --- " * 9 + "|")
            ratios = [measure(folder, Path(scratch)) for folder in sorted((options.data / kind).iterdir())]
            print(f"\nTimes cheaper than the anchor, geometric mean: {statistics.geometric_mean(ratios):.3f}\n")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
