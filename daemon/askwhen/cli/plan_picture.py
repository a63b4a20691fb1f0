"""A plan as a picture: belief above, and the value of one query below."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from askwhen.cli.plan_problem import Planned, Problem


def draw_plan(problem: Problem, planned: Planned, path: Path) -> None:
    # A dollar sign in a name is text, not the start of a formula.
    with matplotlib.rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        _figure(problem, planned).savefig(path, dpi=120)


def _figure(problem: Problem, planned: Planned) -> Figure:
    figure = Figure(figsize=(10, 5), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    # Each step is drawn from its start to its end, so the last one is repeated to close it.
    times = np.array([problem.time(step) for step in range(len(problem.chain) + 1)])
    beliefs = np.vstack([problem.chain.marginals, problem.chain.marginals[-1]])
    values = np.append(planned.values, planned.values[-1])

    bands = above.stackplot(times, beliefs.T, step="post", alpha=0.85, linewidth=0)
    above.set(ylim=(0, 1), xlim=(times[0], times[-1]), ylabel="belief")
    above.set_title(f"{problem.query.name} for {problem.entity}: {problem.work.planner} plan", loc="left")
    above.legend(bands[::-1], problem.spec.states[::-1], loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

    below.fill_between(times, values, step="post", color="0.65", linewidth=0, label="value of one query")
    below.axhline(problem.price, color="black", linestyle="--", linewidth=1, label="price")
    if asked := list(planned.plan.steps):
        middles = times[asked] + (times[1] - times[0]) / 2
        label = "ask first" if planned.conditional else "ask"
        below.plot(middles, values[asked], "v", color="tab:red", markersize=9, clip_on=False, label=label)
    below.set(ylabel=f"fall in {problem.work.objective} ({problem.unit})", xlabel=f"time ({problem.zone})")
    below.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    locator = AutoDateLocator(tz=problem.zone)  # type: ignore[no-untyped-call]
    below.xaxis.set_major_locator(locator)
    below.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz=problem.zone))  # type: ignore[no-untyped-call]
    return figure
