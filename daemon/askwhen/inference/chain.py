"""The posterior over a run of steps, which is again a Markov chain."""

from dataclasses import dataclass

from askwhen.arrays import Floats


@dataclass(frozen=True, eq=False)
class Chain:
    """Everything that is known about the states, given all the evidence. Every row sums to 1."""

    marginals: Floats  # [step, state]
    forward: Floats  # [step - 1, state at t, state at t + 1]
    backward: Floats  # [step - 1, state at t + 1, state at t]

    def __len__(self) -> int:
        return len(self.marginals)

    def part(self, start: int, stop: int) -> "Chain":
        """The steps from `start` up to `stop`, still given the evidence of all the others."""
        return Chain(self.marginals[start:stop], self.forward[start : stop - 1], self.backward[start : stop - 1])
