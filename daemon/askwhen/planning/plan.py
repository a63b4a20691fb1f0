"""What the window planners share: prices, budgets and the plan that names its steps in advance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from askwhen.arrays import Floats
from askwhen.errors import InputError

_ROUNDING = 1e-12


class Plan(NamedTuple):
    steps: tuple[int, ...]  # to ask about, in order of time
    gain: float  # the expected fall in the objective, less the prices


def step_prices(price: ArrayLike, steps: int) -> Floats:
    """A price [step], from one for all or one for each. An infinite price bars a step."""
    prices = np.asarray(price, dtype=np.float64)
    if prices.shape not in ((), (steps,)) or not (prices >= 0).all():
        raise InputError(f"price needs one number, or one for each of the {steps} steps, and none below 0")
    return np.broadcast_to(prices, steps)


def binding_budget(budget: int | None, prices: Floats) -> int | None:
    """The budget, or None where it would pay for every step that can be asked about."""
    if budget is not None and budget < 0:
        raise InputError(f"budget is {budget}; it needs to be 0 or more")
    return None if budget is None or budget >= np.isfinite(prices).sum() else budget


def cheapest(stopping: float, asking: Floats) -> int | None:
    """The first of the cheapest ways to ask, or None if stopping is as cheap. Rounding decides neither."""
    least = asking.min(initial=np.inf)
    slack = _ROUNDING * max(abs(stopping), 1.0)
    return int((asking <= least + slack).argmax()) if least < stopping - slack else None
