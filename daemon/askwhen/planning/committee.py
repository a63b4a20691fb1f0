"""Anderson and Moore's model-learning objective: ask where plausible models disagree about the answer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from askwhen.arrays import Floats
from askwhen.errors import InputError
from askwhen.inference.chain import Chain
from askwhen.inference.objectives import entropy_bits
from askwhen.planning.myopic import checked_query


def model_learning_values(committee: Sequence[Chain], likelihood: ArrayLike | None = None) -> Floats:
    """The mutual information [step], in bits, between the answer and which of some equally likely models is right.

    Each chain is the same history, smoothed by one of the models.
    """
    if len({chain.marginals.shape for chain in committee}) != 1:
        raise InputError("a committee needs one or more chains, all with the same steps and states")
    chances = np.array([chain.marginals for chain in committee]) @ checked_query(likelihood, committee[0])
    bits: Floats = entropy_bits(chances.mean(axis=0)) - entropy_bits(chances).mean(axis=0)
    return bits
