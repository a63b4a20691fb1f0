"""Prints the dashboard: python deploy/grafana/build_dashboard.py > deploy/grafana/dashboards/askwhen.json"""

import itertools
import re
from typing import NamedTuple

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import BigValueGraphMode
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DataSourceRef,
    Threshold,
    ThresholdsMode,
    VariableRefresh,
)

_SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
_ROW_WIDTH = 24
# In a query below, `name{site}` and `name{model}` follow the dashboard's variables.
_SELECTORS = {"site": 'job="askwhen",instance=~"$instance"', "model": 'instance=~"$instance",model=~"$model"'}


class Figure(NamedTuple):
    title: str
    query: str
    unit: str = "short"
    colours: tuple[str, str] = ("text", "text")  # below 1, and from 1


class Chart(NamedTuple):
    title: str
    description: str
    unit: str
    queries: dict[str, str]  # by legend


def _rate(counter: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({counter}[$__rate_interval]))"


def _hourly(counter: str, by: str) -> str:
    """Queries are rare, so they are counted over the last hour."""
    return f"sum by ({by}) (increase({counter}[1h]))"


FIGURES = [
    Figure("Ready", "min(up{site} * (askwhen_ready{site} or up{site}))", "bool_yes_no", ("red", "green")),
    Figure("Entities", "sum(askwhen_entities{model})"),
    Figure("Open queries", "sum(askwhen_open_queries{model})"),
    Figure("Held back", "sum(askwhen_held_entities{model})", colours=("green", "orange")),
    Figure("Failing sensors", 'sum(askwhen_sensors{model,health!="ok"})', colours=("green", "orange")),
    Figure("Alerts firing", 'count(ALERTS{site,alertstate="firing"}) or vector(0)', colours=("green", "red")),
]
_CYCLES = _rate("askwhen_cycle_seconds_bucket{site}", "le")
_DELAYS = _hourly("askwhen_answer_delay_seconds_bucket{model}", "le, model")
_ANSWERS_TESTED = _hourly("askwhen_calibration_answers_total{model}", "model")
ROWS = {
    "Is it keeping up?": [
        Chart("Input", "One message may hold many observations.", "cps", {
            "messages": _rate("askwhen_messages_total{site}"),
            "{{model}} observations": _rate("askwhen_observations_total{model}", "model"),
        }),
        Chart("Time for a batch", "To decode, decide and commit.", "s", {
            "median": f"histogram_quantile(0.5, {_CYCLES})",
            "99th percentile": f"histogram_quantile(0.99, {_CYCLES})",
        }),
        Chart("Backlog", "Most of a long backlog waits at the broker, and is not seen here.", "short", {
            "in": "sum(askwhen_waiting_messages{site})",
            "out": "sum(askwhen_outbox_messages{site})",
        }),
        Chart("Rejected input", "The daemon's log has examples of each reason.", "cps", {
            "{{reason}}": _rate("askwhen_rejected_total{site}", "reason"),
        }),
        Chart("Processor", "The engine can use one core.", "percentunit", {
            "{{instance}}": _rate("process_cpu_seconds_total{site}", "instance"),
        }),
        Chart("Memory and disk", "Both should level off.", "bytes", {
            "memory": "sum(process_resident_memory_bytes{site})",
            "state on disk": "sum(askwhen_state_bytes{site})",
        }),
    ],
    "What is it asking, and what does that cost?": [
        Chart("Queries an hour", "Sent in the hour before each point.", "short", {
            "{{model}} {{query}}": _hourly("askwhen_queries_total{model}", "model, query"),
        }),
        Chart("Why it asked", "Queries an hour, by cause.", "short", {
            "{{cause}}": _hourly("askwhen_query_causes_total{model}", "cause"),
        }),
        Chart("Cost an hour", "Savings and the actions' cost are the model's own estimates.", "short", {
            "{{model}} queries": _hourly("askwhen_query_cost_total{model}", "model"),
            "{{model}} saved by queries": _hourly("askwhen_query_value_total{model}", "model"),
            "{{model}} actions": "3600 * sum by (model) (askwhen_expected_cost_per_second{model})",
        }),
        Chart("Entities by action", "As decided, before any damping.", "short", {
            "{{model}} {{action}}": "sum by (model, action) (askwhen_entities{model})",
        }),
    ],
    "What is held back, and why?": [
        Chart("Entities held back", "Their query is worth its cost, but is not sent.", "short", {
            "{{reason}}": "sum by (reason) (askwhen_held_entities{model})",
        }),
        Chart("Holds an hour", "Also counts those too brief for a scrape to see.", "short", {
            "{{reason}}": _hourly("askwhen_held_total{model}", "reason"),
        }),
        Chart("Responders' limits used", "At 100%, further queries wait.", "percentunit", {
            "{{responder}} capacity":
                "max by (responder) (askwhen_responder_open_queries{site} / askwhen_responder_capacity{site})",
            "{{responder}} rate": "max by (responder) (askwhen_responder_rate_used_ratio{site})",
        }),
        Chart("Price of a responder", "What one more query would save, beyond its cost.", "short", {
            "{{responder}}": "max by (responder) (askwhen_responder_price{site})",
        }),
    ],
    "Are answers coming?": [
        Chart("How queries end", "In the hour before each point.", "short", {
            "{{status}}": _hourly("askwhen_queries_closed_total{model}", "status"),
        }),
        Chart("Time to an answer", "Compare it with the query's `takes`.", "s", {
            "{{model}} median": f"histogram_quantile(0.5, {_DELAYS})",
            "{{model}} 90th percentile": f"histogram_quantile(0.9, {_DELAYS})",
        }),
        Chart("Open queries", "Sent, and neither answered nor expired.", "short", {
            "{{model}}": "sum by (model) (askwhen_open_queries{model})",
        }),
    ],
    "Is the model still right?": [
        Chart("Surprise at the answers", "Bits an hour. If the model is right, the two lines agree.", "short", {
            "{{model}} found": _hourly("askwhen_answer_surprise_total{model}", "model"),
            "{{model}} expected": _hourly("askwhen_answer_expected_surprise_total{model}", "model"),
        }),
        Chart("Answers that were the likeliest", "Found below expected means overconfidence.", "percentunit", {
            "{{model}} found": f"{_hourly('askwhen_calibration_hits_total{model}', 'model')} / {_ANSWERS_TESTED}",
            "{{model}} expected":
                f"{_hourly('askwhen_calibration_expected_hits_total{model}', 'model')} / {_ANSWERS_TESTED}",
        }),
        Chart("Contradictions", "Of sensors by answers, and of the model by readings that it rules out.", "short", {
            "{{model}} distrusted entities": "sum by (model) (askwhen_distrusted_entities{model})",
            "{{model}} impossible steps an hour": _hourly("askwhen_impossible_evidence_total{model}", "model"),
        }),
    ],
    "Which kinds of sensor are failing?": [
        Chart("Failing sensors", "The console's Sensors page names the entities.", "short", {
            "{{model}} {{sensor}} {{health}}": 'sum by (model, sensor, health) (askwhen_sensors{model,health!="ok"})',
        }),
        Chart("Gateways and devices offline", "A gateway counts once, however many sensors it carries.", "short", {
            "{{instance}}": "askwhen_sources_offline{site}",
        }),
    ],
}  # fmt: skip


