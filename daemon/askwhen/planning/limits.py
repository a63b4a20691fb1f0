"""What each window planner can take, so that a plan that would stall is refused before it starts."""

from bisect import bisect_right
from dataclasses import dataclass, replace

import numpy as np

from askwhen.arrays import Floats

# Limits come from a fixed estimate of the work, never from a clock, so they are the same on every machine.
_LIVE_NANOSECONDS = 1e8
_OFFLINE_NANOSECONDS = 6e10
_MOST_NUMBERS = 1.2e8  # held in memory at once
_MOST_STEPS = 1_000_000
_LINEAR_OBJECTIVES = ("confusion", "path-entropy", "model-learning")


def is_exact(likelihood: Floats) -> bool:
    """Whether every answer of a query [state, answer] leaves only one state possible."""
    return bool((np.count_nonzero(likelihood, axis=0) <= 1).all())


@dataclass(frozen=True)
class Workload:
    """Everything but the window's length that decides how much work a plan is."""

    planner: str
    objective: str
    states: int
    answers: int
    budget: int | None = None
    exact: bool = True
    filtering: bool = False

    def largest_window(self, *, live: bool) -> int:
        """The most steps that can be planned: by the daemon, for one entity among many, or else by `askwhen plan`."""
        allowance = _LIVE_NANOSECONDS if live else _OFFLINE_NANOSECONDS

        def share(steps: int) -> float:
            nanoseconds, numbers = self._work(steps)
            return max(nanoseconds / allowance, numbers / _MOST_NUMBERS)

        return bisect_right(range(1, _MOST_STEPS + 1), 1.0, key=share)

    def refusal(self, steps: int, *, live: bool, shorten: str = "shorten the window") -> str | None:
        """Why this window cannot be planned and what to use instead, or None if it can."""
        if self.planner != "myopic" and not self.exact:
            return f"the {self.planner} planner needs exact answers, and this query is noisy; use the myopic planner"
        limit = self.largest_window(live=live)
        if steps <= limit:
            return None
        budget = "" if self.budget is None or self.planner == "myopic" else f" and a budget of {self.budget}"
        problem = f"the {self.planner} planner takes at most {limit:,} steps with {self.states} states{budget}"
        others = {
            "leave the budget out": replace(self, budget=None),
            "use the subset planner": replace(self, planner="subset"),
            "use the myopic planner": replace(self, planner="myopic"),
            "use the myopic planner with the confusion objective": replace(
                self, planner="myopic", objective="confusion"
            ),
        }
        fixes = [fix for fix, other in others.items() if steps <= other.largest_window(live=live)]
        return f"{problem}, not {steps:,}; {', or '.join([shorten, *fixes[:2]])}"

    def _work(self, steps: int) -> tuple[float, float]:
        """Estimated nanoseconds, and numbers in memory."""
        states, pairs = self.states, (steps * self.states) ** 2
        if self.planner == "myopic":
            numbers = 8 * steps * states * max(states, self.answers)
            linear = steps * (10_000 + 30 * states**2 + 0.3 * states**3)
            if self.objective in _LINEAR_OBJECTIVES:
                return linear, numbers
            return 2 * linear + steps**2 * self.answers * states * (2.5 + 0.05 * states), numbers
        levels = 1 if self.budget is None else min(self.budget, steps)
        if self.filtering:
            return pairs * (20 + 2 * levels), 5 * pairs + steps * states * levels
        triples = (steps * states) ** 3 / 6
        segments = 30 * pairs + triples * (0.7 + 2 / states)
        if self.planner == "subset":
            return segments + 2 * levels * steps**2, 6 * pairs
        inner_levels = max(levels - 2, 1)
        splits = inner_levels * (inner_levels + 1) / 2
        nanoseconds = segments + triples * (0.7 + splits + 2 * inner_levels / states) + 20_000 * steps * levels
        return nanoseconds, (6 + 1.5 * levels + states) * pairs
