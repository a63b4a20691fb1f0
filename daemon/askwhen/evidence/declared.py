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
        if self.memory_names:
            memory = memory.copy(order="F")
        logs = log_staying = None
        for column, (channel, slots) in enumerate(self._channels):
            own_logs, own_staying = channel.weigh(
                step.readings[:, column], step.offline[:, column], step.elapsed, memory[:, slots]
            )
            logs = own_logs if logs is None else logs + own_logs
            if own_staying is not None:
                log_staying = own_staying if log_staying is None else log_staying + own_staying
        if logs is None:
            logs = np.zeros((len(memory), transitions.shape[-1]))
        if log_staying is None:
            return Table(transitions, logs, memory)
        # The larger of staying and arriving goes into the likelihood, so that no factor is above 1.
        larger = np.maximum(log_staying, 0.0)
        per_entity = transitions * np.exp(-larger)[:, None, :]
        np.einsum("eii->ei", per_entity)[:] = transitions.diagonal(0, -2, -1) * np.exp(log_staying - larger)
        return Table(per_entity, logs + larger, memory)

    def outcomes(self, regime: int) -> Outcomes:
        return joint_outcomes(self._transitions[regime], (channel.forecast() for channel, _ in self._channels))

    def health(self, memory: Floats) -> Ints | None:
        if not self.memory_names:
            return None
        return np.column_stack([channel.health(memory[:, slots]) for channel, slots in self._channels])
