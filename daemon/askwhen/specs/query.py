"""Queries, the people who answer them, and the limits on both."""

from dataclasses import dataclass
from typing import Literal

from askwhen.arrays import Floats
from askwhen.specs.week import Week


@dataclass(frozen=True)
class Rate:
    """At most `count` queries in any `period_s`."""

    count: int
    period_s: float


@dataclass(frozen=True)
class ResponderSpec:
    name: str
    capacity: int | None = None  # queries open at once
    rates: tuple[Rate, ...] = ()
    reserve: int = 0  # this much of the capacity and of each rate is kept for must-ask rules
    quiet: Week | None = None  # 1 in quiet hours


@dataclass(frozen=True)
class MustAsk:
    """Ask whatever it costs: when a sensor gives a reading in a range, or when a state is likely enough."""

    sensor: int | None = None
    state: int | None = None
    low: float = 1.0  # of the encoded reading, or of the state's probability
    high: float = float("inf")


@dataclass(frozen=True, eq=False)
class QuerySpec:
    name: str
    cost: float
    answers: tuple[str, ...]
    likelihood: Floats  # [state, answer]
    expires_s: float
    edges: tuple[float, ...] = ()  # a paid reading of a number: the bounds between its answers
    about: Literal["now", "past"] = "now"
    when: Literal["any", "observed"] = "any"
    planner: Literal["lookahead", "myopic", "subset", "conditional"] = "lookahead"
    objective: Literal["risk", "confusion", "state-entropy", "path-entropy"] = "risk"
    price_per_bit: float = 1.0  # what a bit is worth, in the units of `cost`
    budget: int | None = None  # most queries in one plan over the window
    responder: str | None = None
    takes_s: float = 0.0
    answer_chance: float = 1.0
    effects: Floats | None = None  # [answer, from, to]: what an answer does to the state, from the next step
    fresh_after_s: float = 0.0  # a repeat sooner than this after an answer would only echo it
    cooldown_s: float = 0.0  # between two requests about one entity
    rates: tuple[Rate, ...] = ()  # per entity
    quiet: Week | None = None
    must_ask: tuple[MustAsk, ...] = ()
    escalate_to: int | None = None  # the query to ask when this one is declined or expires
    otherwise: int | None = None  # the action to take while a limit holds this query back
