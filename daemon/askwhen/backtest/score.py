"""What a run of decisions cost, by the history's labels."""

from dataclasses import dataclass

import numpy as np

from askwhen.arrays import Floats, Ints
from askwhen.backtest.steps import Steps
from askwhen.specs.model import ModelSpec


@dataclass(frozen=True)
class Score:
    """Averages over the labelled steps."""

    action_cost: float
    query_cost: float
    queries_per_step: float
    setting: str = ""  # a baseline's, in words

    @property
    def cost(self) -> float:
        return self.action_cost + self.query_cost


def action_losses(spec: ModelSpec, steps: Steps) -> Floats:
    """[cell, action]: what each action costs in the labelled state, and 0 where there is none."""
    regimes = np.zeros(len(steps), np.int64)
    if spec.schedule:
        distinct, places = np.unique(steps.step, return_inverse=True)
        regimes = np.array([spec.regime_at(step * spec.step_s) for step in distinct.tolist()])[places]
    costs = np.array([regime.action_costs for regime in spec.regimes])
    losses: Floats = costs[regimes, :, steps.labels] * (steps.labels >= 0)[:, None]
    return losses


def score(spec: ModelSpec, steps: Steps, actions: Ints, query_counts: Ints) -> Score:
    """From an action per cell and the number of times that each query was asked."""
    labelled = int((steps.labels >= 0).sum())
    loss = float(action_losses(spec, steps)[np.arange(len(steps)), actions].sum())
    spent = float(query_counts @ np.array([query.cost for query in spec.queries]))
    return Score(loss / labelled, spent / labelled, int(query_counts.sum()) / labelled)
