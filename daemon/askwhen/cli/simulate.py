"""`askwhen simulate`: write a simulated site's history, play the site live, or play a history into a daemon."""

import argparse
import asyncio
import json
import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import aiomqtt
from rich.console import Console
from rich.progress import Progress

from askwhen.backtest.history_write import write_history
from askwhen.backtest.score import score
from askwhen.backtest.smoothing import asks_about_past
from askwhen.backtest.trace import write_trace
from askwhen.cli.backtest import check_outputs
from askwhen.cli.connection import run_until_stopped, stay_connected
from askwhen.cli.history_options import add_history_options, history_model, load_history
from askwhen.config.fields import parse_duration
from askwhen.config.load import load_config
from askwhen.errors import InputError
from askwhen_sim.breakage import Breakage
from askwhen_sim.link import Payload, SiteLink
from askwhen_sim.live import play_live
from askwhen_sim.lockstep import Lockstep
from askwhen_sim.script import Script
from askwhen_sim.sites import SITES, Simulation, simulate


def configure(parser: argparse.ArgumentParser) -> None:
    modes = parser.add_subparsers(required=True, metavar="MODE")

    write = modes.add_parser("write", help="write a site's config.yaml and history.csv")
    _add_site_options(write)
    write.add_argument("folder", type=Path, help="where to put the two files")
    write.add_argument("--days", type=_between(float, 0.001, 3650), help="the length of the history")
    write.add_argument("--fault", type=_breakage, metavar="SENSOR=HOW", help="from half-way: motion=die, or co2=shift")
    write.add_argument("--force", action="store_true", help="replace files that are there")
    write.set_defaults(mode=_write)

    live = modes.add_parser("live", help="be the site's sensors and people on a broker, in wall time")
    _add_site_options(live)
    live.add_argument("config", type=Path, nargs="?", help="the daemon's config (default: the site's own)")
    live.add_argument("--for", dest="duration", help="stop after this long (default: at Ctrl-C)")
    live.set_defaults(mode=_live)

    play = modes.add_parser("play", help="play a history into a daemon that runs with `clock: data`")
    play.add_argument("config", type=Path, help="the daemon's config")
    play.add_argument("history", type=Path, help="a history, whose labels or query columns give the answers")
    play.add_argument("--trace", type=Path, metavar="FILE", help="write each labelled step's action and query as CSV")
    play.add_argument("--json", action="store_true", help="print the figures as JSON")
    play.add_argument("--seed", type=int, default=0, help="for the answers that are drawn from labels (default: 0)")
    add_history_options(play)
    play.set_defaults(mode=_play, report=None)


def run(options: argparse.Namespace) -> None:
    options.mode(options)


def _add_site_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", choices=SITES)
    parser.add_argument("--entities", type=_between(int, 1, 100_000), help="how many accounts, zones, people or rooms")
    parser.add_argument("--seed", type=_between(int, 0, 2**32), default=0, help="(default: 0)")
    parser.add_argument(
        "--rate-factor", type=_between(float, 0.01, 100), default=1.0, help="scale how often things happen (default: 1)"
    )


def _site(options: argparse.Namespace) -> "partial[Simulation]":
    return partial(
        simulate, options.site, entities=options.entities, seed=options.seed, rate_factor=options.rate_factor
    )


def _write(options: argparse.Namespace) -> None:
    config_path, history_path = options.folder / "config.yaml", options.folder / "history.csv"
    for path in (config_path, history_path):
        if path.exists() and not options.force:
            raise InputError(f"{path} exists; name another folder, or add --force to replace it")
    site = _site(options)(days=options.days, breakage=options.fault)
    options.folder.mkdir(parents=True, exist_ok=True)
    config_path.write_bytes(SITES[options.site].config_path.read_bytes())
    write_history(history_path, site.history, site.model)
    print(f"Wrote {len(site.history):,} rows. Next: askwhen backtest {config_path} {history_path}")


def _live(options: argparse.Namespace) -> None:
    seconds = parse_duration(options.duration) if options.duration else None
    config = load_config(options.config or SITES[options.site].config_path)
    if config.settings.clock != "wall":
        raise config.error("a live site runs in wall time; remove this, or use `askwhen simulate play`", "clock")

    def next_day(number: int) -> Script:
        site = _site(options)(days=1, config=config, start_s=time.time(), seed=options.seed + number)
        return Script(site.model, site.history, options.seed)

    def report(request: Payload, answer: str) -> None:
        print(f"{request['about']}  {request['entity']}  {request['query']}: {answer}", flush=True)

    day, script = 0, next_day(0)

    async def play(client: aiomqtt.Client) -> None:
        nonlocal day, script
        link = SiteLink(client, config, script.model)
        print(f"Playing {len(script.history.entities):,} entities of the {options.site} site.", flush=True)
        while True:
            await play_live(link, script, report)
            day += 1
            script = next_day(day)

    run_until_stopped(stay_connected(config.settings.mqtt, "site", play), seconds)


def _play(options: argparse.Namespace) -> None:
    check_outputs(options)
    config = load_config(options.config)
    if config.settings.clock != "data":
        raise config.error("to play a history, the daemon must follow its times; add `clock: data` and restart it")
    model = config.model(history_model(config, options))
    _, history = load_history(config, options)
    script = Script(model, history, options.seed)
    player = Lockstep(script)
    errors = Console(stderr=True)

    async def play(client: aiomqtt.Client) -> None:
        with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
            task = bar.add_task("Playing", total=1.0)
            async for done in player.play(SiteLink(client, config, model)):
                bar.update(task, completed=done)

    asyncio.run(stay_connected(config.settings.mqtt, "site", play, reconnect=False))
    if options.trace:
        write_trace(options.trace, model, history, script.steps, player.actions, player.queries)
    labelled, asked = int((script.steps.labels >= 0).sum()), int(player.query_counts.sum())
    cost = score(model, script.steps, player.actions, player.query_counts).cost if labelled else None
    if options.json:
        counts = {"rows": len(history), "labelled_steps": labelled, "asked": asked, "answered": player.answered}
        print(json.dumps({"model": model.name, **counts, "cost": cost}))
        return
    print(f"Played {len(history):,} rows. The daemon asked {asked:,} queries and took {player.answered:,} answers.")
    if cost is not None:
        print(f"Cost: {cost:#.4g} a step, over {labelled:,} labelled steps.")
        if asks_about_past(model):
            print("That is for its actions at the time. A backtest of this model scores the smoothed timeline.")


def _between(kind: Callable[[str], float], lowest: float, highest: float) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            number = kind(text)
        except ValueError:
            number = math.nan
        if not lowest <= number <= highest:
            whole = "whole " if kind is int else ""
            raise argparse.ArgumentTypeError(f"{text!r} is not a {whole}number from {lowest:,} to {highest:,}")
        return number

    return convert


def _breakage(text: str) -> Breakage:
    sensor, _, how = text.partition("=")
    if how not in ("shift", "die"):
        raise argparse.ArgumentTypeError(f"write {sensor}=shift or {sensor}=die")
    return Breakage(sensor, "shift" if how == "shift" else "die")
