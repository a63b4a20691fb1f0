"""How planning time grows with the window: python -m benchmarks.planner_growth"""

import math
import time
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from askwhen.inference.objectives import named_objective
from askwhen.inference.smoother import smooth
from askwhen.inference.tables import hmm_tables
from askwhen.planning.conditional import plan_conditional
from askwhen.planning.myopic import myopic_values
from askwhen.planning.subset import plan_subset

PLANNERS = {
    "myopic": myopic_values,
    "subset": partial(plan_subset, budget=5),
    "conditional": partial(plan_conditional, budget=5),
}
# planner, objective, states, a short and a long window, and the seconds allowed for the short one
CASES = [
    ("myopic", "confusion", 8, 10_000, 100_000, 0.3),
    ("myopic", "path-entropy", 8, 10_000, 100_000, 0.3),
    ("myopic", "state-entropy", 4, 1_000, 10_000, None),
    ("myopic", "risk", 4, 1_000, 10_000, None),
    ("subset", "risk", 4, 100, 400, 0.2),
    ("subset", "state-entropy", 4, 100, 400, 0.2),
    ("conditional", "risk", 4, 100, 400, 1.0),
    ("conditional", "state-entropy", 4, 100, 400, 1.0),
]


def planning_seconds(planner, objective_name, states, steps, repeats):
    """The least CPU time of some runs, on a smoothed chain with sticky states and weak sensors."""
    likelihoods = np.random.default_rng(0).uniform(0.2, 1, (steps, states))
    chain = smooth(np.ones(states), hmm_tables(0.9 * np.eye(states) + 0.1 / states, likelihoods))
    wrong = 1 - np.eye(states)
    objective = named_objective(objective_name, wrong, wrong)
    least = math.inf
    for _ in range(repeats):
        start = time.process_time()
        PLANNERS[planner](chain, objective)
        least = min(least, time.process_time() - start)
    return least


def main():
    print("| Planner | Objective | States | Steps | Seconds | Target | Steps | Seconds | Power of T |")
    print("| --- " * 9 + "|")
    for planner, objective, states, short, long, target_s in CASES:
        short_s = planning_seconds(planner, objective, states, short, repeats=5)
        long_s = planning_seconds(planner, objective, states, long, repeats=1)
        power = math.log(long_s / short_s) / math.log(long / short)
        target = f"{target_s} ({target_s / short_s:.0f} times this)" if target_s else ""
        cells = f"{short:,} | {short_s:.4f} | {target} | {long:,} | {long_s:.3f} | {power:.1f}"
        print(f"| {planner} | {objective} | {states} | {cells} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
