"""`askwhen backtest`: the engine over a history, beside baselines."""

import argparse
import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from askwhen.backtest.baselines import run_baselines
from askwhen.backtest.budget import budget_advice, meet_budget
from askwhen.backtest.run import Backtest, run_backtest
from askwhen.backtest.summary import policy_rows, summarise, verdict
from askwhen.backtest.trace import write_trace
from askwhen.cli.history_options import add_history_options, history_model, load_history
from askwhen.config.load import load_config
from askwhen.errors import InputError

_REPORT_PRICE_FACTORS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, help="a complete config, such as `askwhen fit` writes")
    parser.add_argument("history", type=Path, help="a history with labels")
    parser.add_argument("--trace", type=Path, metavar="FILE", help="write each labelled step's action and query as CSV")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write a self-contained HTML page")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument(
        "--budget", type=_budget, metavar="N", help="find the price that keeps to N queries a day, over all entities"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the answers that are drawn from labels (default: 0)")
    parser.add_argument("--no-baselines", action="store_true", help="run only the engine")
    add_history_options(parser)


def run(options: argparse.Namespace) -> None:
    check_outputs(options)
    config = load_config(options.config)
    spec = config.model(history_model(config, options))
    site = replace(config.site, models={spec.name: spec})
    _, history = load_history(config, options)
    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("", total=1.0)

        def run_at(factor: float) -> Backtest:
            bar.reset(task, description=f"Replaying at {factor:g} times the price")
            return run_backtest(
                site,
                spec.name,
                history,
                baselines=False,
                seed=options.seed,
                price_factor=factor,
                progress=lambda done: bar.update(task, completed=done),
            )

        result = run_at(spec.price_factor) if options.budget is None else meet_budget(run_at, options.budget)
        if not options.no_baselines:
            bar.update(task, description="Tuning the baselines")
            result = replace(result, baselines=run_baselines(spec, history, result.steps, result.answers))
        summary = summarise(site, result)
        if options.budget is not None:
            summary["budget"] = options.budget
            summary["notes"].insert(0, budget_advice(result, options.budget))
        if options.trace:
            write_trace(options.trace, spec, history, result.steps, result.actions, result.replay.queries)
        if options.report:
            from askwhen.backtest.report import write_report  # matplotlib is slow to load

            factors = [share * result.spec.price_factor for share in _REPORT_PRICE_FACTORS if spec.queries]
            curve = {f: (result if f == result.spec.price_factor else run_at(f)).engine for f in factors}
            write_report(options.report, result, summary, curve, options.history.name, config.zone)
    if options.json:
        print(json.dumps(summary))
    else:
        print_summary(summary)


def print_summary(summary: dict[str, Any]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    entities = "1 entity" if summary["entities"] == 1 else f"{summary['entities']:,} entities"
    console.print(
        f"{summary['model']}: {summary['labelled_steps']:,} labelled steps of {entities}. Costs are per step."
    )
    table = Table(box=None, pad_edge=False)
    table.add_column("Policy", no_wrap=True)
    for title in ("Cost", "Actions", "Queries", "Asks a day"):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("Setting")
    for title, figures in policy_rows(summary):
        costs = [f"{figures[name]:#.4g}" for name in ("cost", "action_cost", "query_cost")]
        table.add_row(title, *costs, f"{figures['queries_per_day']:,.1f}", figures.get("setting", ""))
    console.print("", table, "", sep="\n")
    for line in filter(None, [verdict(summary), *summary["notes"]]):
        console.print(line, soft_wrap=True)


def check_outputs(options: argparse.Namespace) -> None:
    """Before the long part, and so that no input is overwritten."""
    taken = {options.config.resolve(): "the config", options.history.resolve(): "the history"}
    for flag, path in (("--trace", options.trace), ("--report", options.report)):
        if path is None:
            continue
        if path.resolve() in taken:
            raise InputError(f"{flag} {path} would overwrite {taken[path.resolve()]}; name another file")
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{flag} {path}: name a file in a folder that exists")
        taken[path.resolve()] = f"the {flag[2:]}"


def _budget(text: str) -> float:
    try:
        budget = float(text)
    except ValueError:
        budget = math.nan
    if not 0 <= budget < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of queries a day; write one like 20")
    return budget
