"""`askwhen run`."""

import argparse
import asyncio
import signal
from pathlib import Path

from askwhen.config.load import load_config
from askwhen.service.daemon import Daemon
from askwhen.service.logs import configure_logs


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG")
    parser.add_argument("--shadow", action="store_true", help="decide and record, but publish only under PREFIX/shadow")


def run(options: argparse.Namespace) -> None:
    config = load_config(options.config)
    configure_logs(config.settings.log.level)
    asyncio.run(_serve(Daemon(config, options.shadow)))


async def _serve(daemon: Daemon) -> None:
    loop = asyncio.get_running_loop()
    for number, action in ((signal.SIGTERM, daemon.stop), (signal.SIGINT, daemon.stop), (signal.SIGHUP, daemon.reload)):
        loop.add_signal_handler(number, action)
    await daemon.run()
