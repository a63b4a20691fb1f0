"""The keys of queries and of the responders who answer them."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from askwhen.config.fields import Amount, Count, Duration, Name, Number, Section, Word, Words, as_list
from askwhen.config.problems import Problem
from askwhen.config.schedule import Periods
from askwhen.specs.query import Rate

MAX_VALUES = 256  # of a sensor, or answers to a query


def _rising(edges: tuple[float, ...]) -> tuple[float, ...]:
    if list(edges) != sorted(set(edges)):
        raise Problem("list the edges from low to high, each once")
    return edges


Edges = Annotated[tuple[Number, ...], Field(max_length=MAX_VALUES - 1), AfterValidator(_rising)]


class AskingLimits(Section):
    per_hour: Count | None = None
    per_day: Count | None = None
    quiet_hours: Periods = ()

    @property
    def rates(self) -> tuple[Rate, ...]:
        counts = ((self.per_hour, 3600.0), (self.per_day, 86400.0))
        return tuple(Rate(count, period_s) for count, period_s in counts if count is not None)


class ResponderSettings(AskingLimits):
    capacity: Count | None = None
    reserve: Count = 0

    @model_validator(mode="after")
    def _reserve_fits(self) -> Self:
        limits = [limit for limit in (self.capacity, self.per_hour, self.per_day) if limit is not None]
        if self.reserve > min(limits, default=0):
            raise Problem("a reserve is a part of capacity, per_hour and per_day; lower it, or set those", "reserve")
        return self


class MustAskSettings(Section):
    sensor: Word | None = None
    state: Word | None = None
    value: Word | None = None
    at_least: Number | None = None
    at_most: Number | None = None


class QuerySettings(AskingLimits):
    cost: Amount
    answers: Words = Field((), max_length=MAX_VALUES)
    likelihood: Any = None
    accuracy: float | None = Field(None, gt=0, le=1)
    reads: Word | None = None
    edges: Edges = ()
    expires: Annotated[Duration, Field(gt=0)] | None = None
    about: Literal["now", "past"] = "now"
    when: Literal["any", "observed"] = "any"
    planner: Literal["lookahead", "myopic", "subset", "conditional"] | None = None
    objective: Literal["risk", "confusion", "state-entropy", "path-entropy"] = "risk"
    price_per_bit: Amount = Field(1.0, gt=0)
    budget: Count | None = None
    responder: Name | None = None
    takes: Duration = 0.0
    answer_chance: float = Field(1.0, gt=0, le=1)
    then: dict[str, Any] = Field(default_factory=dict)
    fresh_after: Duration | None = None
    cooldown: Duration = 0.0
    must_ask: Annotated[tuple[MustAskSettings, ...], BeforeValidator(as_list)] = ()
    escalate_to: Word | None = None
    otherwise: Word | None = None
