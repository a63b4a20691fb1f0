"""The entities that wait for one query's responder, best first."""

import numpy as np

from askwhen.arrays import Floats, Ints, distinct
from askwhen.engine.fleet import Fleet
from askwhen.engine.ledger import Ledger
from askwhen.engine.responders import Responder

_SPARE = 16  # beyond those that fit, because a rank may have fallen since it was noted
_SHORTLIST = 512


class WaitingLine:
    """Every rank is in the fleet's `waiting` column. A shortlist spares each answer a pass over all of it."""

    def __init__(self, fleet: Fleet, query: int, responders: tuple[Responder, ...]) -> None:
        self._fleet, self._query, self._responders = fleet, query, responders
        self._shortlist: list[int] = []  # holds every row that ranks above the floor
        self._floor = np.inf
        self._standing: object = None  # of the responders, at the last look

    def join(self, rows: Ints, ranks: Floats) -> None:
        self._fleet.table.waiting[rows, self._query] = ranks
        self._shortlist += rows[ranks > self._floor].tolist()
        if len(self._shortlist) > 8 * _SHORTLIST:
            self._shortlist, self._floor = [], np.inf

    def next_up(self, now: float) -> Ints:
        """The best, if the responders have room and have changed since the last look."""
        room = min(responder.room(now) for responder in self._responders)
        standing = (room, self._fleet.step_at(now), [(each.open_count, each.sent_count) for each in self._responders])
        if standing == self._standing or room <= 0:
            return np.zeros(0, np.int64)
        self._standing, wanted = standing, room + _SPARE
        ranks = self._fleet.table.waiting[:, self._query]
        rows = distinct(np.array(self._shortlist, np.int64))
        rows = rows[ranks[rows] >= self._floor]
        if len(rows) < wanted and self._floor > -np.inf:
            rows, self._floor = np.flatnonzero(ranks == ranks), -np.inf
            if len(rows) > (kept := wanted + _SHORTLIST):
                rows = np.sort(rows[np.argpartition(-ranks[rows], kept)[:kept]])
                self._floor = float(ranks[rows].min())
        self._shortlist = rows.tolist()
        return np.sort(rows[np.argsort(-ranks[rows], kind="stable")[:wanted]])


def waiting_lines(fleet: Fleet, ledger: Ledger, about: str) -> dict[int, WaitingLine]:
    """A line for each query whose responder has limits."""
    return {
        index: WaitingLine(fleet, index, ledger.responders_for(query.responder))
        for index, query in enumerate(fleet.spec.queries)
        if query.about == about and any(responder.limited for responder in ledger.responders_for(query.responder))
    }
