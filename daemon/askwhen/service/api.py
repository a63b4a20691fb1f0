"""The JSON API: look-ups, explanations, answers and operators' commands."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from askwhen.config.fields import parse_duration
from askwhen.engine.engine import Engine
from askwhen.engine.events import Answer, Command, Erase, ResetLearning, Silence, Unsilence
from askwhen.engine.unit import Unit
from askwhen.errors import Rejected
from askwhen.service.listings import list_entities, list_health, list_queries
from askwhen.service.views import audit_view, entity_view, silence_view, site_time, site_view, window_view
from askwhen.service.worker import Worker
from askwhen.wire.decode import read_json
from askwhen.wire.encode import outcome_document
from askwhen.wire.times import parse_time

_Text = Annotated[str, msgspec.Meta(min_length=1, max_length=256)]
_USUAL_ITEMS, _MOST_ITEMS = 50, 1000
_MOST_STEPS = 100_000
_STATUS_OF_REASON = {
    **dict.fromkeys(("unknown_model", "unknown_entity", "unknown_silence", "unknown_query", "unknown_responder"), 404),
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
    return web.Response(body=msgspec.json.encode(document), status=status, content_type="application/json")


@web.middleware
async def refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Rejected as error:
        return json_response({"error": str(error), "reason": error.reason}, _STATUS_OF_REASON.get(error.reason, 400))


def _subject(request: web.Request) -> tuple[str, str]:
    """The entity may be given as `?entity=`, since clients drop a path segment such as `..`."""
    if not (entity := request.match_info.get("entity") or request.query.get("entity")):
        raise Rejected("bad_entity", "name an entity after the model, or as ?entity=")
    return request.match_info["model"], entity


def _count(request: web.Request, key: str, usual: int, most: int) -> int:
    text = request.query.get(key, str(usual))
    if not (len(text) < 10 and text.isdecimal() and 1 <= int(text) <= most):
        raise Rejected("bad_parameter", f"`{key}` is a whole number from 1 to {most}")
    return int(text)


def _limit(request: web.Request) -> int:
    return _count(request, "limit", _USUAL_ITEMS, _MOST_ITEMS)


def _find_unit(worker: Worker, model: str) -> Unit:
    if (unit := worker.pipeline.engine.units.get(model)) is None:
        raise Rejected("unknown_model", f"there is no model {model!r:.60}")
    return unit


def _find_entity(worker: Worker, request: web.Request) -> tuple[Engine, Unit, str]:
    _require_disk(worker)
    model, entity = _subject(request)
    unit = _find_unit(worker, model)
    if entity not in unit.fleet.table.index:
        raise Rejected("unknown_entity", f"{model} has no entity {entity!r:.60}")
    return worker.pipeline.engine, unit, entity


def _require_disk(worker: Worker) -> None:
    """What is not yet on disk is not shown."""
    if worker.pipeline.stuck:
        raise Rejected("cannot_commit", "the daemon cannot write its state; free some disk space")


class Api:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._one_search = asyncio.Lock()
        self._one_listing = asyncio.Lock()  # however many consoles are open, the intake waits for one part at most

    def routes(self) -> list[web.RouteDef]:
        model = "{model:[^/]+}"
        subjects = (model, model + r"/{entity:[\s\S]+}")
        return [
            web.get("/api/site", self._site),
            web.get("/api/queries", self._queries),
            web.get("/api/entities", self._entities),
            web.get("/api/health", self._health),
            *(web.get(f"/api/entities/{subject}", self._entity) for subject in subjects),
            *(web.delete(f"/api/entities/{subject}", self._erase) for subject in subjects),
            *(web.get(f"/api/windows/{subject}", self._window) for subject in subjects),
            *(web.get(f"/api/audit/{subject}", self._audit) for subject in subjects),
            *(web.delete(f"/api/learned/{subject}", self._reset) for subject in subjects),
            web.post("/api/answers", self._answer),
            web.get("/api/silences", self._silences),
            web.post("/api/silences", self._silence),
            web.delete("/api/silences/{id}", self._unsilence),
        ]

    async def _site(self, request: web.Request) -> web.Response:
        return json_response(site_view(self._worker))

    async def _queries(self, request: web.Request) -> web.Response:
        model, responder = self._chosen_model(request), request.query.get("responder") or None
        if responder and responder not in self._worker.pipeline.engine.ledger.responders:
            raise Rejected("unknown_responder", f"there is no responder {responder!r:.60}")
        return await self._listing(lambda engine: list_queries(engine, model, responder, _limit(request)))

    async def _entities(self, request: web.Request) -> web.Response:
        model, search = self._chosen_model(request), request.query.get("search", "")
        return await self._listing(lambda engine: list_entities(engine, model, search, _limit(request)))

    async def _health(self, request: web.Request) -> web.Response:
        outages = self._worker.pipeline.decoder.router.outages()
        return await self._listing(lambda engine: list_health(engine, outages, _limit(request)))

    def _chosen_model(self, request: web.Request) -> str | None:
        return _find_unit(self._worker, request.query["model"]).spec.name if request.query.get("model") else None

    async def _listing(self, draw_up: Callable[[Engine], Awaitable[Any]]) -> web.Response:
        async with self._one_listing:
            document = await draw_up(self._worker.pipeline.engine)
        _require_disk(self._worker)
        return json_response(document)

    async def _entity(self, request: web.Request) -> web.Response:
        return json_response(entity_view(*_find_entity(self._worker, request), self._worker.session.live))

    async def _window(self, request: web.Request) -> web.Response:
        steps = _count(request, "steps", _MOST_STEPS, _MOST_STEPS)
        return json_response(window_view(*_find_entity(self._worker, request), steps, self._worker.session.live))

    async def _audit(self, request: web.Request) -> web.Response:
        pipeline = self._worker.pipeline
        until = parse_time(request.query["until"], pipeline.config.zone) if "until" in request.query else float("inf")
        subject = _subject(request)
        async with self._one_search:
            return json_response(await asyncio.to_thread(audit_view, pipeline.store.database.folder, *subject, until))

    async def _answer(self, request: web.Request) -> web.Response:
        pipeline = self._worker.pipeline
        outcome, state = await self._submit(pipeline.decoder.read_answer(await request.read()))
        document = outcome_document(outcome, state, pipeline.engine)
        return json_response(document, _STATUS_OF_REASON.get(outcome.outcome, 400))

    async def _silences(self, request: web.Request) -> web.Response:
        return json_response([silence_view(each) for each in self._worker.pipeline.engine.ledger.silences.values()])

    async def _silence(self, request: web.Request) -> web.Response:
        told = read_json(await request.read(), _SilencePayload)
        try:
            until = site_time(self._worker) + parse_duration(told.lasts)
        except ValueError as error:
            raise Rejected("bad_silence", f"`for`: {error}") from None
        silence = Silence(secrets.token_hex(4), told.owner, told.reason, until, told.model, told.entity, told.query)
        await self._submit(silence)
        return json_response(silence_view(silence), 201)

    async def _unsilence(self, request: web.Request) -> web.Response:
        return await self._command(Unsilence(request.match_info["id"]))

    async def _erase(self, request: web.Request) -> web.Response:
        return await self._command(Erase(*_subject(request)))

    async def _reset(self, request: web.Request) -> web.Response:
        entity = request.match_info.get("entity", request.query.get("entity"))
        return await self._command(ResetLearning(request.match_info["model"], entity))

    async def _command(self, command: Command) -> web.Response:
        await self._submit(command)
        return json_response({})

    async def _submit(self, event: Answer | Command) -> Any:
        _require_disk(self._worker)
        return await self._worker.submit(event)
