"""`askwhen demo`: an embedded broker, the real daemon and a simulated site, in one process."""

import argparse
import asyncio
import signal
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiomqtt
from pydantic import ValidationError

from askwhen.backtest.baselines import run_baselines
from askwhen.backtest.score import Score, score
from askwhen.cli.connection import stay_connected
from askwhen.cli.demo_view import DemoView
from askwhen.config.fields import parse_duration
from askwhen.config.load import Config
from askwhen.config.service import HttpSettings
from askwhen.errors import InputError
from askwhen.service.daemon import Daemon
from askwhen.service.logs import configure_logs
from askwhen_sim.broker import embedded_broker
from askwhen_sim.link import SiteLink
from askwhen_sim.lockstep import Lockstep
from askwhen_sim.script import Script
from askwhen_sim.shows import SHOWS, isolated, stage
from askwhen_sim.sites import Simulation

_MESSAGES_A_SECOND = 900  # the embedded broker falls behind at a little more


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", nargs="?", choices=SHOWS, default="building", help="(default: %(default)s)")
    parser.add_argument("--for", dest="duration", default="30s", help="how long to play (default: %(default)s)")
    parser.add_argument("--listen", default="127.0.0.1:0", metavar="HOST:PORT", help="the console's address")
    parser.add_argument("--seed", type=int, default=0, help="another number gives another history (default: 0)")


def run(options: argparse.Namespace) -> None:
    seconds = parse_duration(options.duration)
    try:
        http = HttpSettings(listen=options.listen)
    except ValidationError:
        raise InputError(f"--listen {options.listen!r}: write it as host:port, such as 127.0.0.1:9464") from None
    configure_logs("error")
    view = DemoView()
    view.introduce(options.site, SHOWS[options.site].story)
    site = stage(options.site, seconds, abs(options.seed))
    player = Lockstep(Script(site.model, site.history), every_verdict=False)
    player.on_exchange = view.show_exchange
    with tempfile.TemporaryDirectory(prefix="askwhen-demo-") as state_dir:
        asyncio.run(_show(site, player, view, seconds, http, Path(state_dir)))
    if player.cells_played:
        view.summarise(player, _scores(site, player), (player.now - site.history.times[0]) / 86400)


async def _show(
    site: Simulation, player: Lockstep, view: DemoView, seconds: float, http: HttpSettings, state_dir: Path
) -> None:
    interrupted = asyncio.Event()
    for stop in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(stop, interrupted.set)

    async def play(client: aiomqtt.Client) -> None:
        started = time.monotonic()
        async for done in player.play(SiteLink(client, config, site.model)):
            elapsed_s = time.monotonic() - started
            if interrupted.is_set() or elapsed_s >= seconds:
                break
            view.show_progress(elapsed_s / seconds, player)
            pause_s = max(done * seconds, player.messages / _MESSAGES_A_SECOND) - elapsed_s
            await asyncio.sleep(min(pause_s, 1.0))

    async with embedded_broker() as port, _running(config := isolated(site.config, port, http, state_dir)) as daemon:
        with view.feed(site, f"http://{http.listen.rpartition(':')[0]}:{daemon.http_port}/#token={daemon.token}"):
            await stay_connected(config.settings.mqtt, "site", play, reconnect=False)


@asynccontextmanager
async def _running(config: Config) -> AsyncIterator[Daemon]:
    daemon = Daemon(config)
    running, ready = asyncio.create_task(daemon.run()), asyncio.create_task(daemon.ready.wait())
    try:
        await asyncio.wait([running, ready], return_when=asyncio.FIRST_COMPLETED)
        if running.done():
            running.result()
        yield daemon
    finally:
        ready.cancel()
        daemon.stop()
        await running


def _scores(site: Simulation, player: Lockstep) -> dict[str, Score]:
    """Over the part that was played. A simulated history has one row a cell, in the cells' order."""
    played = Script(site.model, site.history.head(player.cells_played))
    own = score(site.model, played.steps, player.actions[: player.cells_played], player.query_counts)
    return {"askwhen": own} | run_baselines(site.model, played.history, played.steps, played.answers)
