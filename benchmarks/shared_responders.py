"""Many zones, few guards: python -m benchmarks.shared_responders DATA

The engine runs beside simple ways of sharing the same visits, on one drawn history with the same answers.
"""

import argparse
from pathlib import Path

import numpy as np
from benchmarks.drawn import draw_history, with_query
from threadpoolctl import threadpool_limits

from askwhen.backtest.run import run_backtest
from askwhen.backtest.smoothing import answer_likelihoods
from askwhen.backtest.tables import moments, rescaled
from askwhen.config.load import load_config
from askwhen.planning.lookahead import Ask, solve


class Yard:
    """Replays a history under a rule that picks the zones to visit at each step."""

    def __init__(self, result):
        self.spec, self.steps, history = result.spec, result.steps, result.history
        self.zones = len(history.entities)
        self.query, self.action_costs = self.spec.queries[0], self.spec.regimes[0].action_costs
        self.moments = list(moments(self.spec, history, self.steps, np.ones(self.zones, bool)))
        self.told = answer_likelihoods(self.spec)[0, result.answers[:, 0]]

    def run(self, pick):
        """The cost and the visits, each per zone and step."""
        beliefs, loss, visits = np.tile(self.spec.initial, (self.zones, 1)), 0.0, 0
        for index, moment in enumerate(self.moments):
            beliefs = moment.forward(beliefs[:, None])[:, 0]
            picked = pick(index, beliefs)
            beliefs[picked] = rescaled(beliefs[picked] * self.told[moment.cells[picked]])
            actions = (beliefs @ self.action_costs.T).argmin(axis=1)
            loss += self.action_costs[actions, self.steps.labels[moment.cells]].sum()
            visits += len(picked)
        return (loss + visits * self.query.cost) / len(self.steps), visits / len(self.steps)

    def surplus(self, price):
        """A function from beliefs to a visit's value less its cost, if visits cost `price` more than they do."""
        ask = Ask(self.query.cost + price, self.query.likelihood)
        policy = solve(*self.spec.evidence.outcomes(0), self.action_costs, [ask], start=self.spec.initial)
        return lambda beliefs: policy.values(beliefs)[:, 0] - ask.cost

    def first_come(self, capacity):
        surplus, since = self.surplus(0.0), np.full(self.zones, np.inf)

        def pick(index, beliefs):
            since[:] = np.where(surplus(beliefs) > 0, np.minimum(since, index), np.inf)
            picked = np.argsort(since, kind="stable")[:capacity]
            picked = picked[np.isfinite(since[picked])]
            since[picked] = np.inf
            return picked

        return self.run(pick)

    def ranked(self, rank, capacity):
        def pick(_, beliefs):
            ranks = rank(beliefs)
            best = np.argsort(-ranks, kind="stable")[:capacity]
            return best[ranks[best] > 0]

        return self.run(pick)

    def lagrangian_bound(self, capacity):
        """The limit need only hold on average, at a price. Any price gives a bound; this finds about the highest."""
        allowed, low, high, bounds = capacity / self.zones, 0.0, 16.0 * self.query.cost, []
        for _ in range(9):
            price = (low + high) / 2
            cost, visits = self.ranked(self.surplus(price), self.zones)
            low, high = (price, high) if visits > allowed else (low, price)
            bounds.append((cost + price * (visits - allowed), allowed, price))
        # The last, not the largest: the largest of noisy estimates would flatter the engine.
        return bounds[-1]


def compare(config, zones, capacity, steps, seed=0):
    """Cost and visits per zone and step by policy, the bound's price, and the engine's at the end."""
    config = with_query(config, {"guards": {"capacity": capacity}}, responder="guards")
    history = draw_history(config, zones, steps, seed)
    result = run_backtest(config.site, next(iter(config.site.models)), history, baselines=False)
    yard = Yard(result)
    *bound, price = yard.lagrangian_bound(capacity)
    rows = {
        "Fixed rounds": yard.run(lambda index, _: (index * capacity + np.arange(capacity)) % zones),
        "First come, first served": yard.first_come(capacity),
        "Ranking by value, price not raised": yard.ranked(yard.surplus(0.0), capacity),
        "Ranking by risk": yard.ranked(lambda beliefs: (beliefs @ yard.action_costs.T).min(axis=1), capacity),
        "askwhen": (result.engine.cost, result.engine.queries_per_step),
        "Lagrangian bound": tuple(bound),
    }
    return rows, price, result.final_engine.ledger.responders_for("guards")[0].price


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds exact/zone")
    parser.add_argument("--zones", type=int, default=500)
    parser.add_argument("--capacity", type=int, default=3)
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    config = load_config(options.data / "exact/zone/config.yaml")
    rows, bound_price, engine_price = compare(config, options.zones, options.capacity, options.steps, options.seed)
    print("| Policy | Cost a zone-step | Over the bound | Visits a step |\n| --- | --- | --- | --- |")
    for name, (cost, visits) in rows.items():
        print(f"| {name} | {cost:.4f} | {cost / rows['Lagrangian bound'][0] - 1:+.1%} | {visits * options.zones:.2f} |")
    print(f"\nThe bound's price is {bound_price:.1f}; the engine's ended at {engine_price:.1f}.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
