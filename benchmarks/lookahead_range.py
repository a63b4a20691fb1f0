"""The lookahead planner on random models, beside a tuned threshold: python -m benchmarks.lookahead_range"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from askwhen.inference.tables import normalised
from askwhen.planning.lookahead import Ask, solve
from askwhen.planning.lookahead_beliefs import draw

# states, readings, steps that a state lasts, how alike the states' readings are, and the query's cost
CASES = [
    (2, 2, 5, 2.0, 0.3),
    (2, 2, 2000, 3000.0, 20.0),
    (3, 200, 100, 20.0, 2.0),
    (4, 8, 1000, 100.0, 10.0),
    (8, 16, 50, 8.0, 2.0),
    (16, 40, 50, 5.0, 2.0),
    (32, 100, 200, 15.0, 4.0),
    (64, 300, 50, 5.0, 2.0),
]


def random_model(states, readings, dwell_steps, likeness):
    dice = np.random.default_rng(states)
    moves = normalised((dice.dirichlet(np.full(states, 0.3), states) + 1e-3) * (1 - np.eye(states)))
    transitions = moves / dwell_steps + (1 - 1 / dwell_steps) * np.eye(states)
    return transitions, dice.dirichlet(np.full(readings, likeness), states)


def mean_cost(transitions, likelihood, ask, wants, steps, chains):
    """Each wrong guess of the state costs 1. Every policy meets the same states, readings and answers."""
    dice, cost = np.random.default_rng(0), 0.0
    beliefs = np.tile(np.linalg.matrix_power(transitions, 1 << 20)[0], (chains, 1))
    states = draw(beliefs.T, dice)
    for _ in range(steps):
        states = draw(transitions[states].T, dice)
        beliefs = normalised(beliefs @ transitions * likelihood.T[draw(likelihood[states].T, dice)])
        answers, asking = draw(ask.likelihood[states].T, dice), wants(beliefs)
        beliefs[asking] = normalised(beliefs[asking] * ask.likelihood.T[answers[asking]])
        cost += (1 - beliefs.max(axis=1)).sum() + ask.cost * asking.sum()
    return cost / (steps * chains)


def compare(states, readings, dwell_steps, likeness, price, chains=100):
    """Seconds to solve, and the costs of the planner and of the best of some thresholds."""
    transitions, likelihood = random_model(states, readings, dwell_steps, likeness)
    ask = Ask(price, 0.95 * np.eye(states) + 0.05 / states)
    started = time.process_time()
    tables, start = transitions * likelihood.T[:, None, :], np.full(states, 1 / states)
    policy = solve(tables, np.ones(readings, bool), 1 - np.eye(states), [ask], start=start)
    solve_s = time.process_time() - started

    def cost(wants):
        return mean_cost(transitions, likelihood, ask, wants, max(600, 3 * dwell_steps), chains)

    limits = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 1.0)
    threshold = min(cost(lambda beliefs, limit=limit: 1 - beliefs.max(axis=1) > limit) for limit in limits)
    return solve_s, cost(lambda beliefs: policy.values(beliefs)[:, 0] > price), threshold


def main():
    print("| States | Readings | A state lasts, steps | Solve | Cost | Best threshold | Ratio |")
    print("| --- " * 7 + "|")
    for case in CASES:
        solve_s, cost, threshold = compare(*case)
        figures = f"{solve_s:.2f} s | {cost:.4f} | {threshold:.4f} | {cost / threshold:.3f}"
        print(f"| {case[0]} | {case[1]} | {case[2]:,} | {figures} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
