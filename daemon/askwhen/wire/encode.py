"""Turns the engine's effects into messages."""

from typing import Any

import numpy as np
from msgspec.json import encode

from askwhen.arrays import Floats
from askwhen.config.load import Config
from askwhen.engine.effects import Effects, Outcome, State
from askwhen.engine.engine import Engine
from askwhen.engine.lifecycle import Request, Status
from askwhen.specs.model import ModelSpec
from askwhen.wire.home_assistant import Discovery
from askwhen.wire.messages import Message
from askwhen.wire.times import format_time
from askwhen.wire.topics import Topics

_VERDICT_LASTS_S = 60.0  # nobody is still waiting for one after this
_SHOWN_BELIEF_MOVE = 0.1  # Home Assistant shows the belief too, so its state follows a move this large


def request_document(request: Request) -> dict[str, Any]:
    return {
        "id": request.id,
        "model": request.model,
        "entity": request.entity,
        "query": request.query,
        "responder": request.responder,
        "about": format_time(request.about),
        "answers": request.answers,
        "expires": format_time(request.expires),
        "value": request.value,
        "cost": request.cost,
        "belief": request.belief,
        "reason": request.reason,
        "cause": request.cause,
        "time": format_time(request.asked),
    }


def state_document(state: State, spec: ModelSpec) -> dict[str, Any]:
    belief = dict(zip(spec.states, state.belief, strict=True))
    return {"time": format_time(state.time), "belief": belief, "action": spec.actions[state.action]}


def outcome_document(outcome: Outcome, state: State | None, engine: Engine) -> dict[str, Any]:
    after = state_document(state, engine.site.models[state.model]) if state else {}
    return {"id": outcome.told.id, "outcome": outcome.outcome, "answer": outcome.answer} | after


class Encoder:
    def __init__(self, config: Config, engine: Engine, shadow: bool) -> None:
        self.topics = Topics(config.settings.mqtt.prefix, config.settings.instance, shadow)
        self.discovery = Discovery(config, self.topics)
        self._engine, self._models = engine, engine.site.models
        # The last belief sent, by entity, for the models that Home Assistant shows.
        self._shown: dict[str, dict[str, Floats]] = {
            name: {} for name in self._models if self.discovery.wants(name) and not shadow
        }

    def encode(self, effects: Effects) -> list[Message]:
        """A request comes before the verdict that mentions it."""
        about, messages = self.topics.about, []
        for model, entity, was_published in effects.forgotten:
            if was_published or model in self._shown:
                messages.append(Message(about("state", model, entity), b"", retain=True))
            if model in self._shown:
                self._shown[model].pop(entity, None)
                messages += self.discovery.withdraw(model, entity)
        for closed in effects.closed:
            request = closed.request
            if closed.status in (Status.CANCELLED, Status.EXPIRED, Status.ESCALATED):
                document = {"id": request.id, "reason": closed.reason}
                messages.append(Message(about("cancel", request.model, request.entity), encode(document)))
        for request in effects.requests:
            topic = about("query", request.model, request.entity)
            messages.append(Message(topic, encode(request_document(request)), False, request.expires, request.id))
        messages += [self._state(state) for state in effects.states]
        if self._shown:
            messages += self._show_moves(effects)
        for timeline in effects.timelines:
            spans = [
                {"from": format_time(a), "until": format_time(b), "state": state} for a, b, state in timeline.spans
            ]
            payload = encode({"id": timeline.request_id, "timeline": spans})
            messages.append(Message(about("timeline", timeline.model, timeline.entity), payload))
        for outcome, after in effects.outcomes:
            if outcome.request:
                payload = encode(outcome_document(outcome, after, self._engine))
                messages.append(Message(about("outcome", outcome.request.model, outcome.request.entity), payload))
        for id, state, query, reason, held in effects.verdicts:
            extras = {"query": query and request_document(query), "reason": reason, "held": held}
            payload = encode({"id": id} | state_document(state, self._models[state.model]) | extras)
            messages.append(
                Message(about("verdict", state.model, state.entity), payload, False, state.time + _VERDICT_LASTS_S)
            )
        return messages

    def announce_again(self) -> None:
        """Have each entity announced to Home Assistant at its next decision, and bring that about."""
        for model, shown in self._shown.items():
            shown.clear()
            self._engine.units[model].sweep.restart()

    def _state(self, state: State) -> Message:
        payload = encode(state_document(state, self._models[state.model]))
        return Message(self.topics.about("state", state.model, state.entity), payload, retain=True)

    def _show_moves(self, effects: Effects) -> list[Message]:
        messages, sent = [], {(state.model, state.entity) for state in effects.states}
        for decisions in effects.decisions:
            if (shown := self._shown.get(decisions.model)) is None:
                continue
            table = self._engine.fleets[decisions.model].table
            for row, belief, action in zip(decisions.rows, decisions.beliefs, decisions.actions, strict=True):
                entity, published = table.names[row], table.marks["published"][row]
                if entity not in shown:
                    messages += self.discovery.announce(decisions.model, entity)
                elif np.abs(belief - shown[entity]).max() < _SHOWN_BELIEF_MOVE:
                    continue
                shown[entity] = belief.copy()
                if (decisions.model, entity) in sent:
                    continue
                damped = int(action if published < 0 else published)
                messages.append(self._state(State(decisions.model, entity, decisions.time, belief.tolist(), damped)))
        return messages
