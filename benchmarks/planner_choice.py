"""The error left after the same number of queries about the past, by each way of choosing them.

    python -m benchmarks.planner_choice [CONFIG HISTORY ...]

Runs on a simulated site and on each history given, whose config has one model with all its numbers. A history
is smoothed and cut into windows. In each, a method may ask about a few labelled steps and is told
the label. The error is the cost of the best action on the revised timeline, per labelled step.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from askwhen.backtest.history import read_history
from askwhen.config.load import load_config
from askwhen.engine.window import history_window
from askwhen.inference.chain import Chain
from askwhen.inference.objectives import Risk, entropy_bits, named_objective
from askwhen.inference.smoother import condition, smooth_filtered
from askwhen.planning.conditional import plan_conditional
from askwhen.planning.myopic import myopic_values, plan_myopic
from askwhen.planning.subset import plan_subset
from askwhen_sim.sites import simulate


class Case(NamedTuple):
    chain: Chain
    labels: np.ndarray  # [step], -1 where unknown
    action_costs: np.ndarray
    confusion: np.ndarray


def histories(site, files):
    simulation = simulate(site, entities=6, days=4)
    yield site, simulation.model, simulation.history
    for config_path, history_path in zip(files[::2], files[1::2], strict=True):
        config = load_config(config_path)
        (spec,) = config.site.models.values()
        yield config_path.stem, spec, read_history(history_path, spec, config.zone)


def cases(spec, history, window_steps):
    for entity in range(len(history.entities)):
        rows = history.entity == entity
        window = history_window(spec, history.times[rows], history.readings[rows])
        chain = smooth_filtered(window.beliefs, window.tables)
        labels, labelled = np.full(len(chain), -1), rows & (history.labels >= 0)
        labels[spec.steps_at(history.times[labelled]) - window.first_step] = history.labels[labelled]
        for start in range(0, len(chain), window_steps):
            part = slice(start, start + window_steps)
            if (labels[part] >= 0).any():
                yield Case(chain.part(part.start, part.stop), labels[part], window.action_costs[part], spec.confusion)


# A method takes the chain so far, the prices and the queries left, and names the steps to ask before it looks again.


def evenly_spaced(case, chain, prices, left):
    askable = np.flatnonzero(np.isfinite(prices))
    return set(askable[((np.arange(left) + 0.5) * len(askable) / left).astype(int)])


def most_uncertain(case, chain, prices, left):
    return [(entropy_bits(chain.marginals) - prices).argmax()]


def myopic(objective, case, chain, prices, left):
    values = myopic_values(chain, named_objective(objective, case.action_costs, case.confusion))
    return plan_myopic(values, prices).steps


def subset(case, chain, prices, left):
    return plan_subset(chain, Risk(case.action_costs), prices, left).steps


def conditional(case, chain, prices, left):
    step = plan_conditional(chain, Risk(case.action_costs), prices, left).next_step({})
    return [] if step is None else [step]


METHODS = {
    "No queries": lambda *_: [],
    "Evenly spaced": evenly_spaced,
    "Most uncertain first": most_uncertain,
    **{f"Myopic, {name}": partial(myopic, name) for name in ("path-entropy", "state-entropy", "confusion", "risk")},
    "Subset, risk": subset,
    "Conditional, risk": conditional,
}


def cost_left(case, method, budget):
    chain, prices = case.chain, np.where(case.labels >= 0, 0.0, np.inf)
    while budget and np.isfinite(prices).any() and (steps := method(case, chain, prices, budget)):
        for step in steps:
            chain = condition(chain, step, np.eye(chain.marginals.shape[1])[case.labels[step]])
            prices[step] = np.inf
        budget -= len(steps)
    actions = np.einsum("tas,ts->ta", case.action_costs, chain.marginals).argmin(axis=1)
    scored = np.flatnonzero(case.labels >= 0)
    return case.action_costs[scored, actions[scored], case.labels[scored]].sum()


def column(windows, budget):
    """A cell for each method: the error, and its ratio to even spacing with the ratio's standard error."""
    costs, seconds = {}, {}
    for name, method in METHODS.items():
        start = time.process_time()
        costs[name] = np.array([cost_left(case, method, budget) for case in windows])
        seconds[name] = (time.process_time() - start) / len(windows)
    labelled, even = sum((case.labels >= 0).sum() for case in windows), costs["Evenly spaced"]
    cells = []
    for cost in costs.values():
        ratio = cost.sum() / even.sum()
        error = np.linalg.norm(cost - ratio * even) / even.sum()
        cells.append(f"{cost.sum() / labelled:.4f} ({ratio:.2f} ± {error:.2f})")
    return cells, [f"{1000 * each:.1f}" for each in seconds.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="CONFIG HISTORY")
    parser.add_argument("--site", default="activity", help="the simulated site")
    parser.add_argument("--budgets", nargs="+", type=int, default=[2, 4], help="queries in a window")
    parser.add_argument("--steps", type=int, default=128, help="in a window")
    options = parser.parse_args()
    if len(options.files) % 2:
        parser.error("give a history after each config")
    columns = {"Method": list(METHODS)}
    for name, spec, history in histories(options.site, options.files):
        windows = list(cases(spec, history, options.steps))
        print(f"{name}: {len(windows)} windows of up to {options.steps} steps")
        for budget in options.budgets:
            columns[f"{name}, {budget} queries"], milliseconds = column(windows, budget)
    columns["ms a window, last column"] = milliseconds
    for row in (columns, ["---"] * len(columns), *zip(*columns.values(), strict=True)):
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
