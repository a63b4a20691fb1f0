"""The chance of one fresh reading in each state."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from askwhen.arrays import Floats, Readings

_BAND_OFFSETS = (-1.5, -0.5, 0.5, 1.5)  # in spreads, around each typical value
_MOST_BANDS = 12


class Emission(ABC):
    likelihood: Floats  # [state, outcome], with a number cut into bands

    @abstractmethod
    def log_likelihoods(self, readings: Readings | Floats) -> Floats:
        """[entity, state], and 0 where the reading is NaN."""


class Choices(Emission):
    """A reading is the index of a value."""

    def __init__(self, likelihood: Floats) -> None:
        self.likelihood = likelihood
        with np.errstate(divide="ignore"):
            # The last row, index -1, stands for no reading.
            self._logs = np.vstack([np.log(likelihood.T), np.zeros(len(likelihood))])

    def log_likelihoods(self, readings: Readings | Floats) -> Floats:
        return self._logs.take(np.fmax(readings, -1.0).astype(np.intp), axis=0)


class Bands(Choices):
    """A number that counts by its band. An edge belongs to the band above it."""

    def __init__(self, likelihood: Floats, edges: Sequence[float]) -> None:
        super().__init__(likelihood)
        # Rounded as readings are, so that a reading of exactly 0.7 meets an edge of 0.7.
        self._edges = np.array(edges, dtype=np.float32)

    def log_likelihoods(self, readings: Readings | Floats) -> Floats:
        bands = self._edges.searchsorted(readings, side="right")
        return self._logs.take(np.where(np.isfinite(readings), bands, -1), axis=0)


class Bell(Emission):
    """A number near a typical value: Student's t with 4 degrees of freedom, so that a wild one proves little."""

    def __init__(self, typical: Floats, spread: Floats) -> None:
        self._typical = typical
        self._spread = spread
        self._log_spread = np.log(spread / spread.min())
        self.likelihood = self.between(self.usual_edges())

    def log_likelihoods(self, readings: Readings | Floats) -> Floats:
        distances = (readings[:, None] - self._typical) / self._spread
        logs = -2.5 * np.log1p(distances * distances / 4) - self._log_spread
        return np.where(np.isfinite(logs), logs, 0.0)

    def usual_edges(self) -> tuple[float, ...]:
        """Edges that keep most of what the number says."""
        marks = np.unique(self._typical[:, None] + self._spread[:, None] * _BAND_OFFSETS)
        kept = marks[np.linspace(0, len(marks) - 1, min(len(marks), _MOST_BANDS - 1)).round().astype(int)]
        digits = 1 - int(np.floor(np.log10(self._spread.min())))
        return tuple(sorted({round(float(mark), digits) for mark in kept}))

    def between(self, edges: Sequence[float]) -> Floats:
        """The chance of each band [state, band]."""
        distances = (np.array(edges) - self._typical[:, None]) / self._spread[:, None]
        sines = distances / np.sqrt(4 + distances * distances)
        below = 0.5 + 0.75 * sines - 0.25 * sines**3
        chances: Floats = np.diff(below, prepend=0.0, append=1.0).clip(0.0)
        return chances
