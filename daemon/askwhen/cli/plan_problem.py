"""From the options of `askwhen plan` to a chain, its prices and its limits."""

import argparse
import math
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from askwhen.arrays import Floats
from askwhen.backtest.history import History
from askwhen.cli.history_options import load_history
from askwhen.config.fields import parse_duration
from askwhen.config.load import Config, load_config
from askwhen.engine.window import history_window
from askwhen.errors import InputError
from askwhen.inference.chain import Chain
from askwhen.inference.smoother import condition, smooth, smooth_filtered
from askwhen.planning.conditional import ConditionalPlan
from askwhen.planning.limits import Workload, is_exact
from askwhen.planning.plan import Plan
from askwhen.specs.model import ModelSpec
from askwhen.specs.query import QuerySpec

MODEL_LEARNING = "model-learning"


@dataclass(frozen=True, eq=False)
class Problem:
    spec: ModelSpec
    query: QuerySpec
    work: Workload
    entity: str
    zone: ZoneInfo
    first_step: int  # the history's, since the Unix epoch
    skipped: int  # steps from the history's first to the chain's first
    chain: Chain
    action_costs: Floats  # [step, action, state]
    price: float
    prices: Floats  # [step]: `price`, or infinity where the query cannot be asked

    @property
    def unit(self) -> str:
        return "cost" if self.work.objective in ("risk", "confusion") else "bits"

    def time(self, step: int) -> datetime:
        """When a step of the chain starts."""
        return datetime.fromtimestamp((self.first_step + self.skipped + step) * self.spec.step_s, self.zone)


class Planned(NamedTuple):
    values: Floats  # [step], of one query there
    loss: float | None  # before any query
    plan: Plan
    conditional: ConditionalPlan | None = None


def pose_problem(config: Config, spec: ModelSpec, options: argparse.Namespace) -> Problem:
    query = _choose_query(config, spec, options.query)
    work = _workload(spec, query, options)
    history = _one_entity(config, options)
    first_step, last_step = spec.steps_at(np.array([history.times.min(), history.times.max()])).tolist()
    history_steps = last_step - first_step + 1
    skipped, steps = _stretch(spec, work, history_steps, options)
    answers = _answers(query, history_steps, options.answer)
    chain, action_costs = _chain(spec, query, history, answers, skipped, steps)

    default_price = query.cost if work.objective in ("risk", "confusion") else query.cost / query.price_per_bit
    price = default_price if options.price is None else options.price
    barred = np.isin(skipped + np.arange(steps), list(answers))
    if options.horizon:
        responder = config.complete.responders.get(query.responder or "")
        times = (first_step + skipped + np.arange(steps)) * spec.step_s
        for quiet in (query.quiet, responder and responder.quiet, config.complete.overall.quiet):
            if quiet:
                barred |= [bool(quiet.at(time)) for time in times]
    prices = np.where(barred, np.inf, price)
    entity = history.entities[0]
    return Problem(spec, query, work, entity, config.zone, first_step, skipped, chain, action_costs, price, prices)


def committee_chains(problem: Problem, options: argparse.Namespace) -> list[Chain]:
    """The problem's chain, and the same steps as each other member of the committee sees them."""
    chains, spec = [problem.chain], problem.spec
    answers = _answers(problem.query, problem.skipped + len(problem.chain), options.answer)
    for path in options.committee:
        config = load_config(path)
        name, history = load_history(config, options)
        member = config.model(name)
        if (member.states, member.step_s) != (spec.states, spec.step_s):
            raise config.error(f"a committee needs the same step and states as {options.config}", "models", name)
        chains.append(_chain(member, problem.query, history, answers, problem.skipped, len(problem.chain))[0])
    return chains


def _choose_query(config: Config, spec: ModelSpec, name: str | None) -> QuerySpec:
    if not spec.queries:
        raise config.error(
            "there is no query to plan; add one, as in `queries: {look: {cost: 1}}`", "models", spec.name
        )
    if name is None:
        matches = [query for query in spec.queries if query.about == "past"] or list(spec.queries)
    else:
        matches = [query for query in spec.queries if query.name == name]
    if len(matches) != 1:
        problem = "several queries" if name is None else f"no query {name!r}"
        names = ", ".join(query.name for query in spec.queries)
        raise InputError(f"{config.path}: the model {spec.name} has {problem}; add --query with one of {names}")
    return matches[0]


