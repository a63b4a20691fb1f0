"""Chains as plain lists of every path, and plans by exhaustive search. Nothing here uses the product's mathematics."""

from functools import cache
from itertools import combinations, product

import numpy as np

OBJECTIVES = ("risk", "confusion", "state-entropy", "path-entropy")


def umbrella():
    """Russell and Norvig's example, as a prior, transitions and likelihoods [step, state]."""
    yes, no = [0.9, 0.2], [0.1, 0.8]
    return [0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], np.array([yes, yes, no, yes, yes])


def sparse_rows(rng, rows, columns):
    """Random chances, about a quarter of them 0."""
    weights = rng.random((rows, columns)) ** 2 * (rng.random((rows, columns)) > 0.25)
    weights[np.arange(rows), rng.integers(columns, size=rows)] += 0.2
    return weights / weights.sum(axis=1, keepdims=True)


def bits(chances):
    chances = chances[chances > 0]
    return -(chances * np.log2(chances)).sum()


class Enumerated:
    """A seeded random chain with zeros in its tables, and costs to go with it."""

    def __init__(self, seed, steps, states):
        rng = np.random.default_rng(seed)
        self.steps, self.states = steps, states
        self.prior = sparse_rows(rng, 1, states)[0]
        moves = np.array([sparse_rows(rng, states, states) for _ in range(steps)])
        self.tables = moves * rng.uniform(0.1, 2, (steps, 1, states))
        self.action_costs = rng.uniform(0, 3, (steps, 3, states))
        self.confusion = rng.uniform(0, 3, (states, states))
        self.prices = rng.uniform(0, 0.4, steps)
        self.noisy_query = sparse_rows(rng, states, 3)
        self.paths = np.array(list(product(range(states), repeat=steps)))
        self.weights = (self.prior @ self.tables[0])[self.paths[:, 0]]
        for step in range(1, steps):
            self.weights = self.weights * self.tables[step, self.paths[:, step - 1], self.paths[:, step]]
        self.chances = self.weights / self.weights.sum()

    def joint(self, chances, *steps):
        table = np.zeros((self.states,) * len(steps))
        np.add.at(table, tuple(self.paths[:, step] for step in steps), chances)
        return table

    def given(self, factors):
        """The chance of some answers, as (step, likelihood [state]), and each path's chance after them."""
        chances = self.chances
        for step, likelihood in factors:
            chances = chances * likelihood[self.paths[:, step]]
        total = chances.sum()
        return total, chances / total if total else chances

    def exact(self, answers):
        return [(step, np.eye(self.states)[state]) for step, state in answers]

    def step_loss(self, objective, chances, step):
        belief = self.joint(chances, step)
        if objective == "risk":
            return (self.action_costs[step] @ belief).min()
        if objective == "confusion":
            return belief @ self.confusion @ belief
        if objective == "state-entropy" or step == 0:
            return bits(belief)
        return bits(self.joint(chances, step - 1, step)) - bits(self.joint(chances, step - 1))

    def weighted_loss(self, objective, factors, filtering):
        """The loss after some answers, times their chance."""
        chance, chances = self.given(factors)
        if not chance:
            return 0.0
        if objective == "path-entropy" and not filtering:
            return chance * bits(chances)
        total = 0.0
        for step in range(self.steps):
            if filtering:
                chances = self.given([factor for factor in factors if factor[0] <= step])[1]
            total += self.step_loss(objective, chances, step)
        return chance * total


class Search:
    """Exhaustive search for one objective and form. Answers are sorted tuples of (step, state)."""

    def __init__(self, chain, objective, filtering):
        self.chain, self.filtering = chain, filtering
        self.loss = cache(lambda answers: chain.weighted_loss(objective, chain.exact(answers), filtering))
        self.chance = cache(lambda answers: chain.given(chain.exact(answers))[0])
        self._least = cache(self._least)

    def subset_gain(self, steps, prices):
        outcomes = product(range(self.chain.states), repeat=len(steps))
        after = sum(self.loss(tuple(zip(steps, states, strict=True))) for states in outcomes)
        return self.loss(()) - after - sum(prices[step] for step in steps)

    def best_subset_gain(self, prices, budget):
        sizes = range(self.chain.steps + 1 if budget is None else budget + 1)
        subsets = (steps for size in sizes for steps in combinations(range(self.chain.steps), size))
        return max(self.subset_gain(steps, prices) for steps in subsets)

    def best_policy_gain(self, prices, budget):
        return self.loss(()) - self._least((), tuple(prices), budget)

    def followed_gain(self, plan, prices, budget):
        """What a conditional plan gains when it is followed down every branch."""

        def cost(answers):
            step = plan.next_step(dict(answers))
            if step is None:
                return self.loss(answers)
            assert step in self._open_steps(answers, budget)
            return self.chance(answers) * prices[step] + sum(map(cost, self._outcomes(answers, step)))

        return self.loss(()) - cost(())

    def _least(self, answers, prices, budget):
        costs = [self.loss(answers)]
        for step in self._open_steps(answers, budget):
            onward = sum(self._least(outcome, prices, budget) for outcome in self._outcomes(answers, step))
            costs.append(self.chance(answers) * prices[step] + onward)
        return min(costs)

    def _open_steps(self, answers, budget):
        if len(answers) == budget:
            return []
        first = answers[-1][0] if answers and self.filtering else 0
        return [step for step in range(first, self.chain.steps) if step not in dict(answers)]

    def _outcomes(self, answers, step):
        outcomes = (tuple(sorted([*answers, (step, state)])) for state in range(self.chain.states))
        return [outcome for outcome in outcomes if self.chance(outcome)]
