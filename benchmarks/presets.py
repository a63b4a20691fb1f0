"""Each preset on its simulated site, beside never asking and the best timer, also at half and twice its rates."""

import argparse

from askwhen.backtest.run import Backtest, run_backtest
from askwhen_sim.sites import simulate

# Intruders and takeovers are rare, so those sites need many entities before the ratios settle.
PRESET_SITES = {
    "room_occupancy": ("room", 60),
    "intruder_zone": ("building", 120),
    "account_takeover": ("login", 1000),
    "activity": ("activity", 60),
}
RATE_FACTORS = (0.5, 1.0, 2.0)


def backtest_preset(preset: str, rate_factor: float, seed: int, entities: int, days: float) -> Backtest:
    site = PRESET_SITES[preset][0]
    simulation = simulate(site, entities=entities, days=days, seed=seed, rate_factor=rate_factor)
    return run_backtest(simulation.config.site, simulation.model.name, simulation.history, seed=seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=PRESET_SITES, action="append", help="default: all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--days", type=float, default=7)
    options = parser.parse_args()
    print("| Preset | True rates | Queries an entity a day | Cost over never asking | Cost over the best timer |")
    print("| --- | --- | --- | --- | --- |")
    for preset in options.preset or PRESET_SITES:
        entities = PRESET_SITES[preset][1]
        for rate_factor in RATE_FACTORS:
            result = backtest_preset(preset, rate_factor, options.seed, entities, options.days)
            ratios = " | ".join(
                f"{result.engine.cost / result.baselines[name].cost:.2f}" for name in ("never", "timer")
            )
            asked = result.queries_a_day(result.engine) / entities
            print(f"| `{preset}` | x{rate_factor:g} | {asked:.2f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