def _workload(spec: ModelSpec, query: QuerySpec, options: argparse.Namespace) -> Workload:
    objective = options.objective or (MODEL_LEARNING if options.committee else query.objective)
    if (objective == MODEL_LEARNING) != bool(options.committee):
        raise InputError(f"--objective {MODEL_LEARNING} and --committee go together; give both or neither")
    planner = options.planner or ("myopic" if options.committee or query.planner == "lookahead" else query.planner)
    if options.committee and planner != "myopic":
        raise InputError("--committee ranks single steps; use --planner myopic")
    filtering = options.form == "filtering" if options.form else bool(options.horizon)
    exact = is_exact(query.likelihood)
    return Workload(planner, objective, len(spec.states), len(query.answers), options.budget, exact, filtering)


def _one_entity(config: Config, options: argparse.Namespace) -> History:
    history = load_history(config, options)[1]
    if len(history.entities) > 1:
        some = ", ".join(map(repr, history.entities[:5]))
        raise InputError(
            f"{options.history} holds {len(history.entities)} entities; add --entity with one, such as {some}"
        )
    return history


def _stretch(spec: ModelSpec, work: Workload, history_steps: int, options: argparse.Namespace) -> tuple[int, int]:
    """How many steps come before those to plan, and how many those are."""
    longest = replace(work, planner="myopic", objective="path-entropy").largest_window(live=False)
    if history_steps > longest:
        problem = f"its times span {history_steps:,} steps, and this model can be smoothed over at most {longest:,}"
        raise InputError(f"{options.history}: {problem}; cut the file, or look for a wrong date")
    if options.horizon:
        skipped, steps = history_steps, _length_steps("--horizon", options.horizon, spec.step_s)
    else:
        steps = (
            min(_length_steps("--last", options.last, spec.step_s), history_steps) if options.last else history_steps
        )
        skipped = history_steps - steps
    shorten = "shorten --horizon" if options.horizon else "plan fewer with --last"
    if refusal := work.refusal(steps, live=False, shorten=shorten):
        raise InputError(f"{options.history}: {refusal}")
    return skipped, steps


def _length_steps(option: str, text: str, step_s: float) -> int:
    try:
        steps = int(text) if text.isdigit() else math.ceil(round(parse_duration(text) / step_s, 6))
    except ValueError:
        steps = 0
    if steps < 1:
        raise InputError(f"{option} is {text!r}; give a number of steps from 1, or a time such as 2h")
    return steps


def _answers(query: QuerySpec, history_steps: int, texts: list[str]) -> dict[int, int]:
    answers: dict[int, int] = {}
    for text in texts:
        step, _, answer = (part.strip() for part in text.partition("="))
        if not step.isdecimal() or int(step) >= history_steps or int(step) in answers or answer not in query.answers:
            form = f"each step once, from 0 to {history_steps - 1}, and one of {', '.join(query.answers)}"
            raise InputError(f"--answer is {text!r}; write STEP=ANSWER, with {form}")
        answers[int(step)] = query.answers.index(answer)
    return answers


def _chain(
    spec: ModelSpec, query: QuerySpec, history: History, answers: dict[int, int], skipped: int, steps: int
) -> tuple[Chain, Floats]:
    """The steps to plan, given the whole history and the answers, and their action costs."""
    window = history_window(spec, history.times, history.readings)
    chain = smooth_filtered(window.beliefs, window.tables)
    for step, answer in answers.items():
        try:
            chain = condition(chain, step, query.likelihood[:, answer])
        except InputError as error:
            raise InputError(f"--answer {step}={query.answers[answer]}: {error}") from None
    if skipped < len(chain):
        return chain.part(skipped, skipped + steps), window.action_costs[skipped:]
    coming = window.first_step + skipped + np.arange(steps)
    regimes = [spec.regimes[spec.regime_at(step * spec.step_s)] for step in coming]
    future = smooth(chain.marginals[-1], [regime.transitions for regime in regimes])
    return future, np.array([regime.action_costs for regime in regimes])
