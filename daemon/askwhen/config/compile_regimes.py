"""Transitions and action costs, for each part of the week."""

import math
from collections.abc import Mapping, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from askwhen.arrays import Floats
from askwhen.config.fields import parse_duration
from askwhen.config.model_settings import MAX_PERIODS, ModelSettings
from askwhen.config.moves import Moves, stationary
from askwhen.config.problems import Problem, under
from askwhen.config.schedule import minutes_of
from askwhen.config.tables import Axis, amount, chances, row
from askwhen.specs.model import Regime
from askwhen.specs.week import Week


def has_dynamics(settings: ModelSettings) -> bool:
    return settings.transitions is not None or all(state.lasts for state in settings.states.values())


def usual_moves(settings: ModelSettings) -> Moves:
    moves = Moves(Axis("state", tuple(settings.states)), settings.step).changed(settings.states, settings.transitions)
    if isinstance(settings.transitions, dict):
        for name, state in settings.states.items():
            if not state.lasts and name not in settings.transitions:
                raise Problem(f"add a row for state {name}, or give that state `lasts`", "transitions")
    return moves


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
    base_moves = usual_moves(settings)
    base_costs = compile_action_costs(settings)
    regimes = []
    for entries in periods:
        moves, costs = base_moves, base_costs
        for index in entries:
            period = settings.schedule[index]
            with under("schedule", index):
                moves = moves.changed(period.states, period.transitions)
                costs = _changed_costs(costs, period.actions, settings)
        regimes.append(Regime(moves.transitions(), costs))
    return tuple(regimes)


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
