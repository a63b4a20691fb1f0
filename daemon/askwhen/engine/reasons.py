"""Why a query was asked, or was not."""

from enum import IntEnum

import numpy as np


class Reason(IntEnum):
    """The numbers are stored: add new ones at the end."""

    NOT_WORTH_IT = 0
    WORTH_IT = 1
    MUST_ASK = 2
    ESCALATED = 3
    AUDIT = 4
    ALREADY_OPEN = 5
    AWAITING_OBSERVATION = 6
    NOT_FRESH = 7
    SILENCED = 8
    OUTAGE = 9
    CATCHING_UP = 10
    QUIET_HOURS = 11
    COOLDOWN = 12
    DECLINED = 13
    ENTITY_LIMIT = 14
    CAPACITY = 15
    RATE_LIMIT = 16
    SAVED_FOR_LATER = 17
    JUST_FAILED = 18

    @property
    def code(self) -> str:
        return self.name.lower()


HOLDS = tuple(reason for reason in Reason if reason >= Reason.NOT_FRESH)
# Indexed by reason: the query was wanted but could not be had, so its `otherwise` action applies.
IS_LIMIT = np.array([reason >= Reason.CATCHING_UP for reason in Reason])
IS_RESPONDERS_LIMIT = np.isin(list(Reason), [Reason.CAPACITY, Reason.RATE_LIMIT, Reason.SAVED_FOR_LATER])

_TAILS = {
    Reason.NOT_WORTH_IT: "so it is not asked",
    Reason.WORTH_IT: "so it is asked",
    Reason.MUST_ASK: "and a must-ask rule calls for it",
    Reason.ESCALATED: "and it follows a query that went unanswered",
    Reason.AUDIT: "and it is asked as an audit of the model",
    Reason.ALREADY_OPEN: "and a query is already open",
    Reason.AWAITING_OBSERVATION: "but it waits for the next observation",
    Reason.NOT_FRESH: "but the last query is too recent for another to be fresh evidence",
    Reason.SILENCED: "but a silence holds it back",
    Reason.OUTAGE: "but its sensors are offline along with many others, which is one fault and not many incidents",
    Reason.CATCHING_UP: "but the daemon was catching up on a backlog",
    Reason.QUIET_HOURS: "but these are quiet hours",
    Reason.COOLDOWN: "but the entity is in its cooldown",
    Reason.DECLINED: "but the last request was declined",
    Reason.ENTITY_LIMIT: "but the entity has had as many as its limit allows",
    Reason.CAPACITY: "but the responder is busy with other queries",
    Reason.RATE_LIMIT: "but the responder's rate is used up",
    Reason.JUST_FAILED: "but the last answer was a bad sign, and is too recent for another to be fresh evidence",
    Reason.SAVED_FOR_LATER: "but what is left of the responder's rate is saved for more valuable queries",
}


def describe(reason: int, query: str | None, value: float, cost: float) -> str:
    if query is None:
        return "the model has no query about now"
    return f"{query} is worth {max(value, 0.0):.3g} and costs {cost:.3g}, {_TAILS[Reason(reason)]}"
