"""The report's charts, as SVG. They hold no names from the user: the page sets those beside them."""

import io
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import matplotlib
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from askwhen.arrays import Bools, Floats, Ints
from askwhen.backtest.run import Backtest
from askwhen.backtest.score import Score
from askwhen.backtest.summary import POLICY_TITLES

STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "askwhen",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a939c",
    "figure.constrained_layout.use": True,
}
_BLUE, _GREY, _RED = "#1f66b3", "#66707a", "#c2362b"
_SQUARE_INCHES = (4.4, 3.5)
_CALIBRATION_EDGES = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])


class Calibration(NamedTuple):
    """By range of belief, over every state at every labelled step."""

    believed: Floats
    happened: Floats
    counts: Ints


def calibrate(beliefs: Floats, labels: Ints) -> Calibration:
    believed = beliefs[labels >= 0].ravel()
    happened = np.eye(beliefs.shape[1])[labels[labels >= 0]].ravel()
    bins = _CALIBRATION_EDGES.searchsorted(believed)
    counts = np.bincount(bins)
    used = counts > 0
    return Calibration(
        np.bincount(bins, believed)[used] / counts[used], np.bincount(bins, happened)[used] / counts[used], counts[used]
    )


def state_colours(count: int) -> list[str]:
    first = ["#c9d6e2", "#1f66b3", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#7a4a1d", "#f0e442"]
    return [*first, *map(to_hex, matplotlib.colormaps["turbo"](np.linspace(0, 1, max(count - len(first), 0))))][:count]


def price_chart(result: Backtest, curve: Mapping[float, Score]) -> str:
    figure = Figure(_SQUARE_INCHES)
    axes = figure.subplots()
    points = {factor: (result.queries_a_day(score), score.action_cost) for factor, score in curve.items()}
    axes.plot(*zip(*points.values(), strict=True), "o-", color=_BLUE, markerfacecolor="white", label="Other prices")
    axes.plot(result.queries_a_day(result.engine), result.engine.action_cost, "o", color=_BLUE, ms=9, label="askwhen")
    for (name, score), marker in zip(result.baselines.items(), "sD^", strict=False):
        axes.plot(result.queries_a_day(score), score.action_cost, marker, color=_GREY, label=POLICY_TITLES[name])
    axes.set(xlabel="Queries a day", ylabel="Cost of actions per step")
    axes.update_datalim([(0, 0)])
    axes.autoscale_view()
    axes.legend(frameon=False)
    return _svg(figure)


def calibration_chart(calibration: Calibration) -> str:
    figure = Figure(_SQUARE_INCHES)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1)
    axes.plot(calibration.believed, calibration.happened, color=_BLUE)
    axes.scatter(calibration.believed, calibration.happened, 10 + 16 * np.log10(calibration.counts), color=_BLUE)
    axes.set(xlabel="Belief in a state", ylabel="How often it was the label")
    return _svg(figure)


def timeline_chart(result: Backtest, cells: Ints, wrong: Bools, zone: ZoneInfo) -> str:
    """`cells` are one entity's, in order. They are drawn side by side, whatever the gaps between them."""
    figure = Figure((9.4, 2.5))
    belief, marks = figure.subplots(2, sharex=True, height_ratios=[2.2, 1.5])
    colours, edges = state_colours(len(result.spec.states)), np.arange(len(cells) + 1)
    beliefs = result.beliefs[np.append(cells, cells[-1])]
    belief.stackplot(edges, beliefs.T[::-1], colors=colours[::-1], step="post", linewidth=0)
    belief.set(ylim=(0, 1), yticks=[0, 1], ylabel="Belief", xlim=(0, len(cells)))
    belief.tick_params(bottom=False)
    rows = [(2, result.steps.labels[cells] == state, colour) for state, colour in enumerate(colours)]
    rows += [(1, result.replay.queries[cells] >= 0, "black"), (0, wrong, _RED)]
    for height, marked, colour in rows:
        starts, stops = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).T
        marks.broken_barh(list(zip(starts, stops - starts, strict=True)), (height - 0.4, 0.8), color=colour, lw=0)
    marks.set(ylim=(-0.6, 2.5), yticks=[2, 1, 0], yticklabels=["Label", "Queries", "Wrong action"])
    times = result.steps.step[cells] * result.spec.step_s
    layout = "%H:%M:%S" if times[-1] - times[0] < 3600 else "%d %b %H:%M"

    def time_at(place: float, _: int) -> str:
        return datetime.fromtimestamp(times[int(np.clip(place, 0, len(times) - 1))], zone).strftime(layout)

    marks.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    marks.xaxis.set_major_formatter(FuncFormatter(time_at))
    return _svg(figure)


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "<svg" + text.getvalue().partition("<svg")[2]
