"""Gauges of how things stand, taken when Prometheus asks."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from askwhen.engine.engine import Engine
from askwhen.engine.ledger import MAX_OPEN
from askwhen.engine.reasons import HOLDS
from askwhen.evidence.base import Health
from askwhen.service.survey import survey
from askwhen.service.worker import Worker

_EVERYONE = "(all)"  # as a responder; no name can hold brackets


class Census(Collector):
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._families: list[GaugeMetricFamily] = []

    def collect(self) -> Iterable[GaugeMetricFamily]:
        return self._families

    async def take(self, with_entities: bool) -> None:
        worker = self._worker
        engine = worker.pipeline.engine
        self._families = [
            *await _fleet_gauges(engine),
            *_responder_gauges(engine),
            *_service_gauges(worker, with_entities),
        ]


def _gauge(name: str, text: str, labels: str, values: float | Mapping[Any, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"askwhen_{name}", text, labels=labels.split())
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric([key] if isinstance(key, str) else key, float(value))
    return family


def _service_gauges(worker: Worker, with_entities: bool) -> list[GaugeMetricFamily]:
    pipeline, engine = worker.pipeline, worker.pipeline.engine
    beliefs = {}
    for name in pipeline.config.settings.metrics.entities if with_entities else ():
        model, _, entity = name.partition("/")
        if (fleet := engine.fleets.get(model)) and entity in fleet.table.index:
            belief = zip(fleet.spec.states, fleet.beliefs(fleet.rows([entity]))[0], strict=True)
            beliefs.update({(model, entity, state): chance for state, chance in belief})
    return [
        _gauge("ready", "1 while subscribed, caught up and able to commit.", "", worker.is_ready),
        _gauge("broker_connected", "1 while both connections are subscribed.", "", worker.session.subscribed),
        _gauge(
            "waiting_messages", "Messages read from the broker and not yet handled.", "", worker.session.waiting_count
        ),
        _gauge(
            "outbox_messages", "Messages committed and not yet confirmed by the broker.", "", len(pipeline.store.outbox)
        ),
        _gauge("state_bytes", "Size of the state on disk.", "", pipeline.store.database.size_bytes()),
        _gauge("silences", "Silences in force.", "", len(engine.ledger.silences)),
        _gauge("sources_offline", "Availability topics that say offline.", "", len(pipeline.decoder.router.outages())),
        _gauge("entities_limit", "Most entities that one model may have.", "", engine.site.max_entities),
        *[_gauge("entity_belief", "Belief of the entities in metrics.entities.", "model entity state", beliefs)]
        * bool(beliefs),
    ]


def _responder_gauges(engine: Engine) -> list[GaugeMetricFamily]:
    responders = engine.ledger.responders | {_EVERYONE: engine.ledger.overall}
    capacities = {_EVERYONE: MAX_OPEN}
    capacities |= {name: each.spec.capacity for name, each in responders.items() if each.spec.capacity is not None}
    spent = {
        name: max((each.used(engine.now, rate.period_s) / max(1, rate.count) for rate in each.spec.rates), default=0)
        for name, each in responders.items()
    }
    opened = dict.fromkeys(engine.fleets, 0) | Counter(request.model for request in engine.ledger.open.values())
    return [
        _gauge("open_queries", "Queries that await an answer.", "model", opened),
        _gauge(
            "responder_open_queries",
            "Queries that await a responder.",
            "responder",
            {name: each.open_count for name, each in responders.items()},
        ),
        _gauge("responder_capacity", "Most queries open at once.", "responder", capacities),
        _gauge("responder_rate_used_ratio", "Share used of the tightest rate.", "responder", spent),
        _gauge(
            "responder_price",
            "What one more query would save, beyond its cost.",
            "responder",
            {name: each.price for name, each in responders.items()},
        ),
    ]


async def _fleet_gauges(engine: Engine) -> list[GaugeMetricFamily]:
    entities, risks, held, sensors, trusts, distrusted, lags = ({} for _ in range(7))  # type: ignore[var-annotated]
    for model, fleet in engine.fleets.items():
        spec, found = fleet.spec, await survey(fleet, engine.now)
        entities |= {(model, action): count for action, count in zip(spec.actions, found.actions, strict=True)}
        held |= {(model, hold.code): found.reasons[hold] for hold in HOLDS}
        for each, counts in zip(spec.sensors, found.health, strict=True):
            sensors |= {(model, each.name, state.name.lower()): counts[state] for state in Health}
        risks[model], lags[model] = found.step_cost / spec.step_s, found.lag_steps * spec.step_s
        trusts[model] = found.trust_sum / found.actions.sum() if found.actions.any() else 1.0
        distrusted[model] = found.distrusted_count
    return [
        _gauge("entities", "Entities, by their present action.", "model action", entities),
        _gauge("expected_cost_per_second", "What the present actions are expected to cost.", "model", risks),
        _gauge("held_entities", "Entities whose wanted query is held back.", "model reason", held),
        _gauge("sensors", "Entities, by the health of each of their sensors.", "model sensor health", sensors),
        _gauge("sensor_trust_ratio", "Mean trust that answers have left in the sensors.", "model", trusts),
        _gauge("distrusted_entities", "Entities whose answers keep contradicting their sensors.", "model", distrusted),
        _gauge("sweep_lag_seconds", "How far the stalest entity is behind the last step.", "model", lags),
    ]
