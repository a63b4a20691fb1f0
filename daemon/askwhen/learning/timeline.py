"""A history laid out step by step, one entity after another, as the engine would meet it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from askwhen.arrays import Bools, Floats, Ints, Readings
from askwhen.backtest.history import History
from askwhen.config.compile import Outline
from askwhen.engine.cells import Merger
from askwhen.evidence.base import Step
from askwhen.specs.model import steps_at
from askwhen.specs.sensor import OFFLINE

FOLDS = 4
_LONGEST_SILENCE_STEPS = 5000  # after a longer one the entity starts afresh
_CHUNK_STEPS = 4096
LEAST_CHANCE = 1e-6  # of a label being wrong


@dataclass(frozen=True, eq=False)
class Timeline:
    times: Floats  # [step]: its start
    first: Bools  # [step]: an entity starts here
    readings: Readings  # [step, sensor]; a level is repeated while it holds, and a quiet event sensor gives 0
    present: Bools  # [step]: the history has a row
    labels: Ints  # [step], -1 where unknown
    answers: Ints  # [step, query], -1 where there is none
    labelled: Bools  # [step]: there is a label or an answer
    told: Floats  # [step, state]: their likelihood, and 1 where there is none
    share_kept: float  # of the history's rows

    def __len__(self) -> int:
        return len(self.times)

    @property
    def watched(self) -> Bools:
        """Steps at which the site was running. Where most steps have no row, silence is what it usually sends."""
        return self.present if self.present.mean() > 0.3 else np.ones(len(self), dtype=bool)

    @property
    def scored(self) -> Bools:
        """Steps at which to ask and to count costs: as in a backtest if most rows have a label, and otherwise all."""
        return self.labels >= 0 if (self.labels >= 0).sum() > self.present.sum() / 2 else self.watched

    @property
    def folds(self) -> Ints:
        """[step]: unbroken stretches with equal shares of the labels, so that none is tested on its own neighbours."""
        counts = np.cumsum(self.labelled if self.labelled.sum() >= FOLDS else np.ones(len(self), dtype=int))
        folds: Ints = np.maximum(counts - 1, 0) * FOLDS // counts[-1]
        return folds


def lay_out(history: History, outline: Outline, max_steps: int) -> Timeline:
    """Of a history longer than `max_steps`, evenly spaced stretches are kept."""
    steps = steps_at(history.times, outline.step_s)
    order = np.lexsort((history.times, history.entity))
    steps, gaps = steps[order], np.diff(steps[order], prepend=0)
    starts = (np.diff(history.entity[order], prepend=-1) != 0) | (gaps > _LONGEST_SILENCE_STEPS)
    places = np.cumsum(np.where(starts, 1, gaps)) - 1
    kept = _kept_places(places, max_steps)
    latest = np.searchsorted(places, kept, side="right") - 1
    first = (np.diff(kept, prepend=-2) > 1) | np.isin(kept, places[starts])
    inside = np.isin(places, kept)
    rows, at = order[inside], np.searchsorted(kept, places[inside])
    labels = np.full(len(kept), -1)
    known = history.labels[rows] >= 0
    labels[at[known]] = history.labels[rows[known]]
    told = np.ones((len(kept), len(outline.states)))
    answers = np.full((len(kept), len(outline.queries)), -1)
    for by_row, by_step, query in zip(history.answers[rows].T, answers.T, outline.queries, strict=True):
        by_step[at[by_row >= 0]] = by_row[by_row >= 0]
        told[by_step >= 0] *= query.likelihood.T[by_step[by_step >= 0]] + LEAST_CHANCE
    told[labels >= 0] = np.eye(told.shape[1])[labels[labels >= 0]]
    told = np.maximum(told / told.max(axis=1, keepdims=True), LEAST_CHANCE)
    return Timeline(
        times=(steps[latest] + kept - places[latest]) * outline.step_s,
        first=first,
        readings=_readings(history, rows, at, first, outline.step_s),
        present=places[latest] == kept,
        labels=labels,
        answers=answers,
        labelled=told.min(axis=1) < 0.999,
        told=told,
        share_kept=float(inside.mean()),
    )


def _kept_places(places: Ints, max_steps: int) -> Ints:
    if places[-1] < max_steps:
        return np.arange(int(places[-1]) + 1)
    chunks = np.unique(places // _CHUNK_STEPS)
    chosen = chunks[np.unique(np.linspace(len(chunks) - 1, 0, max(max_steps // _CHUNK_STEPS, 1)).astype(int))]
    kept: Ints = (chosen[:, None] * _CHUNK_STEPS + np.arange(_CHUNK_STEPS)).ravel()
    return kept.compress(kept <= places[-1])


def _readings(history: History, rows: Ints, at: Ints, first: Bools, step_s: float) -> Readings:
    fractions = history.times[rows] / step_s % 1
    readings, offline = Merger(history.sensors).grid(len(first), at, fractions, history.readings[rows])
    readings[offline] = OFFLINE
    for column, sensor in zip(readings.T, history.sensors, strict=True):
        if sensor.kind != "sample":
            held = column[np.maximum.accumulate(np.where(first | ~np.isnan(column), np.arange(len(column)), 0))]
            if sensor.kind == "event":
                column[:] = np.where(held == OFFLINE, OFFLINE, np.nan_to_num(column))
            else:
                # A pulse is not held: the level was left at its whole part.
                np.copyto(column, np.floor(held) if sensor.values else held, where=np.isnan(column))
    return readings


def step_through(
    advance: Callable[[Step, Floats], tuple[Floats, Floats]],
    initial_memory: Floats,
    copies: Readings,
    first: Bools,
    lane_steps: int,
) -> Readings:
    """Runs the engine's own code over copies [copy, step, sensor] of the readings, giving [copy, step, output].

    The steps are cut into lanes that run side by side as a fleet. A first pass warms up each lane's memory.
    """
    count, length = copies.shape[:2]
    lanes = -(-length // lane_steps)
    index = np.minimum(np.arange(lanes * lane_steps), length - 1).reshape(lanes, lane_steps).T[:length]
    memory = np.tile(initial_memory, (count * lanes, 1))
    outputs: Readings | None = None
    for is_last_pass in (False, True):
        for offset, steps in enumerate(index):
            if first[steps].any():
                memory[np.tile(first[steps], count)] = initial_memory
            cells = copies[:, steps].reshape(count * lanes, copies.shape[2])
            offline = cells == OFFLINE
            output, memory = advance(Step(np.where(offline, np.nan, cells), offline, None, 0.0, 0), memory)
            if outputs is None:
                outputs = np.empty((count, lanes, len(index), output.shape[1]), dtype=np.float32)
            if is_last_pass:
                outputs[:, :, offset] = output.reshape(count, lanes, output.shape[1])
        memory = np.roll(memory, 1, axis=0)
        memory[::lanes] = initial_memory
    assert outputs is not None
    return outputs.reshape(count, lanes * len(index), outputs.shape[-1])[:, :length]
