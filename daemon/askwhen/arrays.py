"""Array type names and helpers. Shapes are given in comments, as [entity, state]."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Readings = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Codes = NDArray[np.uint8]


# On a short array `argmin` and `argmax` take a fifth of the time of `min` and `max`, and a batch is often one row.
def least(values: NDArray[Any]) -> Any:
    """NaN if any is. The array is not empty."""
    return values.item(values.argmin())


def most(values: NDArray[Any]) -> Any:
    return values.item(values.argmax())


def distinct(rows: Ints) -> Ints:
    """Sorted, without repeats."""
    if len(rows) < 2:
        return rows
    rows = np.sort(rows)
    is_first = np.ones(len(rows), bool)
    is_first[1:] = rows[1:] != rows[:-1]
    return rows[is_first]
