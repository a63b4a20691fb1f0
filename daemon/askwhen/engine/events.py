"""What goes into the engine. Times are Unix seconds."""

from dataclasses import dataclass, field

from msgspec import Struct

from askwhen.arrays import Bools, Floats, Readings


@dataclass(slots=True)
class Observations:
    """One model's observations as columns, in order of arrival. One with no readings only asks for a decision."""

    entities: list[str]
    times: Floats  # [observation]; NaN for the time of arrival
    readings: Readings  # [observation, sensor], from `SensorSpec.encode`; NaN where absent
    fingerprints: dict[int, int] = field(default_factory=dict)  # by observation: equal ones count once
    replies: dict[int, str | int | None] = field(default_factory=dict)  # by observation: the id for its verdict
    askable: Bools | None = None  # [observation]: a backtest may ask only at, and about, these steps


class Answer(Struct, frozen=True):
    id: str
    answer: str | float | bool | None = None
    declined: bool = False
    time: float | None = None  # when the responder looked, if not at the step that the request is about
    responder: str | None = None  # set where the sender may answer only this responder's queries


class Label(Struct, frozen=True):
    """A state that someone volunteers, with no query."""

    model: str
    entity: str
    state: str
    time: float | None = None


class Silence(Struct, frozen=True):
    """Holds back the queries that it matches. None matches all."""

    id: str
    owner: str
    reason: str
    until: float
    model: str | None = None
    entity: str | None = None
    query: str | None = None


class Unsilence(Struct, frozen=True):
    id: str


class Erase(Struct, frozen=True):
    model: str
    entity: str


class ResetLearning(Struct, frozen=True):
    model: str
    entity: str | None = None


Command = Label | Silence | Unsilence | Erase | ResetLearning


@dataclass(slots=True)
class Batch:
    """Handled in this order: commands, answers, observations, then part of the sweep over silent entities."""

    observations: dict[str, Observations] = field(default_factory=dict)  # by model
    answers: list[Answer] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    ask: bool = True  # False while catching up: take everything in, but open and expire no query
    sweep: bool = False  # also decide for entities that no observation names
    plans: int | None = None  # most windows to plan past queries over; None for all that are due
