"""Gauges of how things stand, taken when Prometheus asks."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Any

import numpy as np
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from askwhen.arrays import Ints
from askwhen.engine.engine import Engine
from askwhen.engine.fleet import Fleet
from askwhen.engine.reasons import HOLDS, Reason
from askwhen.evidence.base import Health
from askwhen.service.worker import Worker

_ROWS_AT_ONCE = 16384
_DISTRUSTED_BELOW = 0.5


async def in_parts(fleet: Fleet) -> AsyncIterator[Ints]:
    """The living rows, letting the intake run between parts."""
    for start in range(0, len(fleet.table.names), _ROWS_AT_ONCE):
        if len(rows := np.flatnonzero(fleet.table.alive[start : start + _ROWS_AT_ONCE]) + start):
            yield rows
        await asyncio.sleep(0)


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
    responders = engine.ledger.responders | {"(all)": engine.ledger.overall}
    capacities = {name: each.spec.capacity for name, each in responders.items() if each.spec.capacity is not None}
    spent = {
        name: max(each.used(engine.now, rate.period_s) / max(1, rate.count) for rate in each.spec.rates)
        for name, each in responders.items()
        if each.spec.rates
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
        spec, step = fleet.spec, fleet.step_at(engine.now)
        actions, reasons = np.zeros(len(spec.actions)), np.zeros(len(Reason))
        health = np.zeros((len(spec.sensors), len(Health)))
        risk = trust = doubted = lag = 0.0
        async for rows in in_parts(fleet):
            expected_costs, memory = fleet.beliefs(rows) @ fleet.action_costs(step).T, fleet.memory(rows)
            chosen = fleet.actions(rows, expected_costs)
            actions += np.bincount(chosen, minlength=len(actions))
            reasons += np.bincount(fleet.table.marks["reason"][rows], minlength=len(Reason))
            risk += expected_costs[np.arange(len(rows)), chosen].sum()
            lag = max(lag, step - 1 - fleet.table.step[rows].min())
            codes, trusted = spec.evidence.health(memory), spec.evidence.trust(memory)
            for sensor, counts in enumerate(health):
                counts += (
                    [len(rows), 0, 0, 0] if codes is None else np.bincount(codes[:, sensor], minlength=len(Health))
                )
            trust += len(rows) if trusted is None else trusted.sum()
            doubted += 0 if trusted is None else (trusted < _DISTRUSTED_BELOW).sum()
        entities |= {(model, action): count for action, count in zip(spec.actions, actions, strict=True)}
        held |= {(model, hold.code): reasons[hold] for hold in HOLDS}
        for each, counts in zip(spec.sensors, health, strict=True):
            sensors |= {(model, each.name, state.name.lower()): counts[state] for state in Health}
        risks[model], distrusted[model], lags[model] = risk / spec.step_s, doubted, lag * spec.step_s
        trusts[model] = trust / actions.sum() if actions.any() else 1.0
    return [
        _gauge("entities", "Entities, by their present action.", "model action", entities),
        _gauge("expected_cost_per_second", "What the present actions are expected to cost.", "model", risks),
        _gauge("held_entities", "Entities whose wanted query is held back.", "model reason", held),
        _gauge("sensors", "Entities, by the health of each of their sensors.", "model sensor health", sensors),
        _gauge("sensor_trust_ratio", "Mean trust that answers have left in the sensors.", "model", trusts),
        _gauge("distrusted_entities", "Entities whose answers keep contradicting their sensors.", "model", distrusted),
        _gauge("sweep_lag_seconds", "How far the stalest entity is behind the last step.", "model", lags),
    ]
