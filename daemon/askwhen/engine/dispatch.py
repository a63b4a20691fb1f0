"""One ranked queue over every model's bids: the best are sent while their responders have room."""

import numpy as np

from askwhen.engine.assess import Bids
from askwhen.engine.effects import Effects
from askwhen.engine.ledger import MAX_OPEN, Ledger
from askwhen.engine.reasons import Reason
from askwhen.engine.rows import NONE

_RUNNERS_UP = 32  # bids beyond a responder's room that are still looked at singly, to set its price
_REASONS = tuple(Reason)


def dispatch(all_bids: list[Bids], ledger: Ledger, now: float, effects: Effects) -> None:
    queue: list[tuple[float, int, int]] = []
    for number, bids in enumerate(all_bids):
        responders = ledger.responders_for(bids.fleet.spec.queries[bids.query].responder)
        room = max(0, min(MAX_OPEN - len(ledger.open), *(responder.room(now) for responder in responders)))
        places = np.argsort(-bids.ranks, kind="stable")[: room + _RUNNERS_UP]
        queue += zip((-bids.ranks[places]).tolist(), [number] * len(places), places.tolist(), strict=True)
    queue.sort()
    refusals = [Reason.CAPACITY] * len(all_bids)
    sent = [np.zeros(len(bids.rows), bool) for bids in all_bids]
    for negated_rank, number, place in queue:
        bids, rank = all_bids[number], -negated_rank
        table, spec = bids.fleet.table, bids.fleet.spec.queries[bids.query]
        row, cause = int(bids.rows[place]), _REASONS[bids.causes[place]]
        if spec.about == "now" and table.open_query[row] != NONE:
            continue
        candidate, responders = (table.model, row), ledger.responders_for(spec.responder)
        demand = 0.0 if cause in (Reason.MUST_ASK, Reason.ESCALATED) else rank  # a forced query sets no price
        refusal = Reason.CAPACITY if len(ledger.open) >= MAX_OPEN else None
        for responder in responders:
            if (
                not refusal
                and responder.limited
                and (refusal := responder.refusal(now, rank, cause == Reason.MUST_ASK))
            ):
                responder.note_refused(now, candidate, demand, refusal)
        if refusal:
            refusals[number] = refusal
            continue
        for responder in responders:
            responder.note_sent(now, candidate, demand)
        belief, value = bids.beliefs[place].tolist(), float(bids.values[place])
        effects.requests.append(bids.desk.open(row, bids.query, int(bids.abouts[place]), belief, value, cause, now))
        sent[number][place] = True
    for bids, was_sent, refusal in zip(all_bids, sent, refusals, strict=True):
        table, spec = bids.fleet.table, bids.fleet.spec.queries[bids.query]
        bids.fleet.mark(bids.rows[was_sent])
        if spec.about == "past":
            effects.held += [(table.model, spec.name, refusal.code)] * int((~was_sent).sum())
            continue
        # An audit that does not fit is simply dropped: nothing was at stake.
        told = was_sent | (table.open_query[bids.rows] == NONE) & (bids.causes != Reason.AUDIT)
        table.marks["reason"][bids.rows[told]] = np.where(was_sent, bids.causes, refusal)[told]
        table.marks["query"][bids.rows[told]] = bids.query
