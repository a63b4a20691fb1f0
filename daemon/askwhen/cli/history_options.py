"""The options that every command with a history shares."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from askwhen.backtest.history import History, HistoryOptions, read_history
from askwhen.backtest.history_data import ModelOutline
from askwhen.config.load import Config
from askwhen.errors import InputError


def add_history_options(parser: argparse.ArgumentParser) -> None:
    """The command adds the file itself, as an argument called `history`."""
    add = parser.add_argument_group("reading the history").add_argument
    add("--model", help="the model that the history is about, where the config has several")
    add(
        "--column",
        action="append",
        default=[],
        type=_pair,
        metavar="NAME=COLUMN",
        help="the file's column for time, entity, state, a sensor or a query, as in co2=indoor_co2; repeat for each",
    )
    add(
        "--label",
        action="append",
        default=[],
        type=_pair,
        metavar="VALUE=STATE",
        help="the state that one of the file's labels means, as in 1=occupied; repeat for each",
    )
    add("--entity", help="keep only this entity; where the file has no entity column, its name")
    add("--timezone", type=_zone, help="the zone of times that have none (default: the config's)")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="how to read a date such as 01/02/2026")
    add("--time-format", metavar="LAYOUT", help="any other spelling of times, as in '%%d.%%m.%%Y %%Hh%%M'")
    add("--decimal", choices=["point", "comma"], help="how to read a number such as 1,234")


def load_history(config: Config, options: argparse.Namespace) -> tuple[str, History]:
    name = history_model(config, options)
    history = _read(config, name, options)
    for note in history.notes:
        print(f"askwhen: {note}", file=sys.stderr)
    return name, history


def history_model(config: Config, options: argparse.Namespace) -> str:
    """The model that --model names, or else the only one whose sensors and states the history fits."""
    if options.model is None and len(config.outlines) > 1:
        fitting = []
        for name in config.outlines:
            with suppress(InputError):
                _read(config, name, options)
                fitting.append(name)
        options.model = fitting[0] if len(fitting) == 1 else None
    return choose_model(config, options.model)


def _read(config: Config, name: str, options: argparse.Namespace) -> History:
    history_options = HistoryOptions(
        columns=dict(options.column),
        labels=dict(options.label),
        entity=options.entity,
        date_order=options.date_order,
        time_format=options.time_format,
        decimal="," if options.decimal == "comma" else "." if options.decimal else None,
    )
    zone = options.timezone or config.zone
    return read_history(Path(options.history), model_or_outline(config, name), zone, history_options)


def choose_model(config: Config, name: str | None) -> str:
    if name is None and len(config.outlines) == 1:
        return next(iter(config.outlines))
    if name is None or name not in config.outlines:
        problem = "several models" if name is None else f"no model {name!r}"
        raise InputError(f"{config.path} has {problem}; add --model with one of {', '.join(config.outlines)}")
    return name


def model_or_outline(config: Config, name: str) -> ModelOutline:
    try:
        return config.site.models[name]
    except InputError:
        return config.outlines[name]  # the config leaves its numbers to `askwhen fit`


def _pair(text: str) -> tuple[str, str]:
    left, equals, right = text.partition("=")
    if not equals or not left.strip():
        raise argparse.ArgumentTypeError(f"{text!r} needs two names with = between them")
    return left.strip(), right.strip()


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise argparse.ArgumentTypeError(f"{name!r} is not a time zone; write one like Europe/Berlin") from None
