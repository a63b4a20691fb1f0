"""Queries and responders, from their settings."""

import math
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from askwhen.arrays import Floats
from askwhen.config.compile_regimes import compile_action_costs
from askwhen.config.compile_sensors import paid_reading, usual_persistence_s
from askwhen.config.fields import MAX_NUMBER, format_duration
from askwhen.config.model_settings import ModelSettings
from askwhen.config.problems import Problem, index_of, under
from askwhen.config.query_settings import MustAskSettings, QuerySettings, ResponderSettings
from askwhen.config.schedule import quiet_week
from askwhen.config.tables import Axis, band_names, chances, likelihood_table, names_in, table
from askwhen.errors import Rejected
from askwhen.planning.limits import Workload, is_exact
from askwhen.specs.query import MustAsk, QuerySpec, ResponderSpec
from askwhen.specs.sensor import OFFLINE, SensorSpec

_SHORTEST_DEFAULT_EXPIRY_S = 300.0
_LONGEST_DEFAULT_REVIEW_S = 86400.0


def compile_responder(name: str, settings: ResponderSettings, zone: ZoneInfo) -> ResponderSpec:
    quiet = quiet_week(settings.quiet_hours, zone)
    return ResponderSpec(name, settings.capacity, settings.rates, settings.reserve, quiet)


def compile_queries(
    model: ModelSettings, sensors: Sequence[SensorSpec], window_steps: int, zone: ZoneInfo
) -> tuple[QuerySpec, ...]:
    action_costs = compile_action_costs(model)
    states = Axis("state", tuple(model.states))
    queries = []
    for name, query in model.queries.items():
        with under("queries", name):
            answers, likelihood, edges = _answers(query, model, sensors)
            spec = QuerySpec(
                name=name,
                cost=query.cost,
                answers=answers,
                likelihood=likelihood,
                expires_s=_expiry_s(query, model.step, window_steps),
                edges=edges,
                about=query.about,
                when=query.when,
                planner=query.planner or ("lookahead" if query.about == "now" else "myopic"),
                objective=query.objective,
                price_per_bit=query.price_per_bit,
                budget=query.budget,
                responder=query.responder,
                takes_s=query.takes,
                answer_chance=query.answer_chance,
                effects=_effects(query.then, states, Axis("answer", answers)),
                fresh_after_s=_fresh_after_s(query, likelihood, model),
                cooldown_s=query.cooldown,
                rates=query.rates,
                quiet=quiet_week(query.quiet_hours, zone),
                must_ask=tuple(_must_ask(index, rule, states, sensors) for index, rule in enumerate(query.must_ask)),
                escalate_to=_escalation(name, model),
                otherwise=_fallback_action(query, tuple(model.actions or model.states), action_costs),
            )
            _check_planner(spec, window_steps)
            queries.append(spec)
    return tuple(queries)


def _answers(
    query: QuerySettings, model: ModelSettings, sensors: Sequence[SensorSpec]
) -> tuple[tuple[str, ...], Floats, tuple[float, ...]]:
    """The answers, their likelihood [state, answer] and, where they are bands of a number, the edges."""
    states = Axis("state", tuple(model.states))
    if query.accuracy is not None and (query.likelihood is not None or query.reads):
        raise Problem("`accuracy` is for answers that name the state; drop it, or `likelihood` and `reads`", "accuracy")
    if query.reads is not None:
        sensor = sensors[index_of(query.reads, tuple(model.sensors), "sensor", "reads")]
        answers, likelihood, edges = paid_reading(sensor, model, query.edges)
        if query.answers and query.answers != answers:
            raise Problem(f"a reading's answers are its sensor's ({', '.join(answers):.200}); drop this", "answers")
        if query.likelihood is None:
            return answers, likelihood, edges
    else:
        edges = query.edges
        answers = query.answers or (band_names(edges) if edges else names_in(query.likelihood))
        if not answers or (not query.answers and set(answers) <= set(states.names)):
            answers = tuple(states.names)
        if edges and len(answers) != len(edges) + 1:
            raise Problem(f"{len(edges)} edges make {len(edges) + 1} bands; name that many answers", "edges")
    if query.likelihood is not None:
        with under("likelihood"):
            return answers, likelihood_table(query.likelihood, states, Axis("answer", answers)), edges
    if set(answers) != set(states.names):
        raise Problem("these are not the states, so add `likelihood`: each answer's chance in each state", "answers")
    right = np.array([[state == answer for answer in answers] for state in states.names])
    accuracy = query.accuracy or 1.0
    return answers, np.where(right, accuracy, (1.0 - accuracy) / (len(answers) - 1)), edges


def _expiry_s(query: QuerySettings, step_s: float, window_steps: int) -> float:
    if query.expires is not None:
        if query.expires < query.takes:
            takes = format_duration(query.takes)
            raise Problem(f"every request would expire before its answer; write more than `takes`, {takes}", "expires")
        return query.expires
    # A review is in no hurry, but its step should still be in the window when the answer comes.
    review_s = min(window_steps * step_s / 2, _LONGEST_DEFAULT_REVIEW_S) if query.about == "past" else 0.0
    return max(_SHORTEST_DEFAULT_EXPIRY_S, 2 * step_s, 3 * query.takes, review_s)


