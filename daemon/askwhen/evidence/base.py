"""What the engine asks of a model's sensors. The engine itself knows only tables."""

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from askwhen.arrays import Bools, Floats, Ints, Readings

PULSE = 0.5  # added to the index of "off", where an on/off level was on in a step and off again by its end


class Step(NamedTuple):
    """One step of time for some entities."""

    readings: Readings  # [entity, sensor]: a value's index, a number or a count; NaN where nothing came
    offline: Bools  # [entity, sensor]: the step's last word from the sensor was that it is unavailable
    first: Bools | None  # [entity]: this is the entity's first step; None where that holds for none
    time_s: float  # the step's start, in Unix seconds
    regime: int  # the part of the weekly schedule in force
    elapsed: int = 1  # steps since `memory` was written; more than 1 only across a long silence


class Table(NamedTuple):
    """The weight of moving from i to j and seeing the readings: `transitions[i, j] * exp(log_likelihoods[j])`."""

    transitions: Floats  # [from, to] or [entity, from, to]; rows need not sum to 1
    log_likelihoods: Floats  # [entity, state]
    memory: Floats  # [entity, slot], for the next step


class Outcomes(NamedTuple):
    """What one step may bring, for a planner. Summed over outcomes and next states, each state's row is 1."""

    tables: Floats  # [outcome, from, to]
    observed: Bools  # [outcome]: an observation arrives


class Health(IntEnum):
    OK = 0
    OFFLINE = 1
    STALE = 2
    STUCK = 3
    SHIFTED = 4  # still in use, but its average is outside anything that a fitted model has seen


class Evidence(ABC):
    """Pure functions of their arguments, row by row: a window may be filtered again at any time.

    Whatever must be carried between steps goes in `memory`, as ages and never as times of day or step numbers.
    """

    # Names the memory's slots, so that a changed config keeps those that it still has.
    memory_names: tuple[str, ...] = ()
    initial_memory: Floats = np.zeros(0)

    @abstractmethod
    def table(self, step: Step, memory: Floats) -> Table:
        """The step's table. Leaves `memory` as it is."""

    @abstractmethod
    def outcomes(self, regime: int) -> Outcomes:
        """Every outcome of a step, or a fixed sample of them."""

    def fallback(self, regime: int) -> Outcomes | None:
        """What to plan on for an entity that has lost `trust`, or None where `outcomes` will do."""
        return None

    def learn(self, memory: Floats, beliefs: Floats, answered: Floats | None) -> Floats:
        """Memory at the end of a step, given the beliefs before its answers and their likelihood [entity, state].

        `answered` is 1 throughout for an entity with no answer, and None where no entity has one.
        """
        return memory

    def health(self, memory: Floats) -> Ints | None:
        """A `Health` per [entity, sensor], or None where it is not tracked."""
        return None

    def trust(self, memory: Floats) -> Floats | None:
        """How far each entity's answers have borne its sensors out, from 0 to 1, or None where it is not tracked."""
        return None


def split_pulses(readings: Readings, is_switch: Bools | bool) -> tuple[Readings, Readings]:
    """What on/off levels showed in the step, and what they were left at."""
    pulsed = is_switch & (readings % 1 == PULSE)
    left_at = readings - np.float32(PULSE) * pulsed
    return np.where(pulsed, 1 - left_at, readings), left_at


def hold_first(transitions: Floats, first: Bools | None) -> Floats:
    """Transitions that leave new entities where they are: `initial` is the belief at the first step itself."""
    if first is None:
        return transitions
    return np.where(first[:, None, None], np.eye(transitions.shape[-1]), transitions)
