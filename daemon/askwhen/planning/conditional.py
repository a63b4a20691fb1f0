"""The best plan in which each query depends on the answers before it, after Krause and Guestrin."""

from collections.abc import Mapping
from typing import Protocol

from numpy.typing import ArrayLike

from askwhen.inference.chain import Chain
from askwhen.inference.objectives import Objective
from askwhen.planning.conditional_filtering import FilteringPlan
from askwhen.planning.conditional_smoothing import SmoothingPlan
from askwhen.planning.plan import binding_budget, step_prices


class ConditionalPlan(Protocol):
    gain: float  # the expected fall in the objective, less the expected price

    def next_step(self, answers: Mapping[int, int]) -> int | None:
        """The step to ask about, given the state that was answered at each step so far, or None to stop."""


def plan_conditional(
    chain: Chain, objective: Objective, price: ArrayLike = 0.0, budget: int | None = None, *, filtering: bool = False
) -> ConditionalPlan:
    """A plan of exact queries, at one price or a price [step], and at most `budget` of them whatever the answers.

    With `filtering`, queries go in order of time and an answer informs only its own step and later ones. The plan is
    optimal, except that without `filtering` a budget of 3 or more is split too early and can fall a little short.
    """
    prices = step_prices(price, len(chain))
    form = FilteringPlan if filtering else SmoothingPlan
    return form(chain, objective, prices, binding_budget(budget, prices))
