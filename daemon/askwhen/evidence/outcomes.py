"""Joins the sensors' forecasts into a bounded set of step tables."""

from collections.abc import Iterable

import numpy as np

from askwhen.arrays import Floats
from askwhen.evidence.base import Outcomes
from askwhen.evidence.channel import Forecast

MAX_OUTCOMES = 256
_SAME_SHAPE = 1e-14


def joint_outcomes(transitions: Floats, forecasts: Iterable[Forecast]) -> Outcomes:
    states = len(transitions)
    joint = Forecast(np.ones((1, states)), np.ones((1, states)), np.zeros(1, dtype=bool))
    for forecast in forecasts:
        joint = _merged(
            Forecast(
                (joint.staying[:, None] * forecast.staying).reshape(-1, states),
                (joint.arriving[:, None] * forecast.arriving).reshape(-1, states),
                (joint.observed[:, None] | forecast.observed).ravel(),
            )
        )
    factors = np.where(np.eye(states, dtype=bool), joint.staying[:, None], joint.arriving[:, None])
    return Outcomes(transitions * factors, joint.observed)


def _merged(forecast: Forecast) -> Forecast:
    """Adds up outcomes that say nearly the same. That blurs them a little, and keeps every total exact."""
    chances = np.hstack([forecast.staying, forecast.arriving])
    possible = chances.sum(axis=1) > 0
    chances, observed = chances[possible], forecast.observed[possible]
    if len(chances) > MAX_OUTCOMES:
        groups = _groups(chances, observed.astype(float))
        totals = np.zeros((groups.max() + 1, chances.shape[1]))
        np.add.at(totals, groups, chances)
        chances, observed = totals, np.bincount(groups, observed) > 0
    staying, arriving = np.hsplit(chances, 2)
    return Forecast(staying, arriving, observed)


def _groups(chances: Floats, observed: Floats) -> np.typing.NDArray[np.intp]:
    """Starts a new group, again and again, at the outcome that loses most by staying in its own."""
    masses = chances.sum(axis=1)
    shapes = np.sqrt(chances / masses[:, None])
    groups = np.zeros(len(chances), dtype=np.intp)
    distances = np.full(len(chances), np.inf)
    for group in range(MAX_OUTCOMES):
        centre = (masses * distances).argmax()
        if distances[centre] < _SAME_SHAPE:
            break
        to_centre = np.where(observed == observed[centre], 1.0 - shapes @ shapes[centre], np.inf)
        groups[to_centre < distances] = group
        distances = np.minimum(distances, to_centre)
    return groups
