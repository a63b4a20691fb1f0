"""Array type names. Shapes are given in comments, as [entity, state]."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Readings = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
