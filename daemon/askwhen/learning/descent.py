"""Trains weights on the filter's own loss: how surprised it is by each label, with answers only now and then.

A loss on one step at a time would teach a model to lean on a previous state that it will seldom know. All folds
train side by side, on the same windows of steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from askwhen.arrays import Bools, Floats, Ints, Readings
from askwhen.evidence.learned import MAX_SCORE, ROLES, odds_of_moving
from askwhen.learning.dynamics import Dynamics
from askwhen.learning.timeline import FOLDS, Timeline

ROUNDS = 240
_WINDOWS = 48
_WINDOW_STEPS = 48
_STRIDE = 8  # windows start at multiples of this
_RATE = 0.015
_ROLE_GAINS = (1.0, 1.0, 0.07)  # support repeats at every step, so it is penalised more
_SUPPORT_LOSS = 0.03
_SUPPORT_SHARPNESS = 10.0
_SENSOR_DROPOUT = 0.28
_FORGIVEN = 1e-3  # bounds the loss from a wrong label


class Windows(NamedTuple):
    """Each is [step, state, chain], or has a 1 for an axis along which it does not vary."""

    told: Readings
    answers: Readings  # the part of `told` that the filter is given
    first: Bools
    importance: Readings


def reveal_chance(timeline: Timeline, dynamics: Dynamics) -> float:
    """The share of labels to give the filter as answers, so that it gets about one for each change of state."""
    return min(1.0, float(timeline.watched.sum() / max(timeline.labelled.sum(), 1)) / dynamics.dwell_steps)


def filter_gradient(
    scores: Readings, odds: Readings, start: Readings, initial: Readings, windows: Windows
) -> tuple[Readings, Readings]:
    """The loss's gradient by scores [step, role, state, chain], and the beliefs [step, state, chain].

    This is `scored_tables` and the filter, kept in factors so that no table is ever built.
    """
    factors = np.exp(scores.clip(-MAX_SCORE, MAX_SCORE))
    enter, leave, support = factors.swapaxes(0, 1)
    exits = odds @ enter
    staying = 1 / (1 + leave * exits)
    restarts = set(windows.first.nonzero()[0].tolist())
    weighing = support * windows.answers
    stayed, arrived, beliefs = (np.empty_like(enter) for _ in range(3))
    belief = start
    for step in range(len(scores)):
        if step in restarts:
            belief = np.where(windows.first[step], initial, belief)
        np.multiply(belief, staying[step], out=stayed[step])
        np.matmul(odds.T, stayed[step] * leave[step], out=arrived[step])
        belief = (stayed[step] + enter[step] * arrived[step]) * weighing[step]
        belief = np.divide(belief, belief.sum(axis=0), out=beliefs[step])
    moved = stayed + enter * arrived
    support = support / (moved * support).sum(axis=1, keepdims=True)
    chance = (moved * support * windows.told).sum(axis=1, keepdims=True)
    by_moved = (chance - windows.told) * support * (windows.importance / (chance + _FORGIVEN))
    weighing /= (moved * weighing).sum(axis=1, keepdims=True)
    by_leaving, by_belief = np.empty_like(enter), np.empty_like(enter)
    later = np.zeros_like(start)
    for step in reversed(range(len(scores))):
        by_moved[step] += later * weighing[step]
        np.matmul(odds, enter[step] * by_moved[step], out=by_leaving[step])
        later = np.multiply(by_moved[step] + leave[step] * by_leaving[step], staying[step], out=by_belief[step])
        if step in restarts:
            later = later * ~windows.first[step]
    leaving = stayed * leave
    by_enter = enter * (by_moved * arrived - odds.T @ (leaving * by_belief))
    return np.stack([by_enter, leaving * (by_leaving - by_belief * exits), by_moved * moved], axis=1), beliefs


def _support_gradient(scores: Readings, shares: Readings, windows: Windows) -> Readings:
    """Of the loss when support alone, sharpened, names the state.

    The filter is content with any support that entering and leaving make up for. The smoother needs a likelihood.
    """
    guess = shares * np.exp((_SUPPORT_SHARPNESS * scores).clip(-30, 30))
    told = guess * windows.told
    surprise = guess / guess.sum(axis=1, keepdims=True) - told / told.sum(axis=1, keepdims=True)
    gradient: Readings = surprise * (_SUPPORT_SHARPNESS * windows.importance)
    return gradient


def train(
    features: Readings,
    owners: Ints,
    timeline: Timeline,
    dynamics: Dynamics,
    penalty: float,
    generator: np.random.Generator,
    on_round: Callable[[], None],
) -> Floats:
    """Weights [fold, feature, role and state] from features [copy, step, feature], by Adam.

    Features with one number in `owners` drop out together. The first acts as a constant, and is not penalised.
    """
    copies, length, feature_count = features.shape
    states = len(dynamics.transitions)
    odds = odds_of_moving(dynamics.transitions).astype(np.float32)
    initial = dynamics.shares.astype(np.float32)[:, None]
    sampler = _Sampler(timeline, dynamics, generator)
    # A window sets out from the belief that an earlier one reached there, and at first from the labels.
    starts = np.empty((copies, length // _STRIDE + 1, states, FOLDS), dtype=np.float32)
    starts[:] = dynamics.posterior.marginals[np.arange(starts.shape[1]) * _STRIDE - 1, :, None]
    gains = np.repeat(_ROLE_GAINS, states * FOLDS).astype(np.float32)[:, None]
    decay = penalty * (np.arange(feature_count) > 0)
    weights, momentum, energy, average = np.zeros((4, len(gains), feature_count), dtype=np.float32)
    for done in range(1, ROUNDS + 1):
        steps, windows = sampler.draw()
        copy = generator.integers(copies, size=_WINDOWS)
        kept = (generator.random((_WINDOWS, owners.max() + 1)) > _SENSOR_DROPOUT)[:, owners]
        kept[:, 0] = True
        batch = features[copy, steps]
        batch *= kept
        scores = ((weights * gains) @ batch.swapaxes(1, 2)).reshape(len(steps), len(ROLES), states, -1)
        start = starts[copy, steps[0] // _STRIDE].transpose(1, 2, 0).reshape(states, -1)
        by_score, beliefs = filter_gradient(scores, odds, start, initial, windows)
        by_score[:, -1] += _SUPPORT_LOSS * _support_gradient(scores[:, -1], initial, windows)
        reached = beliefs[_STRIDE - 1 :: _STRIDE].reshape(-1, states, FOLDS, _WINDOWS).transpose(0, 3, 1, 2)
        starts[copy, (steps[_STRIDE - 1 :: _STRIDE] + 1) // _STRIDE] = reached
        by_score = by_score.reshape(len(steps), len(gains), _WINDOWS)
        gradient = np.tensordot(by_score, batch, ([0, 2], [0, 1])) * gains + decay * weights
        momentum += 0.1 * (gradient - momentum)
        energy += 0.02 * (gradient * gradient - energy)
        rate = _RATE * min(1.0, done / 10) / (1 - 0.9**done)
        weights -= rate * momentum / (np.sqrt(energy / (1 - 0.98**done)) + 1e-6)
        if done > ROUNDS // 2:
            average += (weights - average) / (done - ROUNDS // 2)
        on_round()
    return (average * gains).astype(float).reshape(-1, FOLDS, feature_count).transpose(1, 2, 0)


class _Sampler:
    """Draws half of the windows where the state changes, and weighs them down to match."""

    def __init__(self, timeline: Timeline, dynamics: Dynamics, generator: np.random.Generator) -> None:
        self._timeline, self._generator = timeline, generator
        self._told = timeline.told.astype(np.float32)
        self._folds, self._left_out = timeline.folds, np.arange(FOLDS)[:, None]
        self._reveal_chance = reveal_chance(timeline, dynamics)
        self._offsets = np.arange(_WINDOW_STEPS)[:, None]
        starts = np.arange(0, len(timeline), _STRIDE)
        totals = np.cumsum(np.pad([timeline.labelled, dynamics.posterior.changes], ((0, 0), (1, 0))), axis=1)
        labels, changes = totals[:, np.minimum(starts + _WINDOW_STEPS, len(timeline))] - totals[:, starts]
        changes = (changes + 1e-9) * (labels > 0)
        self._chances = ((labels > 0) / (labels > 0).sum() + changes / changes.sum()) / 2
        self._labels_in_all = labels.sum() * (FOLDS - 1) / FOLDS

    def draw(self) -> tuple[Ints, Windows]:
        """Steps [step, window], and their windows with a chain for each fold and window."""
        picks = self._generator.choice(len(self._chances), _WINDOWS, p=self._chances)
        steps = picks * _STRIDE + self._offsets
        inside = steps < len(self._timeline)
        steps = np.where(inside, steps, len(self._timeline) - 1)
        taught = (inside[:, None] & (self._folds[steps][:, None] != self._left_out))[:, None]
        told = np.where(taught, self._told[steps].swapaxes(1, 2)[:, :, None], np.float32(1))
        revealed = (self._generator.random(steps.shape) < self._reveal_chance)[:, None, None]
        importance = (1 / (self._chances[picks] * self._labels_in_all * _WINDOWS)).astype(np.float32)
        shape = (*told.shape[:2], -1)
        answers = np.where(revealed, told, np.float32(1)).reshape(shape)
        first = np.tile(self._timeline.first[steps], FOLDS)[:, None]
        return steps, Windows(told.reshape(shape), answers, first, np.tile(importance, FOLDS))
