"""Observations per CPU-second, beside a hand-written script: python -m benchmarks.throughput"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.drawn import draw_history
from benchmarks.rig import ZONE, encode, rig, spread

from askwhen.backtest.history_write import write_history
from askwhen.config.load import config_from_document, load_config

SITE = {"models": {"zone": ZONE}}
SOURCE = {"topic": "zigbee2mqtt/{entity}", "format": "zigbee2mqtt", "model": "zone", "sensors": {"signal": "signal"}}


def readings(entities, rounds):
    history, values = draw_history(config_from_document(SITE), entities, rounds), ZONE["sensors"]["signal"]["values"]
    return [
        (history.entities[row], values[int(code)])
        for row, code in zip(history.entity, history.readings[:, 0], strict=True)
    ]


def singly(pairs):
    return encode((f"askwhen/obs/zone/{entity}", {"signal": value}) for entity, value in pairs)


def in_hundreds(pairs):
    items = [{"entity": entity, "signal": value} for entity, value in pairs]
    return encode(("askwhen/obs/zone", items[start : start + 100]) for start in range(0, len(items), 100))


def as_zigbee(pairs):
    return encode(
        (f"zigbee2mqtt/{entity}", {"battery": 87, "linkquality": 120, "signal": value}) for entity, value in pairs
    )


def fitted_site():
    """Fitted to sensors whose numbers are left out, with the defaults."""
    config = config_from_document(SITE)
    blank = {key: ZONE[key] for key in ("step", "states", "actions", "queries")} | {
        "sensors": {"signal": {"kind": "sample"}}
    }
    with tempfile.TemporaryDirectory() as name:
        paths = [Path(name) / file for file in ("blank.yaml", "history.csv", "fitted.yaml")]
        paths[0].write_text(str({"models": {"zone": blank}}))
        write_history(paths[1], draw_history(config, 10, 2000, seed=1), config.model("zone"))
        subprocess.run(
            [sys.executable, "-m", "askwhen", "fit", *paths[:2], "-o", paths[2]], check=True, capture_output=True
        )
        return load_config(paths[2]).document


def rate(subject, site, form, pairs, entities):
    """The first round, which creates the entities, is not timed."""
    with rig(site) as running:
        running.start(subject)
        running.feed(form(pairs[:entities]))
        return (len(pairs) - entities) / running.feed(form(pairs[entities:]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="the rows whose name holds this")
    options = parser.parse_args()
    few, many = (readings(options.entities, 1 + count // options.entities) for count in (100_000, 1_000_000))
    cases = {
        "script": ("script", lambda: SITE, singly, few, "script"),
        "receive-only loop": ("receive-only", lambda: SITE, singly, few, "script"),
        "askwhen": ("daemon", lambda: SITE, singly, few, "script"),
        "askwhen, zigbee2mqtt source": ("daemon", lambda: SITE | {"sources": [SOURCE]}, as_zigbee, few, "askwhen"),
        "askwhen, fitted model": ("daemon", fitted_site, singly, few, "askwhen"),
        "script, 100 a message": ("script", lambda: SITE, in_hundreds, many, "script, 100 a message"),
        "askwhen, 100 a message": ("daemon", lambda: SITE, in_hundreds, many, "script, 100 a message"),
    }
    cases = {name: (subject, site(), *rest) for name, (subject, site, *rest) in cases.items() if options.only in name}
    rates = {name: [] for name in cases}
    for _ in range(options.repeats):
        for name, (*case, _) in cases.items():
            rates[name].append(rate(*case, options.entities))
    medians = {name: statistics.median(values) for name, values in rates.items()}
    print("| Subject | Observations per CPU-second (range) | Ratio |\n| --- | --- | --- |")
    for name, (*_, yardstick) in cases.items():
        ratios = (
            [f"{medians[name] / medians[yardstick]:.2f} times {yardstick}"]
            if yardstick in medians.keys() - {name}
            else []
        )
        if name == "askwhen" and "receive-only loop" in medians:
            ratios.append(f"{medians[name] / medians['receive-only loop']:.2f} times receive-only loop")
        print(f"| {name} | {spread(rates[name])} | {'; '.join(ratios)} |")


if __name__ == "__main__":
    main()
