"""What the demo prints: an opening, a feed of questions and answers, and the cost."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Table
from rich.text import Text

from askwhen.backtest.score import Score
from askwhen.backtest.summary import POLICY_TITLES, verdict
from askwhen.wire.times import parse_time
from askwhen_sim.lockstep import Exchange, Lockstep
from askwhen_sim.sites import Simulation

_SECONDS_A_LINE = 0.6
_BAR_CELLS = 20
_COLUMNS = (("Site time", 10), ("Entity", 10), ("Doubt", 16), ("Ask", 7), ("Worth", 6), ("Answer", 9), ("Action", 0))


class DemoView:
    def __init__(self) -> None:
        self._console = Console(markup=False, emoji=False, highlight=False)
        self._console.width = min(self._console.width, 100)
        self._next_line_at = 0.0
        self._bar = Progress(
            BarColumn(bar_width=16),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=5,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=1.0)

    def introduce(self, name: str, story: str) -> None:
        self._console.print(Text(f"askwhen demo: {name}", "bold"), "", story, "", sep="\n")

    @contextmanager
    def feed(self, site: Simulation, console_url: str) -> Iterator[None]:
        query = site.model.queries[0]
        self._console.print("The real daemon is running, on a broker of its own. Its console, until the demo ends:")
        self._console.print(Text(f"  {console_url}", "cyan"), soft_wrap=True)
        self._console.print(
            f"\nEach {query.name} query costs {query.cost:g}. The daemon asks when the mistakes that an answer "
            "should prevent are worth more than that. Here are some of its questions:\n"
        )
        self._row([Text(title, "bold") for title, _ in _COLUMNS])
        with self._bar:
            yield

    def show_exchange(self, exchange: Exchange) -> None:
        """Most are left out, so that the rest can be read."""
        if time.monotonic() < self._next_line_at:
            return
        self._next_line_at = time.monotonic() + _SECONDS_A_LINE
        request, belief = exchange.request, exchange.request["belief"]
        likeliest = sorted(belief, key=belief.get)[-2:]
        doubt = max(likeliest, key=list(belief).index)  # models list their calmest state first
        confirmed = exchange.outcome["belief"][doubt] > belief[doubt]
        self._row(
            [
                Text(_site_time(parse_time(request["about"], UTC)), "dim"),
                Text(request["entity"]),
                Text(f"{belief[doubt]:3.0%} {doubt}"),
                Text(request["query"], "cyan"),
                Text(f"{request['value']:5.1f}"),
                Text(exchange.reply.answer or "", "bold yellow" if confirmed else "green"),
                Text(exchange.outcome["action"], "bold yellow" if confirmed else ""),
            ]
        )

    def show_progress(self, done: float, player: Lockstep) -> None:
        counts = f"{player.cells_played:,} reports, {player.query_counts.sum():,} asked, {player.open_queries} open"
        self._bar.update(self._task, completed=done, description=f"{_site_time(player.now)}  {counts}")

    def summarise(self, player: Lockstep, scores: dict[str, Score], days: float) -> None:
        """`scores` are per labelled step, by the names of POLICY_TITLES."""
        steps, console = player.cells_played, self._console
        span = f"{days:.1f} days" if days >= 1 else f"{days * 24:.1f} hours"
        console.print(
            f"\nIn {span} of site time the daemon took {steps:,} reports, asked {player.query_counts.sum():,} "
            f"queries and got {player.answered:,} answers. What that cost, beside simpler rules on the same history:\n"
        )
        table = Table(box=None, pad_edge=False)
        table.add_column("Policy", no_wrap=True)
        for title in ("Asked", "Queries", "Mistakes", "Total cost"):
            table.add_column(title, justify="right", no_wrap=True)
        table.add_column("", no_wrap=True)
        dearest = max(score.cost for score in scores.values()) or 1
        block = "#" if console.options.ascii_only else "\u2587"
        for name, score in scores.items():
            figures = (score.queries_per_step, score.query_cost, score.action_cost, score.cost)
            table.add_row(
                POLICY_TITLES[name],
                *(f"{figure * steps:,.0f}" for figure in figures),
                block * round(_BAR_CELLS * score.cost / dearest),
                style="bold cyan" if name == "askwhen" else "",
            )
        console.print(table, "", sep="\n")
        for name, score in scores.items():
            if name != "askwhen":
                summary = {"cost": scores["askwhen"].cost, "baselines": {name: {"cost": score.cost}}}
                console.print(verdict(summary))
        console.print(
            "The timer and the threshold are tuned in hindsight on this history and may ask without limit. "
            "askwhen is not, and keeps to the site's limits.",
            style="dim",
        )
        console.print("\nNext: `askwhen init` writes a config for the sensors on your own broker.")

    def say(self, text: str) -> None:
        self._console.print(text)

    def _row(self, cells: list[Text]) -> None:
        for cell, (_, width) in zip(cells, _COLUMNS, strict=True):
            cell.pad_right(max(0, width - len(cell)))
        self._console.print(Text(" ").join(cells), soft_wrap=True)


def _site_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%a %H:%M}"
