"""Fills in the states between sparse labels.

A daemon asks only where it is in doubt, so its answers never show what a plain case looks like. Weights trained on
them alone learn little. States filled in by a simpler model supply the plain cases.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from askwhen.arrays import Floats
from askwhen.learning.candidate import Candidate, Study
from askwhen.learning.dynamics import fit_dynamics
from askwhen.learning.scan import smoothed
from askwhen.learning.timeline import LEAST_CHANCE

_TEMPERINGS = (0.1, 0.3, 1.0)  # powers of a plain model's evidence, which counts each repeat of an error as news
_PARTS = 4
_ENOUGH_HIDDEN_LABELS = 500
_FORGIVEN = 0.03


def filled_in(study: Study, direct: Candidate, simpler: Sequence[Candidate]) -> Study | None:
    """The study with every step labelled by whichever model best recovers labels that are hidden from it.

    None where that is `direct`, the weights trained on the labels as they are.
    """
    best, least = None, _hidden_label_loss(study, direct.held_out[0].astype(float))
    for tables in _tempered(study, simpler):
        if (loss := _hidden_label_loss(study, tables)) < least:
            best, least = tables, loss
    if best is None:
        return None
    timeline = study.timeline
    path = smoothed(study.chained(best) * timeline.told[:, None, :], timeline.first).marginals.argmax(axis=1)
    if np.count_nonzero(np.diff(path)) < _PARTS:
        return None
    watched = timeline.watched
    told = np.where(watched[:, None], np.eye(len(study.outline.states))[path].clip(LEAST_CHANCE), 1.0)
    timeline = replace(timeline, labels=np.where(watched, path, -1), labelled=watched, told=told)
    return replace(study, timeline=timeline, dynamics=fit_dynamics(timeline, None))


def _tempered(study: Study, candidates: Sequence[Candidate]) -> Iterator[Floats]:
    transitions = study.dynamics.transitions
    yield np.broadcast_to(transitions, (len(study.timeline), *transitions.shape))
    for candidate in candidates:
        for power in _TEMPERINGS:
            yield transitions * (candidate.held_out[0] / transitions) ** power


def _hidden_label_loss(study: Study, tables: Floats) -> float:
    timeline, tables = study.timeline, study.chained(tables)
    parts = np.cumsum(timeline.labelled) % _PARTS
    loss = 0.0
    for part in range(min(_PARTS, math.ceil(_ENOUGH_HIDDEN_LABELS * _PARTS / timeline.labelled.sum()))):
        hidden = timeline.labelled & (parts == part)
        shown = np.where(hidden[:, None], 1.0, timeline.told)
        marginals = smoothed(tables * shown[:, None, :], timeline.first).marginals
        loss -= np.log((marginals * timeline.told)[hidden].sum(axis=1) + _FORGIVEN).sum()
    return loss
