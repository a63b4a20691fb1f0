"""The entry point. It imports only the chosen subcommand, so that help is quick."""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from askwhen.errors import InputError

COMMANDS = {
    "demo": "run a simulated site against the real daemon",
    "init": "listen to a broker and write a starter config",
    "check": "validate a config and predict how it will behave",
    "run": "run the daemon",
    "record": "save live traffic and answers as a history",
    "fit": "learn a model from a history",
    "backtest": "run the engine over a history, beside baselines",
    "plan": "plan queries over one entity's history",
    "simulate": "write a simulated history, or play one through a broker",
    "explain": "say why an entity was, or was not, asked about",
    "answer": "answer an open query",
    "silence": "hold back queries for a while",
    "forget": "erase an entity, or what a model has learned while live",
    "backup": "copy the state of a running daemon",
}


def start() -> int:
    """`main`, in a process of its own."""
    # A batch is thousands of short-lived objects with no cycles; by default each would set off collections.
    gc.set_threshold(50_000, 20, 1000)
    # The matrices are small: BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return main()


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(prog="askwhen", description="Decide when a costly query is worth asking.")
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    subcommands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subcommands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if arguments and arguments[0] == name:
            module = importlib.import_module(f"askwhen.cli.{name}")
            module.configure(subparser)
            subparser.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    if options.version:
        print("askwhen", importlib.import_module("importlib.metadata").version("askwhen"))
        return 0
    if "run" not in options:
        parser.print_help()
        return 2
    try:
        return options.run(options) or 0
    except BrokenPipeError:
        return 0
    except InputError as error:
        print(f"askwhen: {error}", file=sys.stderr)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else error
        print(f"askwhen: {problem}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 2
