"""How a model will behave if the world is as it says. Seeded, so that a config always gets the same forecast."""

from dataclasses import dataclass

import numpy as np

from askwhen.arrays import Floats
from askwhen.config.compile_regimes import time_shares
from askwhen.engine.past import choose_past_step
from askwhen.engine.stepper import Stepper
from askwhen.engine.valuation import Valuation
from askwhen.engine.window import Window
from askwhen.inference.filter import forward_filter
from askwhen.inference.tables import normalised
from askwhen.planning.lookahead import predict, solve
from askwhen.planning.lookahead_beliefs import draw
from askwhen.specs.model import ModelSpec
from askwhen.specs.query import QuerySpec

DAY_S = 86400.0
_RESTING_AFTER_S = 20 * 3600.0  # long, but not so long that sensors go stale by default
_SILENT_ENTITIES, _SILENT_STEPS = 16, 1440
_PAST_STEPS, _MOST_PAST_WINDOWS, _MOST_PAST_PLANS = 20_000, 100, 120
_MOST_CHAINS, _TABLE_CELLS = 200, 600_000  # a model with many states gets fewer chains
_MONDAY_S = 1767571200.0  # any would do


@dataclass(frozen=True)
class QueryForecast:
    query: QuerySpec
    per_day: float  # for one entity, before limits other than the cooldown
    most_per_day: float  # if it were asked at every chance
    best_value: float | None  # the most that it is worth at any belief met; None for a query about the past
    per_silent_day: float = 0.0  # for an entity whose sensors say nothing


@dataclass(frozen=True)
class Forecast:
    queries: list[QueryForecast]
    cost_per_day: float  # actions, and queries about now
    cost_never_asking: float


def forecast(spec: ModelSpec) -> Forecast:
    steps_a_day = DAY_S / spec.step_s
    shares = time_shares(spec.schedule)
    valuation = Valuation(spec, scarce=set())
    per_step, best_values = np.zeros(len(valuation.queries)), np.zeros(len(valuation.queries))
    cost = cost_never_asking = observed_share = 0.0
    for regime, share in enumerate(shares):
        outcomes, action_costs = spec.evidence.outcomes(regime), spec.regimes[regime].action_costs
        if len(valuation.queries):
            policy = valuation.policy(regime)
            best_values = np.maximum(best_values, valuation.values(policy.groundwork.reachable, regime).max(axis=0))
        else:
            policy = solve(outcomes.tables, outcomes.observed, action_costs, [], start=spec.initial)
        prediction = predict(policy, chains=min(_MOST_CHAINS, _TABLE_CELLS // len(spec.states) ** 2))
        per_step += share * prediction.queries_per_step
        markup = float(prediction.queries_per_step @ valuation.costs) * (spec.price_factor - 1)
        cost += share * (prediction.cost_per_step - markup)
        cost_never_asking += share * prediction.cost_never_asking
        observed_share += share * float(spec.initial @ outcomes.tables[outcomes.observed].sum(axis=(0, 2)))
    silent = _asks_in_silence(spec, valuation) * steps_a_day
    forecasts = {}
    for column, index in enumerate(valuation.queries):
        query = spec.queries[index]
        chances = min(1 / _gap_steps(spec, query), observed_share if query.when == "observed" else 1.0)
        forecasts[query.name] = QueryForecast(
            query, per_step[column] * steps_a_day, chances * steps_a_day, best_values[column], silent[column]
        )
    for query in spec.queries:
        if query.about == "past":
            per_day = _past_asks_a_step(spec, query, int(shares.argmax())) * steps_a_day
            forecasts[query.name] = QueryForecast(query, per_day, steps_a_day, None)
    in_order = [forecasts[query.name] for query in spec.queries]
    return Forecast(in_order, cost * steps_a_day, cost_never_asking * steps_a_day)


def _gap_steps(spec: ModelSpec, query: QuerySpec) -> float:
    return max(spec.step_s + query.takes_s, query.cooldown_s, query.fresh_after_s) / spec.step_s


def _asks_in_silence(spec: ModelSpec, valuation: Valuation) -> Floats:
    """Queries a step [query about now] for an entity that has come to rest, and whose sensors stay silent."""
    stepper, random = Stepper(spec), np.random.default_rng(0)
    queries, states = [spec.queries[index] for index in valuation.queries], len(spec.states)
    unprompted = np.array([query.when == "any" for query in queries])
    asks = np.zeros(len(queries))
    if not unprompted.any():
        return asks
    silence = np.full((_SILENT_ENTITIES, stepper.column_count), np.nan, np.float32)
    online = np.zeros((_SILENT_ENTITIES, stepper.sensor_count), bool)
    resting = stepper.cross_silence(stepper.initial_carry[None], _MONDAY_S, int(_RESTING_AFTER_S / spec.step_s) + 1)
    carry, free_from = np.tile(resting, (_SILENT_ENTITIES, 1)), np.zeros(_SILENT_ENTITIES)
    for step in range(_SILENT_STEPS):
        time_s = _MONDAY_S + _RESTING_AFTER_S + step * spec.step_s
        # The sensors' memory stays as it was at rest.
        beliefs = carry[:, :states] = stepper.step(carry, silence, online, None, time_s).carry[:, :states]
        gains = (valuation.values(beliefs, spec.regime_at(time_s)) - valuation.costs) * unprompted
        for entity in np.flatnonzero((gains.max(axis=1) > 0) & (free_from <= step)):
            query = queries[best := gains[entity].argmax()]
            asks[best] += 1
            free_from[entity] = step + _gap_steps(spec, query)
            answer = draw((beliefs[entity] @ query.likelihood)[:, None], random)[0]
            told = normalised(beliefs[entity] * query.likelihood[:, answer])
            carry[entity, :states] = told if query.effects is None else told @ query.effects[answer]
    return asks / (_SILENT_ENTITIES * _SILENT_STEPS)


def _past_asks_a_step(spec: ModelSpec, query: QuerySpec, regime: int) -> float:
    """Plans simulated windows one after another, each until nothing more is worth asking."""
    random, length = np.random.default_rng(0), spec.window_steps
    outcomes = spec.evidence.outcomes(regime).tables
    column = len(spec.sensors) + spec.queries.index(query)
    costs = np.broadcast_to(spec.regimes[regime].action_costs, (length, len(spec.actions), len(spec.states)))
    belief, state = spec.initial, int(draw(spec.initial[:, None], random)[0])
    asks = windows = 0
    while windows < min(_PAST_STEPS / length, _MOST_PAST_WINDOWS) and asks < _MOST_PAST_PLANS:
        windows += 1
        path, tables = np.zeros(length, int), np.zeros((length, *outcomes.shape[1:]))
        for step in range(length):
            outcome, state = divmod(int(draw(outcomes[:, state].reshape(-1, 1), random)[0]), len(belief))
            path[step], tables[step] = state, outcomes[outcome]
        cells = np.full((length, len(spec.sensors) + len(spec.queries)), np.nan, np.float32)
        while True:
            window = Window(0, belief, tables, costs, forward_filter(belief, tables)[0], cells)
            choice = choose_past_step(spec, query, window, np.ones(length, bool), query.cost * spec.price_factor)
            if choice is None:
                break
            asks += 1
            cells[choice[0], column] = answer = draw(query.likelihood[path[choice[0]], :, None], random)[0]
            tables[choice[0]] *= query.likelihood[:, answer]
            if asks >= 2 * _MOST_PAST_PLANS:
                break
        belief = window.beliefs[-1]
    return asks / (windows * length)
