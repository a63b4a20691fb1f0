"""Keeps a model honest while it is live. Each answer tests the belief that came before it.

The chain gains a hidden bit: an entity's sensors are sound, or they mislead and only the transitions hold. Bayes' rule
then moves weight to whichever explains the answers better. The bit stays in the memory, so the tables keep their size.
"""

import math
from collections.abc import Sequence

import numpy as np

from askwhen.arrays import Floats, Ints
from askwhen.evidence.base import Evidence, Health, Outcomes, Step, Table, hold_first
from askwhen.evidence.learned import LearnedEvidence, sensorless_outcomes

# Chances in the time that a state usually lasts.
_FAILS_A_DWELL = 0.005
_RECOVERS_A_DWELL = 0.05
# One answer may be a fluke or a lie, so it can only do so much, and some trust always remains.
_MAX_DOUBT_RISE = 12.0  # in odds
_LEAST_TRUST = 0.01
_RARE_SHARE = 0.2
# An answer also leans the entity's odds towards what was said, by this share of the surprise.
_LEAN_GAIN = 0.3
_LEAN_DWELLS = 15.0
_MAX_LEAN = 1.5
_AUDIT_SHARE = 0.01
_TINY = 1e-120


def dwell_steps(transitions: Floats, shares: Floats) -> float:
    """The mean time between two changes of state."""
    return 1.0 / max(float(shares @ (1.0 - transitions.diagonal())), 1e-6)


def audit_steps(query_cost: float, action_costs: Floats, shares: Floats) -> int | None:
    """The gap between audits at which they cost 1% of what the best fixed action does."""
    fixed = float((action_costs @ shares).min() - action_costs.min(axis=0) @ shares)
    return max(math.ceil(query_cost / (_AUDIT_SHARE * fixed)), 20) if fixed > 1e-12 else None


def alarm_trusts(action_costs: Floats, shares: Floats) -> Floats:
    """[state]: the trust at which sensors that are sure of an alarm state only just change the action; 0 for others.

    An alarm state is rare, so that without sensors nobody would ask, and costs more to miss than to suspect wrongly.
    """
    # [state whose best action is taken, true state]: the cost over that of the best fixed action
    extra = action_costs[action_costs.argmin(axis=0)] - action_costs[(action_costs @ shares).argmin()]
    missed, wasted = -extra.diagonal(), extra @ shares
    is_alarm = (shares < _RARE_SHARE) & (missed > extra.max(axis=1))
    return np.where(is_alarm, wasted / (wasted + missed + _TINY), 0.0)