def _fresh_after_s(query: QuerySettings, likelihood: Floats, model: ModelSettings) -> float:
    """Outside the exact form, a noisy answer's error is taken to last as a sensor's does."""
    if query.fresh_after is not None:
        return query.fresh_after
    sensor = model.sensors.get(query.reads or "")
    if sensor and sensor.persists is not None:
        return sensor.persists
    literal = isinstance(query.likelihood or (sensor and sensor.likelihood), list)
    return 0.0 if literal or is_exact(likelihood) else usual_persistence_s(model)


def _effects(then: dict[str, Any], states: Axis, answers: Axis) -> Floats | None:
    if not then:
        return None
    stay = np.eye(len(states.names))
    effects = np.tile(stay, (len(answers.names), 1, 1))
    for answer, moves in then.items():
        with under("then", answer):
            if isinstance(moves, str | int):
                effects[answers.find(answer)] = chances(moves, states)
            else:
                effects[answers.find(answer)] = table(moves, states, lambda row, own: chances(row, states, own), stay)
    return effects


def _must_ask(position: int, rule: MustAskSettings, states: Axis, sensors: Sequence[SensorSpec]) -> MustAsk:
    with under("must_ask", position):
        low = -MAX_NUMBER if rule.at_least is None else rule.at_least
        high = math.inf if rule.at_most is None else rule.at_most
        if low > high:
            raise Problem("at_least is above at_most, so this never holds; swap them")
        if rule.state is not None and rule.sensor is None and rule.value is None:
            if not 0 < low <= 1:
                raise Problem("add at_least: the state's probability, above 0 and up to 1")
            return MustAsk(state=states.find(rule.state, "state"), low=low, high=high)
        if rule.sensor is None or rule.state is not None:
            raise Problem("write {sensor: NAME, value: VALUE} or {state: NAME, at_least: PROBABILITY}")
        index = index_of(rule.sensor, [sensor.name for sensor in sensors], "sensor", "sensor")
        if rule.at_least is None and rule.at_most is None:
            low, high = _readings_for(rule.value, sensors[index])
        elif sensors[index].values or rule.value is not None:
            raise Problem("at_least and at_most are for numbers and counts; keep only `value`")
        # Rounded as readings are, so that a reading of exactly 0.7 is at least 0.7.
        return MustAsk(sensor=index, low=float(np.float32(low)), high=float(np.float32(high)))


def _readings_for(value: str | None, sensor: SensorSpec) -> tuple[float, float]:
    if sensor.kind == "event" and value in (None, "true"):
        return 1.0, math.inf
    try:
        code = sensor.encode(value or "true")
    except Rejected as error:
        raise Problem(f"set `value` to a reading of this sensor: {error}", "value") from None
    if code == OFFLINE:
        raise Problem("this word means that there is no reading; name a value", "value")
    return code, code


def _escalation(name: str, model: ModelSettings) -> int | None:
    target = model.queries[name].escalate_to
    if model.queries[name].about == "past" and model.queries[name].must_ask:
        raise Problem("a must-ask rule names no step of the past; put it on a query about now", "must_ask")
    if target is None:
        return None
    index = index_of(target, tuple(model.queries), "query", "escalate_to")
    if model.queries[target].about == "past":
        raise Problem("an escalation names no step of the past; escalate to a query about now", "escalate_to")
    for _ in model.queries:
        if target == name:
            raise Problem("the escalation comes back to this query; end it somewhere", "escalate_to")
        target = model.queries[target].escalate_to if target in model.queries else None
    return index


def _fallback_action(query: QuerySettings, actions: Sequence[str], action_costs: Floats) -> int | None:
    if query.otherwise is not None:
        return index_of(query.otherwise, actions, "action", "otherwise")
    if query.when == "observed" and "otherwise" not in query.model_fields_set:
        return int(action_costs.max(axis=1).argmin())
    return None


def _check_planner(query: QuerySpec, window_steps: int) -> None:
    if query.about == "past" and query.planner == "lookahead":
        raise Problem("lookahead plans queries about now; use myopic, subset or conditional", "planner")
    if query.about == "past" and query.effects is not None:
        raise Problem("an answer about the past cannot change the state; drop `then`", "then")
    if query.about == "now":
        usual = {"planner": query.planner == "lookahead", "objective": query.objective == "risk"}
        for key, is_usual in (usual | {"budget": query.budget is None}).items():
            if not is_usual:
                raise Problem("this is for queries about the past; add `about: past`, or drop it", key)
        return
    states, answers = query.likelihood.shape
    workload = Workload(
        query.planner, query.objective, states, answers, budget=query.budget, exact=is_exact(query.likelihood)
    )
    if refusal := workload.refusal(window_steps, live=True):
        raise Problem(refusal, "planner")
