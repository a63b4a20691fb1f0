"""Seeded faults against the commit path, then planted bugs that the checks must catch."""

import argparse
import sys
from collections import Counter

from askwhen_sim.faults import run_seed
from askwhen_sim.faults_checks import judge
from askwhen_sim.faults_planted import PLANTS, first_seed_to_catch


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="to repeat a failure: its seed, with --seeds 1")
    options = parser.parse_args()
    happened, failed = Counter(), 0
    for seed in range(options.first, options.first + options.seeds):
        try:
            record = run_seed(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        happened.update(record.happened, recoveries=len(record.recoveries), requests=len(record.asked))
        if breaches := judge(record):
            failed += 1
            print(f"seed {seed}: {breaches}", flush=True)
    print(f"{options.seeds - failed} of {options.seeds} seeds pass")
    print(", ".join(f"{name} {count:,}" for name, count in sorted(happened.items())))
    for name, plant in PLANTS.items():
        seed = first_seed_to_catch(name, range(200))
        failed += seed is None
        print(f"{name:40}{plant.check:30}{'MISSED' if seed is None else f'caught at seed {seed}'}")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
