"""Myopic selection, after Anderson and Moore: the value of one query, exact or noisy, at every step."""

import numpy as np
from numpy.typing import ArrayLike

from askwhen.arrays import Floats
from askwhen.errors import InputError
from askwhen.inference.chain import Chain
from askwhen.inference.objectives import Confusion, Objective, PathEntropy, StepObjective, entropy_bits
from askwhen.inference.tables import checked_weights, normalised
from askwhen.planning.plan import Plan, cheapest, step_prices


def myopic_values(
    chain: Chain, objective: Objective, likelihood: ArrayLike | None = None, *, filtering: bool = False
) -> Floats:
    """The expected fall in the objective [step] from one query there.

    `likelihood` [state, answer] is the query; by default it tells the state. With `filtering`, an answer informs
    only its own step and later ones.
    """
    query = checked_query(likelihood, chain)
    if isinstance(objective, PathEntropy):
        return _path_entropy_values(chain, query, filtering)
    chances = chain.marginals @ query  # [step, answer]
    answered = normalised(chain.marginals[:, None, :] * query.T)  # [step, answer, state]
    if isinstance(objective, Confusion):
        return _confusion_values(chain, objective.costs, chances, answered, filtering)
    falls = _falls(chain, objective, answered, filtering)
    values: Floats = (chances * falls).sum(axis=1)
    return values


def plan_myopic(values: Floats, price: ArrayLike = 0.0) -> Plan:
    """The one step whose value [step] is furthest above its price, or none. Plan again after its answer."""
    gains = values - step_prices(price, len(values))
    step = cheapest(0.0, -gains)
    return Plan((), 0.0) if step is None else Plan((step,), float(gains[step]))


def checked_query(likelihood: ArrayLike | None, chain: Chain) -> Floats:
    states = chain.marginals.shape[1]
    if likelihood is None:
        return np.eye(states)
    query = checked_weights("likelihood", likelihood, states, None)
    if np.abs(query.sum(axis=1) - 1).max() > 1e-6:
        raise InputError("likelihood needs a row for each state, and each row must sum to 1")
    return query


def _path_entropy_values(chain: Chain, query: Floats, filtering: bool) -> Floats:
    """Information is symmetric: what the answer tells of the path, the path tells of the answer."""
    unsure = entropy_bits(chain.marginals @ query)
    if filtering:
        unsure[1:] = (chain.marginals[:-1] * entropy_bits(chain.forward @ query)).sum(axis=1)
    return unsure - chain.marginals @ entropy_bits(query)


def _confusion_values(chain: Chain, costs: Floats, chances: Floats, answered: Floats, filtering: bool) -> Floats:
    """The whole window's loss is one quadratic form in the belief at the step that is asked about."""
    forms = _accumulated_forms(costs, chain.forward[::-1])[::-1]
    if not filtering:
        forms += _accumulated_forms(costs, chain.backward) - costs
    # The shifts average to 0, so the terms that are linear in them drop out.
    shifts = answered - chain.marginals[:, None, :]
    values: Floats = -np.einsum("ta,tai,tai->t", chances, shifts @ forms, shifts)
    return values


def _accumulated_forms(costs: Floats, kernels: Floats) -> Floats:
    """The form [step, state, state] of a step and of all those that the kernels before it lead to."""
    forms = np.empty((len(kernels) + 1, *costs.shape))
    form = forms[0] = costs
    for kernel, following in zip(kernels, forms[1:], strict=True):
        form = np.add(kernel.dot(form).dot(kernel.T), costs, out=following)
    return forms


def _falls(chain: Chain, objective: StepObjective, answered: Floats, filtering: bool) -> Floats:
    """The fall in loss [step, answer]: every answer at once is pushed through the window, each way."""
    steps, answers, states = answered.shape
    before = objective.step_losses(chain)
    falls = np.zeros(steps * answers)
    start = answered.reshape(-1, states).T  # [state, (step, answer)]
    beliefs = start.copy()
    for step in range(steps):
        earlier, through = step * answers, (step + 1) * answers
        if step:
            beliefs[:, :earlier] = chain.forward[step - 1].T @ beliefs[:, :earlier]
        falls[:through] += before[step] - objective.losses(beliefs[:, :through], step)
    if not filtering:
        beliefs = start.copy()
        for step in range(steps - 2, -1, -1):
            later = (step + 1) * answers
            moved = beliefs[:, later:] = chain.backward[step].T @ beliefs[:, later:]
            falls[later:] += before[step] - objective.losses(moved, step)
    return falls.reshape(steps, answers)
