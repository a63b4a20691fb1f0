"""The life of a query, as one table."""

from enum import StrEnum

from msgspec import Struct


class Request(Struct, frozen=True, gc=False):
    id: str
    model: str
    entity: str
    query: str
    responder: str | None
    about: float
    answers: tuple[str, ...]
    expires: float
    value: float
    cost: float
    belief: dict[str, float]  # at the step that it is about
    reason: str
    cause: str  # the reason's code
    asked: float


class Status(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    DECLINED = "declined"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    ESCALATED = "escalated"


class Happening(StrEnum):
    ANSWER = "answer"
    SAME_ANSWER = "same_answer"
    DECLINE = "decline"
    TIME_OUT = "time_out"
    CANCEL = "cancel"


class Ticket(Struct, frozen=True, gc=False):
    request: Request
    status: Status = Status.OPEN
    answer: str | None = None


# The next status, or the reason for which the message is refused and the status stays.
# DECLINED and EXPIRED become ESCALATED where the query names another to follow it.
TRANSITIONS: dict[tuple[Status, Happening], Status | str] = {
    (Status.OPEN, Happening.ANSWER): Status.ANSWERED,
    (Status.OPEN, Happening.DECLINE): Status.DECLINED,
    (Status.OPEN, Happening.TIME_OUT): Status.EXPIRED,
    (Status.OPEN, Happening.CANCEL): Status.CANCELLED,
    (Status.ANSWERED, Happening.SAME_ANSWER): "repeated_answer",
    (Status.ANSWERED, Happening.ANSWER): "conflicting_answer",
    (Status.ANSWERED, Happening.DECLINE): "conflicting_answer",
    (Status.DECLINED, Happening.ANSWER): "conflicting_answer",
    (Status.DECLINED, Happening.DECLINE): "repeated_answer",
    # The responder has already done the work, so until the request would have expired its answer is used.
    (Status.CANCELLED, Happening.ANSWER): Status.ANSWERED,
    (Status.CANCELLED, Happening.DECLINE): "late_answer",
    (Status.EXPIRED, Happening.ANSWER): "late_answer",
    (Status.EXPIRED, Happening.DECLINE): "late_answer",
    (Status.ESCALATED, Happening.ANSWER): "late_answer",
    (Status.ESCALATED, Happening.DECLINE): "late_answer",
}
