"""One model's step: the sensors' table, then the answers, then what the answers did to the state.

A carry is a belief followed by the evidence's memory. A step's cells are its readings, then an answer per query,
then a volunteered label and an effect where the model has those.
"""

from typing import NamedTuple

import numpy as np

from askwhen.arrays import Bools, Floats, Readings
from askwhen.evidence.base import Step, Table
from askwhen.inference.update import predict, row_sums, weigh
from askwhen.specs.model import ModelSpec

_SILENCE_BLOCKS = 16  # a long silence is crossed in this many equal strides


class Stepped(NamedTuple):
    carry: Floats  # [entity, state + memory]
    table: Table
    answered: Floats | None  # [entity, state]
    impossible: Bools | None


class Stepper:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.state_count = states = len(spec.states)
        self.sensor_count = len(spec.sensors)
        self.initial_carry = np.concatenate([spec.initial, spec.evidence.initial_memory])
        told = [query.likelihood for query in spec.queries] + [np.eye(states)] * spec.accepts_labels
        # The last row of each stands for no answer.
        self._likelihoods = [np.vstack([likelihood.T, np.ones(states)]) for likelihood in told]
        self.label_column = self.sensor_count + len(spec.queries)
        self.effect_column = self.sensor_count + len(told)
        self.effect_offsets: dict[int, int] = {}
        effects: list[Floats] = []
        for index, query in enumerate(spec.queries):
            if query.effects is not None:
                self.effect_offsets[index] = len(effects)
                effects.extend(query.effects)
        self._effects = np.array([*effects, np.eye(states)]) if effects else None
        self.column_count = self.effect_column + bool(effects)

    def step(self, carry: Floats, cells: Readings, offline: Bools, first: Bools | None, time_s: float) -> Stepped:
        states, evidence = self.state_count, self.spec.evidence
        seen = Step(cells[:, : self.sensor_count], offline, first, time_s, self.spec.regime_at(time_s))
        table = evidence.table(seen, carry[:, states:])
        beliefs, impossible = weigh(predict(carry[:, :states], table.transitions), table.log_likelihoods)
        answered = self._answered(cells)
        memory = evidence.learn(table.memory, beliefs, answered)
        if answered is not None:
            with np.errstate(divide="ignore"):
                beliefs, contradicted = weigh(beliefs, np.log(answered))
            if contradicted is not None:
                impossible = contradicted if impossible is None else impossible | contradicted
        carry = np.concatenate([beliefs, memory], axis=1) if evidence.memory_names else beliefs
        return Stepped(carry, table, answered, impossible)

    def effects(self, cells: Readings) -> Floats | None:
        """[entity, from, to] for the answers that arrived in these cells' step, or None if they change nothing."""
        if self._effects is None or np.isnan(codes := cells[:, self.effect_column]).all():
            return None
        return self._effects[np.where(np.isnan(codes), -1, codes).astype(np.intp)]

    def close(self, carry: Floats, cells: Readings) -> Floats:
        """The carry that a finished step hands to the next."""
        effects = self.effects(cells)
        if effects is None:
            return carry
        states = self.state_count
        return np.concatenate([predict(carry[:, :states], effects), carry[:, states:]], axis=1)

    def cross_silence(self, carry: Floats, time_s: float, steps: int) -> Floats:
        """Pass `steps` silent steps from `time_s`, in time that grows only with their logarithm."""
        states = self.state_count
        beliefs, memory = carry[:, :states], carry[:, states:]
        silent = np.full((len(carry), self.sensor_count), np.nan, np.float32)
        stride = -(-steps // _SILENCE_BLOCKS)
        for done in range(0, steps, stride):
            length = min(stride, steps - done)
            at_s = time_s + (done + length - 1) * self.spec.step_s
            seen = Step(silent, np.zeros(silent.shape, bool), None, at_s, self.spec.regime_at(at_s), length)
            table = self.spec.evidence.table(seen, memory)
            memory = table.memory
            weights = table.transitions
            if table.log_likelihoods.any():
                weights = weights * weigh(np.ones_like(beliefs), table.log_likelihoods)[0][:, None, :]
            while length:
                if length & 1:
                    beliefs = weigh(predict(beliefs, weights), np.zeros_like(beliefs))[0]
                length >>= 1
                weights = weights @ weights
                weights /= np.maximum(row_sums(weights).max(axis=-1), 1e-300)[..., None, None]
        return np.concatenate([beliefs, memory], axis=1)

    def _answered(self, cells: Readings) -> Floats | None:
        answers = cells[:, self.sensor_count : self.effect_column]
        missing = np.isnan(answers)
        if np.count_nonzero(missing) == missing.size:
            return None
        codes = np.where(missing, -1, answers).astype(np.intp)
        answered = self._likelihoods[0][codes[:, 0]]
        for column in range(1, len(self._likelihoods)):
            answered *= self._likelihoods[column][codes[:, column]]
        return answered
