"""A backtest as one self-contained HTML page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import jinja2
import matplotlib
import numpy as np

from askwhen.arrays import Ints
from askwhen.backtest import report_charts as charts
from askwhen.backtest.run import Backtest
from askwhen.backtest.score import Score, cell_regimes, label_costs
from askwhen.backtest.summary import policy_rows, verdict
from askwhen.config.fields import format_duration

_TIMELINES = 3
_TIMELINE_CELLS = 360


def write_report(
    path: Path, result: Backtest, summary: dict[str, Any], curve: Mapping[float, Score], source: str, zone: ZoneInfo
) -> None:
    """`curve` holds the engine's score by price factor, and `source` names the history."""
    spec, steps = result.spec, result.steps
    losses = label_costs(spec)[cell_regimes(spec, steps), steps.labels]
    wrong = losses[np.arange(len(steps)), result.actions] > losses.min(axis=1)
    calibration = charts.calibrate(result.beliefs, steps.labels)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("askwhen.backtest", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    with matplotlib.rc_context(charts.STYLE):  # type: ignore[arg-type]
        page = environment.get_template("report.html").render(
            summary=summary,
            source=source,
            zone=zone.key,
            step=format_duration(spec.step_s),
            verdict=verdict(summary),
            policies=policy_rows(summary),
            dearest=max(figures["cost"] for _, figures in policy_rows(summary)) or 1.0,
            prices=[(factor, result.queries_a_day(score), score) for factor, score in curve.items()],
            price_chart=charts.price_chart(result, curve) if curve else "",
            calibration=list(zip(*calibration, strict=True)),
            calibration_chart=charts.calibration_chart(calibration),
            states=list(zip(spec.states, charts.state_colours(len(spec.states)), strict=True)),
            timelines=[
                (
                    result.history.entities[steps.entity[cells[0]]],
                    charts.timeline_chart(result, cells, wrong[cells], zone),
                )
                for cells in _eventful_stretches(result)
            ],
        )
    path.write_text(page, encoding="utf-8")


def _eventful_stretches(result: Backtest) -> list[Ints]:
    """For each of the entities with the most labels, the cells in which its label changes most often."""
    steps = result.steps
    label_counts = np.bincount(steps.entity[steps.labels >= 0])
    stretches = []
    for entity in np.argsort(-label_counts, kind="stable")[: min(_TIMELINES, np.count_nonzero(label_counts))]:
        cells = np.flatnonzero(steps.entity == entity)
        labelled = np.flatnonzero(steps.labels[cells] >= 0)
        changes = np.zeros(len(cells))
        changes[labelled] = np.diff(steps.labels[cells[labelled]], prepend=-1) != 0
        start = int(np.convolve(changes, np.ones(min(_TIMELINE_CELLS, len(cells))), "valid").argmax())
        stretches.append(cells[start : start + _TIMELINE_CELLS])
    return stretches
