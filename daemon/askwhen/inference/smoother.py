"""The smoother: the posterior chain, given the evidence of every step."""

import numpy as np
from numpy.typing import ArrayLike

from askwhen.arrays import Floats
from askwhen.errors import InputError
from askwhen.inference.chain import Chain
from askwhen.inference.filter import forward_filter
from askwhen.inference.tables import checked_weights, normalised


def smooth(prior: ArrayLike, tables: ArrayLike) -> Chain:
    """The posterior chain of tables [step, from, to], from the belief [state] before the first."""
    return smooth_filtered(forward_filter(prior, tables).beliefs, np.asarray(tables, dtype=np.float64))


def smooth_filtered(beliefs: Floats, tables: Floats) -> Chain:
    """The same, from beliefs [step, state] that have been filtered through these tables already."""
    earlier = beliefs[:-1, None, :]
    # Where the filter met impossible evidence the chain is cut: later steps say nothing about earlier ones.
    backward = normalised(np.multiply(tables[1:].transpose(0, 2, 1), earlier, order="C"), earlier)
    marginals = np.empty(beliefs.shape)
    later = marginals[-1] = beliefs[-1]
    for kernel, marginal in zip(backward[::-1], marginals[-2::-1], strict=False):
        later = np.dot(later, kernel, out=marginal)
    following = marginals[1:, None, :]
    forward = normalised(np.multiply(backward.transpose(0, 2, 1), following, order="C"), following)
    return Chain(marginals, forward, backward)


def condition(chain: Chain, step: int, likelihood: ArrayLike) -> Chain:
    """The chain after an answer about one step, given as that answer's likelihood [state]."""
    states = chain.marginals.shape[1]
    factor = checked_weights("likelihood", likelihood, states)
    if not 0 <= step < len(chain):
        raise InputError(f"step {step} is outside the chain, whose steps run from 0 to {len(chain) - 1}")
    if not chain.marginals[step] @ factor > 0:
        raise InputError(f"that answer is impossible at step {step}, given the evidence and the other answers")
    tables = np.concatenate([np.eye(states)[None], chain.forward])
    tables[step] *= factor
    return smooth(chain.marginals[0], tables)
