"""How `askwhen fit` copes with less, and how long it takes: python -m benchmarks.fit_quality DATA

DATA/real/* hold config.yaml, train.csv and test.csv. DATA/exact/* hold a complete config and a history drawn from it.
Each folder's reference.json holds the costs to compare with.
"""

import argparse
import copy
import json
import statistics
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmarks.drawn import draw_history
from benchmarks.fit_faults import LONE_SENSORS, desk, fitted_site
from threadpoolctl import threadpool_limits

from askwhen.backtest.history import read_history
from askwhen.backtest.run import run_backtest
from askwhen.config.load import config_from_document, load_config
from askwhen.learning.fit import fit


def history_of(config, path):
    (outline,) = config.outlines.values()
    return read_history(path, outline, config.zone)


def with_labels(history, share):
    kept = np.random.default_rng(0).random(len(history)) < share
    return replace(history, labels=np.where(kept, history.labels, -1))


def without_numbers(config):
    document = copy.deepcopy(config.document)
    for model in document["models"].values():
        del model["transitions"]
        for sensor in model["sensors"].values():
            del sensor["likelihood"]
    return config_from_document(document)


def blurred(config):
    """The config as someone might guess it: states half as long, and sensors half-way to saying nothing."""
    document = copy.deepcopy(config.document)
    for model in document["models"].values():
        transitions = np.array(model["transitions"])
        model["transitions"] = (transitions @ transitions).tolist()
        for sensor in model["sensors"].values():
            likelihood = np.array(sensor["likelihood"])
            sensor["likelihood"] = ((likelihood + likelihood.mean(axis=0)) / 2).tolist()
    return config_from_document(document)


def compare(folder, case, config, training, reference):
    """Prints a row, and returns how many times cheaper than the reference the fitted model is."""
    started = time.process_time()
    site = fitted_site(config, training)
    fit_s = time.process_time() - started
    (name,) = site.models
    cost = run_backtest(site, name, history_of(config, next(folder.glob("test.csv*"))), baselines=False).engine.cost
    other = json.loads((folder / "reference.json").read_text())[reference]
    print(f"| {folder.name} | {case} | {cost:.4f} | {other:.4f} | {other / cost:.2f} | {fit_s:.1f} s |", flush=True)
    return other / cost


def with_own_answers(config, history):
    """No labels: only the answers to the queries that a model fitted on all of them asks."""
    (name,) = config.outlines
    played = run_backtest(fitted_site(config, history), name, history, baselines=False)
    asked = played.replay.answered[played.steps.row_cells]
    return replace(with_labels(history, 0), answers=np.where(asked, played.answers[played.steps.row_cells], -1))


def sparse(data):
    fewer_labels(data, "5%", lambda _, history: with_labels(history, 0.05))


def answers(data):
    fewer_labels(data, "its own answers", with_own_answers)


def fewer_labels(data, case, thin):
    print(
        "| Set | Labels | askwhen | Textbook HMM, tuned threshold | Times cheaper | Fit, CPU |\n" + "| --- " * 6 + "|"
    )
    ratios = []
    for folder in sorted((data / "real").iterdir()):
        config = load_config(folder / "config.yaml")
        training = thin(config, history_of(config, folder / "train.csv"))
        ratios.append(compare(folder, case, config, training, "textbook_threshold"))
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}\n")


def exact(data):
    print("| Set | Labels | askwhen | Anchor | Times cheaper | Fit, CPU |\n" + "| --- " * 6 + "|")
    for folder in sorted((data / "exact").iterdir()):
        config = load_config(folder / "config.yaml")
        training = draw_history(config, entities=20, steps=10_000)
        compare(folder, "all", without_numbers(config), training, "anchor")
        compare(folder, "none, from rough numbers", blurred(config), with_labels(training, 0), "anchor")
    print()


def growth(_):
    print("| Rows | Fit, CPU |\n| --- | --- |")
    for steps in (500, 5_000, 50_000):
        config, history = desk(LONE_SENSORS, entities=4, steps=steps)
        started = time.process_time()
        fit(config, "desk", history)
        print(f"| {len(history):,} | {time.process_time() - started:.1f} s |", flush=True)


def main():
    parts = {part.__name__: part for part in (sparse, answers, exact, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options.data)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
