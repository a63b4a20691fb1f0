"""What comes out of the engine."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askwhen.arrays import Bools, Codes, Floats, Ints
from askwhen.engine.events import Answer
from askwhen.engine.lifecycle import Request, Status
from askwhen.errors import Rejected


class Decisions(NamedTuple):
    """One model's decisions, as columns."""

    model: str
    time: float
    rows: Ints
    beliefs: Floats
    actions: Ints
    queries: NDArray[np.int16]  # the one asked, or else the one that came closest
    values: Floats
    reasons: Codes
    changed: Bools  # the reason is new


class Closed(NamedTuple):
    request: Request
    status: Status
    reason: str  # what closed it
    answer: str | None
    time: float


class Outcome(NamedTuple):
    """What became of an answer or a decline: the query's new status, or why the message was refused."""

    told: Answer
    outcome: str
    request: Request | None
    answer: str | None = None  # the one that stands


class State(NamedTuple):
    model: str
    entity: str
    time: float
    belief: list[float]
    action: int


class Verdict(NamedTuple):
    id: str | int | None
    state: State
    query: Request | None
    reason: str
    held: str | None  # the limit that held back a wanted query


class Timeline(NamedTuple):
    model: str
    entity: str
    request_id: str
    spans: list[tuple[float, float, str]]  # from, until, the most likely state


class Rejection(NamedTuple):
    reason: str
    detail: str
    amount: int = 1


@dataclass(slots=True)
class Effects:
    requests: list[Request] = field(default_factory=list)
    closed: list[Closed] = field(default_factory=list)
    outcomes: list[tuple[Outcome, State | None]] = field(default_factory=list)
    states: list[State] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    timelines: list[Timeline] = field(default_factory=list)
    decisions: list[Decisions] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    accepted: list[tuple[str, int]] = field(default_factory=list)  # model, observations
    held: list[tuple[str, str, str]] = field(default_factory=list)  # model, past query, reason
    forgotten: list[tuple[str, str, bool]] = field(default_factory=list)  # model, entity, its state was published
    refused_commands: dict[int, Rejected] = field(default_factory=dict)  # by place in the batch
    erased: list[tuple[str, str]] = field(default_factory=list)
