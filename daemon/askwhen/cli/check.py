"""`askwhen check`: validate a config, and predict how it will behave."""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from askwhen.cli.check_forecast import DAY_S, QueryForecast, forecast
from askwhen.config.compile import left_to_fit
from askwhen.config.fields import format_duration, parse_duration
from askwhen.config.learned import Expected
from askwhen.config.load import Config, load_config
from askwhen.config.problems import under
from askwhen.specs.model import ModelSpec
from askwhen.specs.query import QuerySpec

_HARDLY_LESS = 0.98
_NEARLY_ALWAYS = 0.8  # of the chances to ask


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, help="the YAML config")
    parser.add_argument("--quick", action="store_true", help="only validate")
    parser.add_argument(
        "--live",
        nargs="?",
        const="30s",
        metavar="DURATION",
        help="then listen to the broker, and show each message as used or ignored (default: 30s)",
    )


def run(options: argparse.Namespace) -> None:
    with under("--live"):
        live_s = parse_duration(options.live) if options.live else None
    config = load_config(options.config)
    print(f"{options.config} is valid.")
    for name in config.outlines:
        print()
        for line in _describe(config, name, predict=not options.quick):
            print(line, flush=True)
    if live_s is None:
        return
    from askwhen.cli.check_live import run_live  # only this needs the MQTT client

    print()
    run_live(config, live_s)


def _describe(config: Config, name: str, predict: bool) -> Iterator[str]:
    outline = config.outlines[name]
    counts = {"states": outline.states, "sensors": outline.sensors, "queries": outline.queries}
    sizes = ", ".join(f"{noun}: {len(items)}" for noun, items in counts.items())
    window = format_duration(outline.window_steps * outline.step_s)
    yield f"Model {name} ({sizes}, step: {format_duration(outline.step_s)}, window: {window})"
    if missing := left_to_fit(config.settings.models[name]):
        yield f"  `askwhen fit` must learn: {', '.join(missing)}."
        yield f"  Run: askwhen fit {config.path} HISTORY -o FITTED"
    elif learned := config.settings.models[name].learned:
        yield from _cross_validated(learned.expected, outline.step_s)
    elif predict:
        yield from _predictions(config.model(name))


def _cross_validated(expected: Expected | None, step_s: float) -> Iterator[str]:
    """A fitted model cannot simulate its own sensors, so its history has to speak for it."""
    if expected:
        yield "  Per entity per day, as `askwhen fit` cross-validated it before any later edit:"
        yield from _table([("queries", expected.queries_per_day), ("cost", expected.cost_per_step * DAY_S / step_s)])
    yield "  For the cost beside never asking, run `askwhen backtest` on a history."


def _table(rows: list[tuple[str, float]]) -> Iterator[str]:
    width = max(len(label) for label, _ in rows)
    return (f"    {label:<{width}}  {_figure(value):>9}" for label, value in rows)


def _predictions(spec: ModelSpec) -> Iterator[str]:
    expected = forecast(spec)
    yield "  Predicted per entity per day, if the world is as the model says:"
    rows = [(f"{item.query.name} queries", item.per_day) for item in expected.queries]
    rows += [("cost", expected.cost_per_day), ("cost if never asking", expected.cost_never_asking)]
    yield from _table(rows)
    if spec.audit_every_steps:
        yield f"  Audits add a query for an entity unasked for {format_duration(spec.audit_every_steps * spec.step_s)}."
    if any(query.about == "past" for query in spec.queries):
        yield "  The costs leave out queries about the past; `askwhen backtest` scores those."
    backups = {query.escalate_to for query in spec.queries}
    for index, item in enumerate(expected.queries):
        for warning in _query_warnings(item, needs_no_value=index in backups or bool(item.query.must_ask)):
            yield f"  warning: {item.query.name} {warning}"
    asks_now = any(item.per_day and item.query.about == "now" for item in expected.queries)
    if asks_now and expected.cost_per_day > _HARDLY_LESS * expected.cost_never_asking:
        yield "  warning: asking saves next to nothing, within the noise of this forecast. Check `cost` and `takes`."
    for warning in _action_warnings(spec):
        yield f"  warning: {warning}"


def _query_warnings(item: QueryForecast, needs_no_value: bool) -> Iterator[str]:
    query, allowed = item.query, _allowed_per_day(item.query)
    if not item.per_day and not needs_no_value:
        if item.best_value is None:
            yield f"is never worth asking at a cost of {query.cost:g} in the simulated windows. Lower its cost."
        elif item.best_value <= query.cost:
            worth = f"it saves at most {_figure(item.best_value)} and costs {query.cost:g}"
            yield f"is never worth asking: {worth}. Check its cost against the actions' costs."
        else:
            yield "was not asked in the simulation: the beliefs that call for it are rare, or another query is better."
    if item.per_day and item.per_day >= _NEARLY_ALWAYS * item.most_per_day:
        yield "is almost always worth asking, so the sensors hardly matter. Raise its cost, or add a better sensor."
    if item.per_silent_day:
        yield (
            f"is worth asking at the resting belief: an entity whose sensors say nothing gets "
            f"{_figure(min(item.per_silent_day, allowed))} prompts a day. "
            "To have fewer, set `when: observed` or a lower `per_day`. Responders' limits are not counted here."
        )
    if item.per_day > allowed:
        yield f"is limited to {_figure(allowed)} a day, fewer than are worth asking, so the cost will be higher."


def _allowed_per_day(query: QuerySpec) -> float:
    return min((rate.count * DAY_S / rate.period_s for rate in query.rates), default=math.inf)


def _action_warnings(spec: ModelSpec) -> Iterator[str]:
    costs = np.hstack([regime.action_costs for regime in spec.regimes])
    fallbacks = {query.otherwise for query in spec.queries}
    for index, action in enumerate(spec.actions):
        beaten_by = np.flatnonzero((costs <= costs[index]).all(axis=1) & (costs < costs[index]).any(axis=1))
        if len(beaten_by) and index not in fallbacks:
            yield f"action {action} is never best: {spec.actions[beaten_by[0]]} costs no more in any state."


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
