"""How states follow each other, from dwell times or from written rows."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from askwhen.arrays import Floats
from askwhen.config.model_settings import StateSettings
from askwhen.config.problems import Problem, under
from askwhen.config.tables import Axis, chances, row


class Moves:
    """How states change: as rates of leaving, or as rows that hold for one step exactly as written."""

    def __init__(self, states: Axis, step_s: float) -> None:
        count = len(states.names)
        self.states = states
        self.step_s = step_s
        self.leaves_a_step = np.zeros(count)
        self.next_states = (1.0 - np.eye(count)) / (count - 1)
        self.written_rows = np.full((count, count), math.nan)

    def changed(self, states: Mapping[str, StateSettings], transitions: Any) -> "Moves":
        moves = copy.deepcopy(self)
        with under("transitions"):
            rows = {} if transitions is None else self._rows(transitions)
        for index, written_row in rows.items():
            moves._set_row(index, written_row)
        for name, state in states.items():
            if state.lasts or state.then is not None:
                with under("states", name):
                    if (index := self.states.find(name)) in rows:
                        raise Problem("`transitions` has a row for this state too; keep one of them")
                    moves._set_dwell(index, state)
        return moves

    def _rows(self, transitions: Any) -> dict[int, Floats]:
        rows = {}
        for key, index, written in self.states.entries(transitions, "rows"):
            with under(key):
                rows[index] = chances(written, self.states, rest=index)
        return rows

    def _set_row(self, index: int, written: Floats) -> None:
        self.written_rows[index] = written
        leaving = np.where(np.arange(len(written)) == index, 0.0, written)
        self.leaves_a_step[index] = leaving.sum()
        if leaving.any():
            self.next_states[index] = leaving / leaving.sum()

    def _set_dwell(self, index: int, state: StateSettings) -> None:
        self.written_rows[index] = math.nan
        if state.lasts:
            self.leaves_a_step[index] = self.step_s / state.lasts
        if state.then is not None:
            with under("then"):
                self.next_states[index] = self._next_states(index, state.then)

    def _next_states(self, index: int, then: Any) -> Floats:
        if isinstance(then, dict):
            weights = row(then, self.states)
        else:
            weights = np.zeros(len(self.states.names))
            weights[[self.states.find(name) for name in (then if isinstance(then, list) else [then])]] = 1.0
        if weights[index] or not weights.any():
            raise Problem("name the other states that can follow this one, with weights above 0")
        return weights / float(weights.sum())

    def shortest_dwell_s(self) -> float:
        fastest = float(self.leaves_a_step.max())
        return self.step_s / fastest if fastest else math.inf

    def transitions(self) -> Floats:
        """The exponential of the rates, so that two half steps make exactly one step."""
        identity = np.eye(len(self.leaves_a_step))
        rates = self.leaves_a_step[:, None] * (self.next_states - identity)
        halvings = 10 + math.ceil(math.log2(1.0 + self.leaves_a_step.max()))
        small = rates / 2.0**halvings
        series = identity + small @ (identity + small / 2 @ (identity + small / 3 @ (identity + small / 4)))
        return np.where(np.isnan(self.written_rows), _squared(series.clip(0.0), halvings), self.written_rows)


def stationary(transitions: Floats) -> Floats:
    """The long-run share of each state, from an even start."""
    # Staying put half the time keeps the shares, and stops a cycle from swinging for ever.
    shares: Floats = _squared((transitions + np.eye(len(transitions))) / 2, times=60).mean(axis=0)
    return shares


def _squared(transitions: Floats, times: int) -> Floats:
    for _ in range(times):
        transitions = transitions @ transitions
        transitions /= transitions.sum(axis=1, keepdims=True)
    return transitions
