"""The production pipeline with no broker and a clock that the test moves, so that a test reads as a timeline."""

import json
from functools import cache
from unittest.mock import patch

from askwhen.config.load import config_from_document
from askwhen.engine.valuation import Valuation
from askwhen.service.pipeline import Pipeline, Work
from askwhen.service.views import entity_view

MONDAY_NOON = 1767614400.0  # 2026-01-05T12:00:00Z


@cache
def _config(text):
    return config_from_document(json.loads(text))


@cache
def _valuation(spec, scarce):
    return Valuation(spec, set(scarce))


class Bench:
    def __init__(self, folder, document, now=MONDAY_NOON):
        config = _config(json.dumps(document))
        settings = config.settings.model_copy(update={"state_dir": folder / "state"})
        self.config = type(config)(**vars(config) | {"settings": settings})
        self.model = next(iter(config.outlines))
        self.now, self.published, self.rejected, self.closed = now, [], [], []
        self._start()

    def _start(self):
        # Solving a model is the slow part of a start, and the same every time.
        with patch("askwhen.engine.assess.Valuation", lambda spec, scarce: _valuation(spec, frozenset(scarce))):
            self.pipeline = Pipeline(self.config, self.now, self._publish)
        self.engine = self.pipeline.engine
        self.engine.decide_again()

    def restart(self):
        self.close()
        self._start()
        self.run(Work())

    def close(self):
        self.pipeline.store.database.close()

    def _publish(self):
        while numbered := self.pipeline.next_message(self.now):
            self.published.append(numbered[1])
            self.pipeline.store.outbox.confirm(numbered[0])

    def acknowledge(self, deliveries):
        pass

    def run(self, work):
        while work:
            work.tidy = True
            effects = self.pipeline.cycle(work, self.now)
            self.rejected += [rejection.reason for rejection in effects.rejected]
            self.closed += effects.closed
            work = Work() if self.engine.sweeping() or self.engine.planning() else None

    def send(self, topic, payload):
        self.run(Work([(self, [(f"askwhen/{topic}", json.dumps(payload).encode(), False, 1)])]))

    def observe(self, entity, **readings):
        self.send(f"obs/{self.model}/{entity}", readings)

    def observe_many(self, **readings_by_entity):
        self.send(
            f"obs/{self.model}", [{"entity": entity} | readings for entity, readings in readings_by_entity.items()]
        )

    def answer(self, request, answer=None, topic="answer", **more):
        self.send(topic, {"id": request["id"]} | ({"answer": answer} if answer else {"declined": True}) | more)

    def command(self, command):
        self.run(Work(commands=[command]))

    def wait(self, minutes, every=1):
        for _ in range(round(minutes / every)):
            self.now += 60 * every
            self.run(Work())

    def sent(self, kind):
        return [json.loads(each.payload) for each in self.published if each.topic.startswith(f"askwhen/{kind}/")]

    @property
    def requests(self):
        """Once each: after a restart, the last commit's may be sent again."""
        return list({request["id"]: request for request in self.sent("query")}.values())

    @property
    def asked(self):
        return [request["entity"] for request in self.requests]

    def entity(self, entity):
        return entity_view(self.engine, self.engine.units[self.model], entity)
