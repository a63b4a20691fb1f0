"""How a policy will behave, if the world is as its model says."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from askwhen.arrays import Floats
from askwhen.inference.tables import normalised
from askwhen.planning.lookahead_beliefs import draw
from askwhen.planning.lookahead_policy import Ask, Policy
from askwhen.planning.lookahead_spans import Waits
from askwhen.planning.lookahead_vectors import best_at, distinct


class Prediction(NamedTuple):
    """Long-run averages for one entity and one step."""

    queries_per_step: Floats  # [ask]
    cost_per_step: float  # actions, and queries at the costs that the policy was solved for
    cost_never_asking: float


def predict(policy: Policy, *, chains: int = 200, steps: int = 1200) -> Prediction:
    """Simulate the model's own tables, with a fixed seed. A slow model moves several steps at a time."""
    queries, cost = _simulate(policy, policy.asks, chains, steps)
    return Prediction(queries, cost, _simulate(policy, (), chains, steps)[1])


def _simulate(policy: Policy, asks: Sequence[Ask], chains: int, steps: int) -> tuple[Floats, float]:
    groundwork = policy.groundwork
    stride = max(4 * groundwork.memory_steps >> steps.bit_length(), 1)
    waits = Waits(groundwork.spans, groundwork.action_costs, groundwork.reachable[::16])
    span, between = waits.span(stride), distinct(waits.costs(stride))
    chances = span.tables.sum(axis=2)
    sensing, answering = np.random.default_rng(1), np.random.default_rng(2)
    prices = np.array([ask.cost for ask in asks])
    needs_observation = np.array([ask.only_observed for ask in asks])
    # `informed` knows each answer from the moment of asking. It stands in for the hidden state.
    informed = np.tile(groundwork.start, (chains, 1))
    beliefs = informed.copy()
    effects = np.zeros((chains, *span.tables.shape[1:]))
    arrival, free_from, changes = np.full(chains, -1), np.zeros(chains), np.zeros(chains, dtype=bool)
    counts, cost, warm_up = np.zeros(len(asks)), 0.0, steps // 4
    for step in range(steps):
        if step == warm_up:
            counts[:], cost = 0, 0.0
        outcomes = draw(chances @ informed.T, sensing)
        informed, beliefs = normalised(np.einsum("kci,cij->kcj", np.stack([informed, beliefs]), span.tables[outcomes]))
        if asks:
            gains = policy.values(beliefs) - prices
            gains[(free_from > step)[:, None] | (needs_observation & ~span.observed[outcomes, None])] = 0
            choices = np.where(gains.max(axis=1) > 0, gains.argmax(axis=1), -1)
            for index in np.unique(choices[choices >= 0]):
                ask, asking = asks[index], np.flatnonzero(choices == index)
                counts[index] += len(asking)
                comes = answering.random(len(asking)) < ask.answer_chance
                heard, gaps = asking[comes], np.maximum(ask.gap_steps, np.where(comes, 1, ask.expires_steps))
                free_from[asking] = step + np.maximum(ask.delay_steps // stride + 1, gaps / stride)
                answers = draw((informed[heard] @ ask.likelihood).T, answering)
                informed[heard] = normalised(informed[heard] * ask.likelihood.T[answers])
                arrival[heard], changes[heard] = step + ask.delay_steps // stride, ask.effects is not None
                if ask.effects is not None:
                    effects[heard] = ask.effects[answers]
        arrived = arrival == step
        beliefs[arrived] = informed[arrived]
        cost += float((best_at(groundwork.action_costs, beliefs) * informed).sum())
        if (changed := arrived & changes).any():
            beliefs[changed] = informed[changed] = np.einsum("ci,cij->cj", informed[changed], effects[changed])
        if stride > 1:
            cost += float((best_at(between, beliefs) * informed).sum())
    scored_steps = chains * (steps - warm_up) * stride
    return counts / scored_steps, float(cost + counts @ prices) / scored_steps
