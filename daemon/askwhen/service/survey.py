"""Looks over every entity of a model without holding up the intake."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass

import numpy as np

from askwhen.arrays import Floats, Ints
from askwhen.engine.fleet import Fleet
from askwhen.engine.reasons import Reason
from askwhen.evidence.base import Health

ITEMS_AT_ONCE = 8192
_DISTRUSTED_BELOW = 0.5


async def in_parts(fleet: Fleet) -> AsyncIterator[Ints]:
    """The living rows, letting the intake run between parts."""
    for start in range(0, len(fleet.table.names), ITEMS_AT_ONCE):
        if len(rows := np.flatnonzero(fleet.table.alive[start : start + ITEMS_AT_ONCE]) + start):
            yield rows
        await asyncio.sleep(0)


def sensor_health(fleet: Fleet, memory: Floats) -> Ints:
    """A `Health` per [entity, sensor]."""
    codes = fleet.spec.evidence.health(memory)
    return np.full((len(memory), len(fleet.spec.sensors)), Health.OK) if codes is None else codes


@dataclass(slots=True)
class Survey:
    actions: Ints  # entities, by action
    reasons: Ints  # entities, by Reason
    health: Ints  # entities, by [sensor, Health]
    failing: list[tuple[str, list[int]]]  # the first entities with a sensor that is not OK, and their sensors' Health
    failing_count: int = 0
    step_cost: float = 0.0  # expected, of the present actions
    trust_sum: float = 0.0
    distrusted_count: int = 0
    lag_steps: int = 0


async def survey(fleet: Fleet, now: float, most_failing: int = 0) -> Survey:
    spec, step = fleet.spec, fleet.step_at(now)
    shapes = (len(spec.actions), len(Reason), (len(spec.sensors), len(Health)))
    actions, reasons, health = (np.zeros(shape, np.int64) for shape in shapes)
    found = Survey(actions, reasons, health, [])
    async for rows in in_parts(fleet):
        expected_costs, memory = fleet.beliefs(rows) @ fleet.action_costs(step).T, fleet.memory(rows)
        chosen = fleet.actions(rows, expected_costs)
        actions += np.bincount(chosen, minlength=len(actions))
        reasons += np.bincount(fleet.table.marks["reason"][rows], minlength=len(Reason))
        found.step_cost += expected_costs[np.arange(len(rows)), chosen].sum()
        found.lag_steps = max(found.lag_steps, step - 1 - fleet.table.step[rows].min())
        codes, trusted = sensor_health(fleet, memory), spec.evidence.trust(memory)
        for sensor, counts in enumerate(health):
            counts += np.bincount(codes[:, sensor], minlength=len(Health))
        failing = np.flatnonzero(codes.any(axis=1))
        found.failing_count += len(failing)
        found.failing += [
            (fleet.table.names[rows[place]], codes[place].tolist())
            for place in failing[: most_failing - len(found.failing)]
        ]
        found.trust_sum += len(rows) if trusted is None else trusted.sum()
        found.distrusted_count += 0 if trusted is None else int((trusted < _DISTRUSTED_BELOW).sum())
    return found
