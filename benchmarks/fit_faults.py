"""Cost after a sensor fails half-way, beside the best timer: python -m benchmarks.fit_faults

A model is fitted on a sound history. It then meets a new one, in whose second half a sensor shifts or dies. Only that
half is scored. The timer ignores the sensors, and its period is chosen in hindsight. The hardest sites have one sensor.
"""

import argparse
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from benchmarks.drawn import draw_history
from threadpoolctl import threadpool_limits

from askwhen.backtest.baselines import Rule, score_rules
from askwhen.backtest.run import run_backtest
from askwhen.backtest.score import cell_regimes, label_costs
from askwhen.config.load import config_from_document
from askwhen.learning.fit import fit
from askwhen_sim.breakage import Breakage, break_sensor
from askwhen_sim.sites import simulate

LONE_SENSORS = {
    "number": {"kind": "sample"},
    "event": {"kind": "event"},
    "word": {"kind": "sample", "values": ["quiet", "busy"]},
}
TIMER_PERIODS_STEPS = np.unique(np.geomspace(1, 2000, 40).astype(int)).tolist()
_DESK = {
    "step": "1m",
    "states": ["empty", "occupied"],
    "actions": {"setback": [0, 2], "condition": [1, 0]},
    "queries": {"look": {"cost": 2}},
}


class Aftermath(NamedTuple):
    cost: float
    timer_cost: float
    trust: float  # at the end, over the entities
    flagged: float  # the share of entities with a sensor in bad health


def desk(sensors, entities, steps, seed=0):
    """A config with no numbers, and a labelled history, for a desk with some of LONE_SENSORS."""
    truth = config_from_document({"models": {"desk": _DESK | {"transitions": [[0.99, 0.01], [0.02, 0.98]]}}})
    config = config_from_document(
        {"models": {"desk": _DESK | {"sensors": {key: LONE_SENSORS[key] for key in sensors}}}}
    )
    history, dice = draw_history(truth, entities, steps, seed), np.random.default_rng([seed, 1])
    occupied = history.labels == 1
    columns = {
        "number": dice.normal(np.where(occupied, 600, 450), 75),
        "event": dice.poisson(np.where(occupied, 0.5, 0.02)),
        "word": dice.random(len(history)) < np.where(occupied, 0.7, 0.1),
    }
    readings = np.column_stack([columns[key] for key in sensors]).astype(np.float32)
    return config, replace(history, readings=readings, sensors=config.outlines["desk"].sensors)


def fitted_site(config, history):
    (name,) = config.outlines
    return config_from_document(config.document | {"models": {name: fit(config, name, history).section}}).site


def aftermath(site, history):
    ((name, spec),) = site.models.items()
    played = run_backtest(site, name, history, baselines=False)
    steps = played.steps
    late = steps.step >= steps.step.mean()
    costs = label_costs(spec)[cell_regimes(spec, steps), steps.labels, played.actions]
    costs += np.array([*(query.cost for query in spec.queries), 0.0])[played.replay.queries]
    timers = [Rule("timer", period_steps=period, uses_sensors=False) for period in TIMER_PERIODS_STEPS]
    late_steps, everyone = replace(steps, labels=np.where(late, steps.labels, -1)), np.ones(len(history.entities), bool)
    timer_cost = min(score.cost for score in score_rules(spec, history, late_steps, played.answers, timers, everyone))
    fleet = played.final_engine.fleets[name]
    memory = fleet.memory(fleet.rows(history.entities))
    health = spec.evidence.health(memory)
    flagged = 0.0 if health is None else health.any(axis=1).mean()
    return Aftermath(costs[late].mean(), timer_cost, spec.evidence.trust(memory).mean(), flagged)


def sites(names):
    """Each site's name, config, a history to fit and a history to break."""
    for name in names:
        if name in LONE_SENSORS:
            yield f"one {name}", *desk([name], 4, 5000), desk([name], 20, 8000, seed=1)[1]
        else:
            sound = simulate(name, entities=4, days=7)
            yield name, sound.config, sound.history, simulate(name, entities=12, days=6, seed=1).history


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", nargs="+", default=[*LONE_SENSORS, "room"])
    print("| Site | Fault | askwhen | Best timer | Times cheaper | Mean trust | Entities with a sensor flagged |")
    print("| --- " * 7 + "|")
    for name, config, sound, later in sites(parser.parse_args().sites):
        site = fitted_site(config, sound)
        for fault in [None, *(Breakage(sensor.name, how) for sensor in sound.sensors for how in ("shift", "die"))]:
            after = aftermath(site, break_sensor(later, fault, np.random.default_rng(0)) if fault else later)
            words = f"{fault.sensor} {fault.how}s" if fault else "none"
            costs = f"{after.cost:.4f} | {after.timer_cost:.4f} | {after.timer_cost / after.cost:.2f}"
            print(f"| {name} | {words} | {costs} | {after.trust:.2f} | {after.flagged:.0%} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
