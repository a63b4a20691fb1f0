"""Counters of what has happened. No label holds an entity, or any other text from a message."""

import math
from collections import defaultdict

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics

from askwhen.engine.effects import Closed, Effects
from askwhen.engine.engine import Engine
from askwhen.engine.lifecycle import Request, Status
from askwhen.engine.reasons import HOLDS, Reason

_FAST_BUCKETS_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_HUMAN_BUCKETS_S = (1, 5, 15, 30, 60, 120, 300, 600, 1200, 3600, 14400)
_CONFIDENCE_BANDS = (0.6, 0.8, 0.95, 1.0)
_USUAL_REJECTIONS = (
    "not_json",
    "unknown_model",
    "unknown_sensor",
    "unknown_value",
    "too_large",
    "too_late",
    "overload",
)
_MOST_SURPRISE_BITS = 20.0


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"askwhen_{name}", text, labels, registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"askwhen_{name}", text, labels, buckets=buckets, registry=registry)

        self.messages = counter("messages", "MQTT messages taken in.")
        self.observations = counter("observations", "Observations accepted.", "model")
        self.rejected = counter("rejected", "Inputs, or parts of them, that could not be used.", "reason")
        self.ignored = counter("ignored", "Messages from sources that held no news.", "reason")
        self.cycle_seconds = histogram("cycle_seconds", "Time to decode, decide and commit one batch.", _FAST_BUCKETS_S)
        self.commit_failures = counter("commit_failures", "Commits that did not reach the disk.")
        self.disconnects = counter("disconnects", "Failed or lost connections to the broker.", "reason")
        self.clock_jumps = counter("clock_jumps", "Jumps of the system clock.")
        self.reload_ok = Gauge(
            "askwhen_config_reload_successful", "1 unless the last reload failed.", registry=registry
        )
        self.evicted = counter("evicted", "Entities forgotten: idle, erased or pushed out.", "model")
        self.queries = counter("queries", "Queries sent.", "model", "query")
        self.causes = counter("query_causes", "Queries sent, by why they were.", "model", "cause")
        self.query_cost = counter("query_cost", "Summed cost of the queries sent.", "model", "query")
        self.query_value = counter(
            "query_value", "Summed cost that the queries sent were expected to save.", "model", "query"
        )
        self.held = counter("held", "Times that an entity's wanted query began to be held back.", "model", "reason")
        self.closed = counter("queries_closed", "Queries that have ended.", "model", "query", "status")
        self.answers = counter("answers", "Answers accepted.", "model", "query")
        self.answer_seconds = histogram(
            "answer_delay_seconds", "From a request to its answer.", _HUMAN_BUCKETS_S, "model"
        )
        self.surprise = counter("answer_surprise", "Summed surprise at the answers, in bits.", "model")
        self.expected_surprise = counter("answer_expected_surprise", "The same sum, if the model were right.", "model")
        band = ("model", "confidence")
        self.tested = counter("calibration_answers", "Answers, by the chance given to the likeliest one, up to.", *band)
        self.hits = counter("calibration_hits", "Answers that were the likeliest one.", *band)
        self.expected_hits = counter("calibration_expected_hits", "The same count, if the model were right.", *band)
        self.impossible = counter("impossible_evidence", "Steps whose evidence the model called impossible.", "model")
        self.reload_ok.set(1)

    def start_series(self, engine: Engine) -> None:
        """A series that exists at 0 lets `rate` see its first rise."""
        for reason in _USUAL_REJECTIONS:
            self.rejected.labels(reason)
        for reason in ("lost", "unreachable", "taken_over"):
            self.disconnects.labels(reason)
        self.ignored.labels("retained")
        for model, spec in engine.site.models.items():
            for by_model in (
                self.observations,
                self.evicted,
                self.answer_seconds,
                self.surprise,
                self.expected_surprise,
                self.impossible,
            ):
                by_model.labels(model)
            for hold in HOLDS:
                self.held.labels(model, hold.code)
            for cause in (Reason.WORTH_IT, Reason.MUST_ASK, Reason.ESCALATED, Reason.AUDIT):
                self.causes.labels(model, cause.code)
            for confidence in _CONFIDENCE_BANDS:
                for by_band in (self.tested, self.hits, self.expected_hits):
                    by_band.labels(model, confidence)
            for query in spec.queries:
                for by_query in (self.queries, self.query_cost, self.query_value, self.answers):
                    by_query.labels(model, query.name)
                for status in list(Status)[1:]:
                    self.closed.labels(model, query.name, status.value)

    def count(self, effects: Effects, engine: Engine) -> None:
        for model, amount in effects.accepted:
            self.observations.labels(model).inc(amount)
        for rejection in effects.rejected:
            self.rejected.labels(rejection.reason).inc(rejection.amount)
        if effects.requests:
            self._count_requests(effects.requests)
        for decisions in effects.decisions:
            if len(reasons := decisions.reasons[decisions.changed]):
                counts = np.bincount(reasons, minlength=len(Reason)).tolist()
                for hold in HOLDS:
                    if counts[hold]:
                        self.held.labels(decisions.model, hold.code).inc(counts[hold])
        for model, _, code in effects.held:
            self.held.labels(model, code).inc()
        for model, _, _ in effects.forgotten:
            self.evicted.labels(model).inc()
        for closed in effects.closed:
            self.closed.labels(closed.request.model, closed.request.query, closed.status.value).inc()
            if closed.answer is not None:
                self._count_answer(closed, closed.answer, engine)
        for model, fleet in engine.fleets.items():
            if fleet.impossible_count:
                self.impossible.labels(model).inc(fleet.impossible_count)
                fleet.impossible_count = 0

    def _count_requests(self, requests: list[Request]) -> None:
        """By kind, because finding a series costs more than all else here."""
        kinds = defaultdict(list)
        for request in requests:
            kinds[request.model, request.query, request.cause].append(request)
        for (model, query, cause), alike in kinds.items():
            self.queries.labels(model, query).inc(len(alike))
            self.causes.labels(model, cause).inc(len(alike))
            self.query_cost.labels(model, query).inc(sum(request.cost for request in alike))
            self.query_value.labels(model, query).inc(sum(max(0.0, request.value) for request in alike))

    def _count_answer(self, closed: Closed, answer: str, engine: Engine) -> None:
        """Each answer tests the belief that preceded it."""
        request, unit = closed.request, engine.units[closed.request.model]
        self.answers.labels(request.model, request.query).inc()
        self.answer_seconds.labels(request.model).observe(closed.time - request.asked)
        belief = [request.belief.get(state, 0.0) for state in unit.spec.states]
        chances = (belief @ unit.spec.queries[unit.desk.query_index[request.query]].likelihood).tolist()
        surprises = [-math.log2(min(1.0, max(chance, 2**-_MOST_SURPRISE_BITS))) for chance in chances]
        given, confidence = request.answers.index(answer), min(1.0, max(chances))
        self.surprise.labels(request.model).inc(surprises[given])
        self.expected_surprise.labels(request.model).inc(sum(a * b for a, b in zip(chances, surprises, strict=True)))
        band = (request.model, next(top for top in _CONFIDENCE_BANDS if confidence <= top))
        self.tested.labels(*band).inc()
        self.hits.labels(*band).inc(given == chances.index(max(chances)))
        self.expected_hits.labels(*band).inc(confidence)
