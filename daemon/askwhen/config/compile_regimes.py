"""Transitions and action costs, for each part of the week."""

import math
from collections.abc import Mapping, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from askwhen.arrays import Floats
from askwhen.config.fields import parse_duration
from askwhen.config.model_settings import MAX_PERIODS, ModelSettings, StateSettings
from askwhen.config.problems import Problem, under
from askwhen.config.schedule import minutes_of
from askwhen.config.tables import Axis, amount, chances, row, table
from askwhen.specs.model import Regime
from askwhen.specs.week import Week


def has_dynamics(settings: ModelSettings) -> bool:
    return settings.transitions is not None or all(state.lasts for state in settings.states.values())


def compile_schedule(settings: ModelSettings, zone: ZoneInfo) -> tuple[Week | None, list[list[int]]]:
    """The regime at each minute, and for each regime the entries of `schedule` in force."""
    if not settings.schedule:
        return None, [[]]
    in_force = sum(minutes_of(period.during).astype(int) << index for index, period in enumerate(settings.schedule))
    combinations, minutes = np.unique(in_force, return_inverse=True)
    if len(combinations) > MAX_PERIODS:
        raise Problem(f"cuts the week into over {MAX_PERIODS} kinds of time; use fewer overlaps", "schedule")
    entries = [[index for index in range(len(settings.schedule)) if bits >> index & 1] for bits in combinations]
    return Week(zone, minutes.astype(np.uint8).tobytes()), entries


def compile_regimes(settings: ModelSettings, periods: Sequence[Sequence[int]]) -> tuple[Regime, ...]:
    """Later entries of the schedule win. A state whose dwell is left to `fit` stays where it is."""
    states = Axis("state", tuple(settings.states))
    usual_moves = _Moves(states, settings.step).changed(settings.states, settings.transitions)
    usual_costs = compile_action_costs(settings)
    regimes = []
    for entries in periods:
        moves, costs = usual_moves, usual_costs
        for index in entries:
            period = settings.schedule[index]
            with under("schedule", index):
                moves = moves.changed(period.states, period.transitions)
                costs = _changed_costs(costs, period.actions, settings)
        regimes.append(Regime(moves.transitions(), costs))
    return tuple(regimes)


def shortest_dwell_s(settings: ModelSettings) -> float:
    moves = _Moves(Axis("state", tuple(settings.states)), settings.step).changed(settings.states, settings.transitions)
    fastest = float(moves.leaves_a_step.max())
    return settings.step / fastest if fastest else math.inf


def compile_action_costs(settings: ModelSettings) -> Floats:
    """[action, state], outside any schedule. With no actions: name the state, at a cost of 1 a step when wrong."""
    if not settings.actions:
        return 1.0 - np.eye(len(settings.states))
    return _changed_costs(np.zeros((len(settings.actions), len(settings.states))), settings.actions, settings)


def compile_initial(settings: ModelSettings, regimes: Sequence[Regime], schedule: Week | None) -> Floats:
    if settings.initial is not None:
        with under("initial"):
            return chances(settings.initial, Axis("state", tuple(settings.states)))
    return stationary(np.average([regime.transitions for regime in regimes], axis=0, weights=time_shares(schedule)))


def time_shares(schedule: Week | None) -> Floats:
    """The share of the week that each regime is in force."""
    return np.bincount(list(schedule.minutes)) / len(schedule.minutes) if schedule else np.ones(1)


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


class _Moves:
    """How states change: as rates of leaving, or as rows that hold for one step exactly as written."""

    def __init__(self, states: Axis, step_s: float) -> None:
        count = len(states.names)
        self.states = states
        self.step_s = step_s
        self.leaves_a_step = np.zeros(count)
        self.next_states = (1.0 - np.eye(count)) / (count - 1)
        self.written_rows = np.full((count, count), math.nan)

    def changed(self, states: Mapping[str, StateSettings], transitions: Any) -> "_Moves":
        moves = _Moves(self.states, self.step_s)
        moves.leaves_a_step, moves.next_states = self.leaves_a_step.copy(), self.next_states.copy()
        moves.written_rows = self.written_rows.copy()
        unwritten = np.full_like(self.written_rows, math.nan)
        rows = unwritten
        if transitions is not None:
            with under("transitions"):
                rows = table(transitions, self.states, lambda row, own: chances(row, self.states, own), unwritten)
        for index in np.flatnonzero(~np.isnan(rows[:, 0])):
            moves._set_row(int(index), rows[index])
        for name, state in states.items():
            with under("states", name):
                index = self.states.find(name)
                if state.lasts or state.then is not None:
                    if not np.isnan(rows[index, 0]):
                        raise Problem("`transitions` has a row for this state too; keep one of them")
                    moves._set_dwell(index, state)
                elif (
                    transitions is not None and np.isnan(moves.written_rows[index, 0]) and not self.leaves_a_step.any()
                ):
                    raise Problem("add `lasts`, or a row for this state under `transitions`")
        return moves

    def _set_row(self, index: int, chances: Floats) -> None:
        self.written_rows[index] = chances
        leaving = np.where(np.arange(len(chances)) == index, 0.0, chances)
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

    def transitions(self) -> Floats:
        """The exponential of the rates, so that two half steps make exactly one step."""
        identity = np.eye(len(self.leaves_a_step))
        rates = self.leaves_a_step[:, None] * (self.next_states - identity)
        halvings = 10 + math.ceil(math.log2(1.0 + self.leaves_a_step.max()))
        small = rates / 2.0**halvings
        series = identity + small @ (identity + small / 2 @ (identity + small / 3 @ (identity + small / 4)))
        return np.where(np.isnan(self.written_rows), _squared(series.clip(0.0), halvings), self.written_rows)


def _changed_costs(costs: Floats, changes: Mapping[str, Any], settings: ModelSettings) -> Floats:
    states = Axis("state", tuple(settings.states))
    actions = Axis("action", tuple(settings.actions) or states.names)
    costs = costs.copy()
    for name, written in changes.items():
        with under("actions", name):
            index = actions.find(name)
            if isinstance(written, str | int | float):
                costs[index] = _step_cost(written, settings.step)
            else:
                named = row(written or {}, states, math.nan, lambda cost: _step_cost(cost, settings.step))
                costs[index] = np.where(np.isnan(named), costs[index], named)
    return costs


def _step_cost(written: Any, step_s: float) -> float:
    """A bare number is for one step; "2000/h" and "5/10m" are for a length of time."""
    if not (isinstance(written, str) and "/" in written):
        return amount(written)
    cost, _, period = (part.strip() for part in written.partition("/"))
    period_s = parse_duration(period if period[:1].isdigit() else "1" + period)
    if not period or period_s < 0.001:
        raise Problem("write a cost over time such as 2000/h or 5/10m")
    return amount(cost) * step_s / period_s
