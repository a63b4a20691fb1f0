"""Takes an answer or a decline through the lifecycle."""

from askwhen.engine.effects import Effects, Outcome, Rejection, Timeline
from askwhen.engine.events import Answer
from askwhen.engine.intake import CLOCK_AHEAD_S
from askwhen.engine.ledger import Ledger
from askwhen.engine.lifecycle import TRANSITIONS, Happening, Status
from askwhen.engine.rows import NONE
from askwhen.engine.unit import Unit
from askwhen.errors import Rejected


def take_answer(answer: Answer, units: dict[str, Unit], ledger: Ledger, now: float, effects: Effects) -> Outcome:
    def refuse(outcome: Outcome, detail: str) -> Outcome:
        effects.rejected.append(Rejection(outcome.outcome, detail))
        return outcome

    ticket = ledger.tickets.get(answer.id)
    if ticket is None or ticket.request.entity not in units[ticket.request.model].fleet.table.index:
        return refuse(Outcome(answer, "unknown_query", None), "an answer names no query that is known")
    request = ticket.request
    unit, subject = units[request.model], f"{request.query} for {request.model}/{request.entity}"
    if answer.responder not in (None, request.responder):
        return refuse(Outcome(answer, "wrong_responder", None), f"{answer.responder} cannot answer {subject}")
    query = unit.desk.query_index[request.query]
    spec, happening, code = unit.spec.queries[query], Happening.DECLINE, NONE
    if not answer.declined:
        try:
            code = unit.desk.answer_index(spec, answer.answer)
        except Rejected:
            code = NONE
        if code == NONE:
            detail = f"{answer.answer!r:.60} is no answer to {subject}; use one of {', '.join(spec.answers)}"
            return refuse(Outcome(answer, "unknown_answer", request, ticket.answer), detail)
        happening = Happening.SAME_ANSWER if spec.answers[code] == ticket.answer else Happening.ANSWER
    status = Status.EXPIRED if ticket.status == Status.CANCELLED and now >= request.expires else ticket.status
    result = TRANSITIONS[status, happening]
    if not isinstance(result, Status):
        return refuse(Outcome(answer, result, request, ticket.answer), f"{subject} is already {ticket.status}")
    if result == Status.DECLINED:
        return Outcome(answer, unit.desk.close(request, happening, "declined", None, now, effects).value, request)
    row, column = unit.fleet.table.index[request.entity], len(unit.spec.sensors) + query
    unit.desk.close(request, happening, "answered", spec.answers[code], now, effects)
    if spec.about == "now":
        looked = answer.time
        if looked is not None and not request.about - CLOCK_AHEAD_S <= looked <= max(
            now + CLOCK_AHEAD_S, request.expires
        ):
            effects.rejected.append(
                Rejection("bad_time", f"the answer to {subject} has a time outside the query's life")
            )
            looked = None
        unit.desk.tell(row, column, code, max(request.about, looked or 0.0), now)
    else:
        before = unit.reviewer.timeline(row, now)
        unit.desk.tell(row, column, code, request.about, now)
        unit.desk.flush()
        if (spans := unit.reviewer.timeline(row, now)) != before:
            effects.timelines.append(Timeline(request.model, request.entity, request.id, spans))
    return Outcome(answer, result.value, request, spec.answers[code])
