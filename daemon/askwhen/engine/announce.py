"""Which changes of action are published. A belief that hovers at a boundary must not flood the state topic."""

import numpy as np

from askwhen.arrays import Floats, Ints
from askwhen.engine.fleet import Fleet
from askwhen.engine.rows import NONE, STALE

_CLEAR_MARGIN = 0.2  # between two actions' expected costs, as a share of their sum: this change is never damped
_FORGIVE_STEPS = 30  # once the allowance is spent, one marginal change is published in this many steps
_ALLOWANCE = 2


def changes_to_announce(fleet: Fleet, rows: Ints, actions: Ints, expected_costs: Floats, step: int) -> Ints:
    """Places in `rows` whose action is to be published. They are marked as published."""
    marks = fleet.table.marks
    published = marks["published"][rows]
    standing = published.copy()
    standing[published == NONE] = fleet.resting_action(step)
    places: Ints = (actions != standing).nonzero()[0]
    if not len(places):
        return places
    old, new = expected_costs[places, standing[places].clip(0)], expected_costs[places, actions[places]]
    calm_at = np.maximum(marks["calm_at"][rows[places]], step)
    clear = (old - new >= _CLEAR_MARGIN * (old + new)) | (new > old) | (published[places] == STALE)
    due = clear | (calm_at - step <= _ALLOWANCE * _FORGIVE_STEPS)
    places = places.compress(due)
    marks["published"][rows[places]] = actions[places]
    marks["calm_at"][rows[places]] = np.minimum(calm_at[due], step + _ALLOWANCE * _FORGIVE_STEPS) + _FORGIVE_STEPS
    return places
