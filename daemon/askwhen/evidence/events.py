"""Counts of events, with bursts.

Events come at the state's rate, and a share of them are echoes of earlier ones, whatever the state. So the first event
after a lull says much and the twentieth of a burst says little. Within one step that makes a count negative binomial.
"""

import math

import numpy as np

from askwhen.arrays import Bools, Floats, Readings
from askwhen.evidence.channel import Channel, Forecast, Timing, Weights

ECHO_SHARE = 0.1
_MOST_COUNT = 1e6  # more says nothing new, and would cost precision
_MOST_OUTCOMES = 12
_NO_ECHO = 1e-30
_log_gamma = np.vectorize(math.lgamma, otypes=[np.float64])


class EventChannel(Channel):
    slots = ("silent_s", "echoes_a_step")
    initial_memory = (0.0, 0.0)

    def __init__(self, name: str, rates_per_s: Floats, timing: Timing) -> None:
        super().__init__(name, timing)
        self._means = rates_per_s * timing.step_s
        bursts_a_step = timing.step_s / timing.persists_s if timing.persists_s else math.inf
        self._decay = math.exp(-bursts_a_step)
        later_share = ECHO_SHARE * (1.0 - self._decay) / bursts_a_step
        same_step_share = ECHO_SHARE - later_share if timing.persists_s else 0.0
        self._echoes_an_event = later_share * (1.0 - self._decay)
        self._own_means = self._means * (1.0 - later_share)
        # The count's variance is (1 + excess) times its mean.
        self._excess = 1.0 / (1.0 - same_step_share) ** 2 - 1.0
        self._silence_weight = math.log1p(self._excess) / self._excess if self._excess else 1.0
        self._log_silence = -self._own_means * self._silence_weight

    def weigh(self, readings: Readings, offline: Bools, elapsed: int, memory: Floats) -> Weights:
        silent_s = self._age(readings >= 0, offline, elapsed, memory)
        alive = silent_s <= min(self.timing.stale_after_s, 1e300)
        echoes = memory[:, 1]
        if elapsed > 1:
            echoes *= self._decay ** (elapsed - 1)
        logs = alive[:, None] * self._log_silence
        fired = (readings > 0).nonzero()[0]
        due = echoes[fired, None]
        echoes *= self._decay
        if len(fired):
            counts = np.minimum(readings[fired], _MOST_COUNT, dtype=np.float64)
            logs[fired] = self._log_silence + self._log_products(self._own_means + due, counts)
            echoes[fired] += counts * self._echoes_an_event
        # Spent echoes would decay into subnormal numbers, which are slow.
        echoes[echoes < _NO_ECHO] = 0.0
        return Weights(logs)

    def _log_products(self, means: Floats, counts: Floats) -> Floats:
        """The log of mean (mean + excess) (mean + 2 excess) ... with a factor for each event, as [entity, state]."""
        logs = np.log(means) * counts[:, None]
        if self._excess and len(several := (counts != 1).nonzero()[0]):
            shapes, repeats = means[several] / self._excess, counts[several, None]
            logs[several] = _log_gamma(shapes + repeats) - _log_gamma(shapes) + repeats * math.log(self._excess)
        return logs

    def forecast(self) -> Forecast:
        reach = self._means.max() + 6 * math.sqrt(self._means.max()) + 2
        counts = np.unique(np.linspace(0, min(reach, _MOST_COUNT), 2000).round())
        logs = self._log_products(np.tile(self._means, (len(counts), 1)), counts)
        logs -= (_log_gamma(counts + 1) + counts * math.log1p(self._excess))[:, None]
        chances = np.exp(logs - logs.max(axis=0))
        chances /= chances.sum(axis=0)
        # None, one and two stay apart. Larger counts share bands that widen as their noise does.
        starts = np.unique(
            np.r_[0, 1, 2, np.linspace(1, math.sqrt(len(counts) - 1), _MOST_OUTCOMES - 3) ** 2].astype(int)
        )
        banded = np.add.reduceat(chances, starts)
        return Forecast(banded, banded, starts > 0)
