"""`askwhen backup`."""

import argparse
from pathlib import Path

from askwhen.config.load import load_config
from askwhen.store.database import back_up


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG")
    parser.add_argument("destination", type=Path, metavar="DEST", help="a new folder, which can serve as a state_dir")


def run(options: argparse.Namespace) -> None:
    folder = load_config(options.config).settings.state_dir
    back_up(folder, options.destination)
    print(
        f"Copied {folder} to {options.destination}. To restore it, stop the daemon and put it in that folder's place."
    )
