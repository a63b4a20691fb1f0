"""Steps a CPU-second through `askwhen backtest`: python -m benchmarks.backtest_speed"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.drawn import draw_history
from benchmarks.rig import ZONE

from askwhen.backtest.history_write import write_history
from askwhen.config.load import load_config

# entities, steps of each, and the target in steps a second
CASES = [(1, 10_000, 10_000), (1, 100_000, 10_000), (2000, 250, 500_000), (2000, 2500, 500_000)]


def cpu_seconds(*arguments):
    """For the whole command: start-up, reading, solving and the trace included."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "askwhen", *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Entities | Steps in all | Steps a second (range) | Of the target | With `--no-baselines` |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path, history = Path(folder) / "config.yaml", Path(folder) / "history.csv"
        path.write_text(json.dumps({"models": {"zone": ZONE}}))
        config = load_config(path)
        command = ("backtest", path, history, "--trace", Path(folder) / "trace.csv")
        for entities, steps, target in CASES:
            write_history(history, draw_history(config, entities, steps), *config.site.models.values())
            rates, alone = (
                [entities * steps / cpu_seconds(*command, *extra) for _ in range(options.repeats)]
                for extra in ((), ("--no-baselines",))
            )
            median = statistics.median(rates)
            spread = f"{median:,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"
            ending = f"{median / target:.2f} | {statistics.median(alone):,.0f}"
            print(f"| {entities:,} | {entities * steps:,} | {spread} | {ending} |", flush=True)


if __name__ == "__main__":
    main()
