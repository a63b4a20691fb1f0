"""`askwhen fit`: learn from a history what the config leaves out."""

import argparse
import sys
from pathlib import Path

from askwhen.cli.history_options import add_history_options, load_history
from askwhen.config.load import load_config
from askwhen.errors import InputError
from askwhen.learning.fit import fit
from askwhen.learning.report import report
from askwhen.learning.write import write_fitted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, help="names the states, sensors, actions and queries")
    parser.add_argument("history", type=Path, help="readings over time, with as many labels as you have")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FITTED", help="the config to write")
    add_history_options(parser)


def run(options: argparse.Namespace) -> None:
    output: Path = options.output
    if output.resolve() == options.history.resolve():
        raise InputError(f"{output} is the history; give -o another name, such as fitted.yaml")
    if not output.parent.is_dir() or (output.exists() and not output.is_file()):
        raise InputError(f"{output}: cannot write there; give -o a file in a folder that exists")
    config = load_config(options.config)
    name, history = load_history(config, options)
    progress = _Progress()
    try:
        fitted = fit(config, name, history, progress.show)
    except InputError as error:
        raise InputError(f"{options.history}: {error}") from None
    finally:
        progress.clear()
    write_fitted(config, name, fitted.section, output)
    print(f"{report(fitted)}\n\nWrote {output}. Test it on a later history: askwhen backtest {output} HISTORY")


class _Progress:
    """One line that is rewritten on a terminal, and a line for each stage elsewhere."""

    def __init__(self) -> None:
        self._stage = ""

    def show(self, stage: str, share: float) -> None:
        if sys.stderr.isatty():
            print(f"\r\x1b[K{stage}: {share:.0%}", end="", file=sys.stderr, flush=True)
        elif stage != self._stage:
            print(f"{stage}...", file=sys.stderr)
        self._stage = stage

    def clear(self) -> None:
        if self._stage and sys.stderr.isatty():
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