class Trust(Evidence):
    """`transitions` and `action_costs` are by regime, and `shares` is each state's share of the time."""

    def __init__(
        self,
        sensors: Evidence,
        transitions: Sequence[Floats],
        action_costs: Sequence[Floats],
        shares: Floats,
        states: Sequence[str],
    ) -> None:
        self.sensors = sensors
        # Answers can be forged, so they never silence an alarm: twice the trust that it needs remains, or half-way to
        # full trust if that is less, and no lean goes against it.
        needed = np.max([alarm_trusts(costs, shares) for costs in action_costs], axis=0)[:, None]
        self._least_trust = float(np.clip(2 * needed.max(), _LEAST_TRUST, (1 + needed.max()) / 2))
        self._lean_bounds = -_MAX_LEAN * (needed <= 0), _MAX_LEAN * ((needed > 0) | ~needed.any())
        self._transitions, self._shares = transitions, shares
        dwell = dwell_steps(np.mean(transitions, axis=0), shares)
        self._usual_doubt = _FAILS_A_DWELL / (_FAILS_A_DWELL + _RECOVERS_A_DWELL)
        self._doubt_kept = math.exp(-(_FAILS_A_DWELL + _RECOVERS_A_DWELL) / dwell)
        self._lean_kept = math.exp(-1 / (_LEAN_DWELLS * dwell))
        # A state's doubt is the chance that the sensors mislead, given that state.
        slots = ("belief", "learned.doubt", "learned.lean")
        self.memory_names = (*sensors.memory_names, *(f"{slot}.{state}" for slot in slots for state in states))
        own = [shares, np.full(len(states), self._usual_doubt), np.zeros(len(states))]
        self.initial_memory = np.concatenate([sensors.initial_memory, *own])
        self._own = len(sensors.memory_names)
        self._ones = np.ones(len(states))

    def table(self, step: Step, memory: Floats) -> Table:
        # Entities go last here, which keeps numpy's inner loops long.
        sensed = self.sensors.table(step, memory[:, : self._own])
        after = np.empty(memory.shape[::-1])
        after[: self._own] = sensed.memory.T
        after[self._own :] = memory.T[self._own :]
        beliefs, doubt, lean = self._slots(after)
        kept = self._doubt_kept**step.elapsed
        doubt *= kept
        doubt += self._usual_doubt * (1.0 - kept)
        lean *= self._lean_kept**step.elapsed
        leaning = np.exp(lean)
        arriving = leaning
        if np.count_nonzero(sensed.log_likelihoods):
            logs = sensed.log_likelihoods.T.copy()
            arriving = leaning * (np.exp(logs - np.maximum(logs.max(axis=0), -1e300)) + _TINY)
        sound = ((1.0 - doubt) / leaning)[:, None] * arriving * _entities_last(sensed.transitions)
        moves = hold_first(self._transitions[step.regime], step.first)
        if_sound = np.einsum("ie,ije->je", beliefs, sound)
        if_misled = np.einsum("ie,eij->je", beliefs * doubt, moves) if moves.ndim == 3 else moves.T @ (beliefs * doubt)
        doubted, most_doubt = self._ones @ if_misled, 1.0 - self._least_trust
        if np.count_nonzero(doubted > most_doubt):
            # Weight goes back to the sound side as a whole, which keeps what the sensors have built up there.
            cut = most_doubt / np.maximum(doubted, most_doubt)
            for part in (doubted, doubt, if_misled):
                part *= cut
        # Readings alone cannot show that sensors are sound: only answers move the total weight of the two.
        scale = (1.0 - doubted) / (self._ones @ if_sound + _TINY * _TINY)
        sound *= scale
        sound += doubt[:, None] * _entities_last(moves)
        np.add(if_sound * scale, if_misled, out=beliefs)
        np.divide(if_misled, beliefs + _TINY, out=doubt)
        return Table(sound.transpose(2, 0, 1), np.zeros((len(memory), len(beliefs))), after.T)

    def learn(self, memory: Floats, beliefs: Floats, answered: Floats | None) -> Floats:
        memory = memory.T.copy()
        remembered, doubt, lean = self._slots(memory)
        # An answer's `then` moves the beliefs behind this memory's back. That is no reason for more doubt.
        before = self._ones @ (remembered * doubt)
        doubt *= np.minimum(before / (self._ones @ (beliefs.T * doubt) + _TINY), 1.0)
        if answered is None:
            remembered[:] = beliefs.T
        else:
            told = ((beliefs + _TINY) * answered).T + _TINY * _TINY
            remembered[:] = told / (self._ones @ told)
            limit = before * _MAX_DOUBT_RISE / (1 + before * (_MAX_DOUBT_RISE - 1))
            doubt *= np.minimum(limit / (self._ones @ (remembered * doubt) + _TINY), 1.0)
            health = self.health(memory.T)
            np.clip(lean + _LEAN_GAIN * (remembered - beliefs.T), *self._lean_bounds, out=lean)
            if health is not None:
                # With no sensor to correct, a lean would only follow chance.
                lean[:, ((health != Health.OK) & (health != Health.SHIFTED)).all(axis=1)] = 0.0
        return memory.T

    def outcomes(self, regime: int) -> Outcomes:
        return self.sensors.outcomes(regime)

    def fallback(self, regime: int) -> Outcomes | None:
        if isinstance(self.sensors, LearnedEvidence):
            return None
        tables, observed = self.outcomes(regime)
        observed_share = round(float((self._shares @ tables[observed]).sum()), 9)
        return sensorless_outcomes(self._transitions[regime], observed_share)

    def health(self, memory: Floats) -> Ints | None:
        return self.sensors.health(memory[:, : self._own])

    def trust(self, memory: Floats) -> Floats | None:
        beliefs, doubt, _ = self._slots(memory.T)
        trust: Floats = np.clip(1.0 - self._ones @ (beliefs * doubt), self._least_trust, 1.0)
        return trust

    def _slots(self, memory: Floats) -> Floats:
        """Beliefs, doubt and lean, each [state, entity], from memory [slot, entity]."""
        return memory[self._own :].reshape(3, len(self._ones), memory.shape[1])


def _entities_last(transitions: Floats) -> Floats:
    return transitions[:, :, None] if transitions.ndim == 2 else transitions.transpose(1, 2, 0)
