"""The JSON API: look-ups, explanations, answers and operators' commands."""

import asyncio
import secrets
from typing import Annotated, Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from askwhen.config.fields import parse_duration
from askwhen.engine.events import Answer, Command, Erase, ResetLearning, Silence, Unsilence
from askwhen.engine.unit import Unit
from askwhen.errors import Rejected
from askwhen.service.views import audit_view, entity_view, silence_view, window_view
from askwhen.service.worker import Worker
from askwhen.wire.decode import read_json
from askwhen.wire.encode import outcome_document
from askwhen.wire.times import parse_time

_Text = Annotated[str, msgspec.Meta(min_length=1, max_length=256)]
_STATUS_OF_REASON = {
    **dict.fromkeys(("unknown_model", "unknown_entity", "unknown_silence", "unknown_query"), 404),
    **dict.fromkeys(("late_answer", "conflicting_answer"), 409),
    **dict.fromkeys(("answered", "declined", "escalated", "repeated_answer"), 200),
    "cannot_commit": 503,
}


class _SilencePayload(msgspec.Struct, forbid_unknown_fields=True):
    owner: _Text
    reason: _Text
    lasts: _Text = msgspec.field(name="for")
    model: _Text | None = None
    entity: _Text | None = None
    query: _Text | None = None


def json_response(document: Any, status: int = 200) -> web.Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return web.Response(
        body=msgspec.json.encode(document), status=status, content_type="application/json", headers=headers
    )


@web.middleware
async def refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Rejected as error:
        return json_response({"error": str(error), "reason": error.reason}, _STATUS_OF_REASON.get(error.reason, 400))


def find_entity(worker: Worker, request: web.Request) -> tuple[Unit, str]:
    """From the path's `model` and `entity`. What is not yet on disk is not shown."""
    _require_disk(worker)
    model, entity = request.match_info["model"], request.match_info["entity"]
    if (unit := worker.pipeline.engine.units.get(model)) is None:
        raise Rejected("unknown_model", f"there is no model {model!r:.60}")
    if entity not in unit.fleet.table.index:
        raise Rejected("unknown_entity", f"{model} has no entity {entity!r:.60}")
    return unit, entity


def _require_disk(worker: Worker) -> None:
    if worker.pipeline.stuck:
        raise Rejected("cannot_commit", "the daemon cannot write its state; free some disk space")


class Api:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._one_search = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        subject = r"{model:[^/]+}/{entity:[\s\S]+}"
        return [
            web.get(f"/api/entities/{subject}", self._entity),
            web.delete(f"/api/entities/{subject}", self._erase),
            web.get(f"/api/windows/{subject}", self._window),
            web.get(f"/api/audit/{subject}", self._audit),
            web.post("/api/answers", self._answer),
            web.get("/api/silences", self._silences),
            web.post("/api/silences", self._silence),
            web.delete("/api/silences/{id}", self._unsilence),
            web.delete(f"/api/learned/{subject}", self._reset),
            web.delete("/api/learned/{model:[^/]+}", self._reset),
        ]

    async def _entity(self, request: web.Request) -> web.Response:
        return json_response(entity_view(self._worker.pipeline.engine, *find_entity(self._worker, request)))

    async def _window(self, request: web.Request) -> web.Response:
        return json_response(window_view(self._worker.pipeline.engine, *find_entity(self._worker, request)))

    async def _audit(self, request: web.Request) -> web.Response:
        pipeline = self._worker.pipeline
        until = parse_time(request.query["until"], pipeline.config.zone) if "until" in request.query else float("inf")
        subject = (request.match_info["model"], request.match_info["entity"])
        async with self._one_search:
            return json_response(await asyncio.to_thread(audit_view, pipeline.store.database.folder, *subject, until))

    async def _answer(self, request: web.Request) -> web.Response:
        result = await self._submit(self._worker.pipeline.decoder.read_answer(await request.read()))
        return json_response(
            outcome_document(*result, self._worker.pipeline.engine), _STATUS_OF_REASON.get(result[0].outcome, 400)
        )

    async def _silences(self, request: web.Request) -> web.Response:
        return json_response([silence_view(each) for each in self._worker.pipeline.engine.ledger.silences.values()])

    async def _silence(self, request: web.Request) -> web.Response:
        told, pipeline = read_json(await request.read(), _SilencePayload), self._worker.pipeline
        try:
            until = (pipeline.engine.now if pipeline.by_data_time else self._worker.clock.now()) + parse_duration(
                told.lasts
            )
        except ValueError as error:
            raise Rejected("bad_silence", f"`for`: {error}") from None
        silence = Silence(secrets.token_hex(4), told.owner, told.reason, until, told.model, told.entity, told.query)
        await self._submit(silence)
        return json_response(silence_view(silence), 201)

    async def _unsilence(self, request: web.Request) -> web.Response:
        return await self._command(Unsilence(request.match_info["id"]))

    async def _erase(self, request: web.Request) -> web.Response:
        return await self._command(Erase(request.match_info["model"], request.match_info["entity"]))

    async def _reset(self, request: web.Request) -> web.Response:
        return await self._command(ResetLearning(request.match_info["model"], request.match_info.get("entity")))

    async def _command(self, command: Command) -> web.Response:
        await self._submit(command)
        return json_response({})

    async def _submit(self, event: Answer | Command) -> Any:
        _require_disk(self._worker)
        return await self._worker.submit(event)