def _target(query: str, number: int) -> prometheus.Dataquery:
    expression = re.sub(r"\{(site|model)\b", lambda found: "{" + _SELECTORS[found[1]], query)
    return prometheus.Dataquery().datasource(_SOURCE).expr(expression).ref_id(chr(ord("A") + number))


def _figure_panel(figure: Figure) -> stat.Panel:
    steps = [Threshold(color=figure.colours[0]), Threshold(value=1, color=figure.colours[1])]
    panel = stat.Panel().title(figure.title).unit(figure.unit).graph_mode(BigValueGraphMode.NONE)
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    panel.thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
    return panel.datasource(_SOURCE).with_target(_target(figure.query, 0).instant()).height(4)


def _chart_panel(chart: Chart) -> timeseries.Panel:
    panel = timeseries.Panel().title(chart.title).description(chart.description).unit(chart.unit).min(0)
    panel.legend(common.VizLegendOptions().show_legend(True))
    for number, (legend, query) in enumerate(chart.queries.items()):
        panel.with_target(_target(query, number).legend_format(legend).range())
    return panel.datasource(_SOURCE).fill_opacity(8).height(8)


def _variable(label: str, series: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(label).datasource(_SOURCE).query(f"label_values({series}, {label})")
    return variable.multi(True).include_all(True).all_value(".*").refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)


def build() -> str:
    board = dashboard.Dashboard("askwhen").uid("askwhen").refresh("30s").time("now-6h", "now")
    board.tooltip(DashboardCursorSync.CROSSHAIR)
    board.with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
    board.with_variable(_variable("instance", 'up{job="askwhen"}')).with_variable(
        _variable("model", "askwhen_entities")
    )
    ids = itertools.count(1)
    for figure in FIGURES:
        board.with_panel(_figure_panel(figure).id(next(ids)).span(_ROW_WIDTH // len(FIGURES)))
    for question, charts in ROWS.items():
        board.with_row(dashboard.Row(question).id(next(ids)))
        across = 3 if len(charts) % 3 == 0 else 2
        for chart in charts:
            board.with_panel(_chart_panel(chart).id(next(ids)).span(_ROW_WIDTH // across))
    return JSONEncoder(sort_keys=True, indent=1).encode(board.build())


if __name__ == "__main__":
    print(build())
