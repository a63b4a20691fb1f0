"""Evidence from sensors whose numbers stand in the config."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from askwhen.arrays import Floats, Ints
from askwhen.evidence.base import Evidence, Outcomes, Step, Table, hold_first
from askwhen.evidence.channel import Channel
from askwhen.evidence.outcomes import joint_outcomes

# A move that the model forbids keeps this chance, so that readings can still overturn a belief of exactly 0.
_LEAST_CHANCE = 1e-100


class DeclaredEvidence(Evidence):
    """Sensors that are independent of each other, given the path of states."""

    def __init__(self, transitions: Sequence[Floats], channels: Sequence[Channel]) -> None:
        self._transitions = tuple(transitions)  # by regime
        self._recovering = tuple(np.maximum(table, _LEAST_CHANCE) for table in transitions)
        bounds = accumulate((len(channel.slots) for channel in channels), initial=0)
        self._channels = [(channel, slice(*ends)) for channel, ends in zip(channels, pairwise(bounds), strict=True)]
        self.memory_names = tuple(f"{channel.name}.{slot}" for channel in channels for slot in channel.slots)
        self.initial_memory = np.array([value for channel in channels for value in channel.initial_memory], dtype=float)

    def table(self, step: Step, memory: Floats) -> Table:
        transitions = hold_first(self._recovering[step.regime], step.first)
        entities, states = len(step.readings), transitions.shape[-1]
        if self.memory_names:
            memory = memory.copy(order="F")
        logs = staying = None
        for column, (channel, slots) in enumerate(self._channels):
            own_logs, own_staying = channel.weigh(
                step.readings[:, column], step.offline[:, column], step.elapsed, memory[:, slots]
            )
            logs = own_logs if logs is None else logs + own_logs
            if own_staying is not None:
                staying = own_staying if staying is None else staying * own_staying
        if staying is not None:
            per_entity = np.empty((entities, states, states))
            per_entity[:] = transitions
            per_entity.reshape(entities, states * states)[:, :: states + 1] *= staying
            transitions = per_entity
        return Table(transitions, np.zeros((entities, states)) if logs is None else logs, memory)

    def outcomes(self, regime: int) -> Outcomes:
        return joint_outcomes(self._transitions[regime], (channel.forecast() for channel, _ in self._channels))

    def health(self, memory: Floats) -> Ints | None:
        if not self.memory_names:
            return None
        return np.column_stack([channel.health(memory[:, slots]) for channel, slots in self._channels])
