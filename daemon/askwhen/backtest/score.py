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


def label_costs(spec: ModelSpec) -> Floats:
    """[regime, label, action]. A last label, which -1 selects, stands for none and costs nothing."""
    return np.array([np.vstack([regime.action_costs.T, np.zeros(len(spec.actions))]) for regime in spec.regimes])


def cell_regimes(spec: ModelSpec, steps: Steps) -> Ints:
    if not spec.schedule:
        return np.zeros(len(steps), np.int64)
    distinct, places = np.unique(steps.step, return_inverse=True)
    return np.array([spec.regime_at(step * spec.step_s) for step in distinct.tolist()], np.int64)[places]


def score(spec: ModelSpec, steps: Steps, actions: Ints, query_counts: Ints) -> Score:
    """From an action per cell and the number of times that each query was asked."""
    labelled = int((steps.labels >= 0).sum())
    loss = float(label_costs(spec)[cell_regimes(spec, steps), steps.labels, actions].sum())
    spent = float(query_counts @ np.array([query.cost for query in spec.queries]))
    return Score(loss / labelled, spent / labelled, int(query_counts.sum()) / labelled)
