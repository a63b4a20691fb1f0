"""One filter step over a fleet, beside hmmlearn's forward pass: python -m benchmarks.filter_step"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import statistics
import timeit
from time import process_time

import numpy as np
from benchmarks.rig import spread
from hmmlearn.hmm import CategoricalHMM

from askwhen.config.load import config_from_document
from askwhen.engine.stepper import Stepper

ROWS, VALUES = 4096, 8


def nanoseconds(call):
    return [seconds / 20 / ROWS * 1e9 for seconds in timeit.repeat(call, timer=process_time, number=20, repeat=7)]


def compare(states):
    """Both start from the readings: the engine's whole step for ROWS entities, and `score` over ROWS steps."""
    random = np.random.default_rng(states)
    transitions, likelihood = random.dirichlet(np.ones(states), states), random.dirichlet(np.ones(VALUES), states)
    model = {
        "step": "1m",
        "states": [f"s{state}" for state in range(states)],
        "transitions": transitions.tolist(),
        "sensors": {"signal": {"kind": "sample", "values": list("abcdefgh"), "likelihood": likelihood.tolist()}},
        "actions": {"rest": [0] * states},
    }
    stepper = Stepper(config_from_document({"models": {"fleet": model}}).model("fleet"))
    seen = random.integers(VALUES, size=(ROWS, 1))
    arguments = (random.dirichlet(np.ones(states), ROWS), seen.astype(np.float32), np.zeros((ROWS, 1), bool), None, 0.0)
    results = [nanoseconds(lambda: stepper.step(*arguments))]
    for implementation in ("scaling", "log"):
        other = CategoricalHMM(states, implementation=implementation)
        other.startprob_, other.transmat_, other.emissionprob_ = np.full(states, 1 / states), transitions, likelihood
        results.append(nanoseconds(lambda other=other: other.score(seen)))
    return results


def main():
    print(
        "| States | askwhen, ns an entity | hmmlearn `scaling`, ns a step | Ratio | hmmlearn's default, `log` | Ratio |"
    )
    print("| --- | --- | --- | --- | --- | --- |")
    for states in (4, 16, 64):
        ours, *theirs = compare(states)
        cells = [f"{spread(each)} | {statistics.median(each) / statistics.median(ours):.1f}" for each in theirs]
        print(f"| {states} | {spread(ours)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
