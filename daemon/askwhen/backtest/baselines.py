"""What simple rules would cost: never asking, a timer, and a threshold on risk. Each is tuned in hindsight."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from askwhen.arrays import Bools, Floats, Ints
from askwhen.backtest.history_data import History
from askwhen.backtest.score import Score, label_costs
from askwhen.backtest.smoothing import answer_likelihoods, asks_about_past, look_back
from askwhen.backtest.steps import Steps
from askwhen.backtest.tables import Moment, moments, rescaled
from askwhen.config.fields import format_duration
from askwhen.specs.model import ModelSpec

_PERIODS_STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1440)
_SHARES_OF_TOP_RISK = (0.003, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.27, 0.35, 0.43, 0.52, 0.62, 0.75, 0.9)
# On a longer history the rules are tuned on some of the entities, and the winners then run on all.
_TUNING_STEPS = 100_000


class Rule(NamedTuple):
    """Ask when at least `period_steps` have passed since the last time, and the risk is above `threshold`."""

    family: str
    query: int = 0
    period_steps: int = 1
    threshold: float = -np.inf
    uses_sensors: bool = True


def run_baselines(spec: ModelSpec, history: History, steps: Steps, answers: Ints) -> dict[str, Score]:
    """The best of each family, by its name: never, timer and threshold."""
    rules, everyone = _candidates(spec), np.ones(len(history.entities), bool)
    sizes = np.bincount(steps.entity[steps.labels >= 0], minlength=len(everyone))
    shuffled = np.random.default_rng(0).permutation(len(sizes))
    sample = np.zeros_like(everyone)
    sample[shuffled[: sizes[shuffled].cumsum().searchsorted(_TUNING_STEPS) + 1]] = True
    if 2 * sizes[sample].sum() < sizes.sum():
        rules = [rule for rule, _ in _winners(rules, score_rules(spec, history, steps, answers, rules, sample))]
    return {
        rule.family: won for rule, won in _winners(rules, score_rules(spec, history, steps, answers, rules, everyone))
    }


def _winners(rules: Sequence[Rule], scores: Sequence[Score]) -> Iterable[tuple[Rule, Score]]:
    best: dict[str, tuple[Rule, Score]] = {}
    for rule, score in zip(rules, scores, strict=True):
        if rule.family not in best or score.cost < best[rule.family][1].cost:
            best[rule.family] = rule, score
    return best.values()


def _candidates(spec: ModelSpec) -> list[Rule]:
    doubts = np.random.default_rng(0).dirichlet(np.full(len(spec.states), 0.3), 2000)
    top_risk = max((doubts @ _regrets(regime.action_costs).T).min(axis=1).max() for regime in spec.regimes)
    rules = [Rule("never", threshold=np.inf)]
    for query in range(len(spec.queries)):
        for uses_sensors in (False, True):
            rules += [Rule("timer", query, period, uses_sensors=uses_sensors) for period in _PERIODS_STEPS]
        rules += [Rule("threshold", query, threshold=share * top_risk) for share in _SHARES_OF_TOP_RISK]
    return rules


def _regrets(action_costs: Floats) -> Floats:
    regrets: Floats = action_costs - action_costs.min(axis=0)
    return regrets


def score_rules(
    spec: ModelSpec, history: History, steps: Steps, answers: Ints, rules: Sequence[Rule], chosen: Bools
) -> list[Score]:
    """Run all the rules side by side over the `chosen` entities."""
    panel = _Panel(spec, history, steps, answers, rules)
    filtered = ((moment, panel.step(moment)) for moment in moments(spec, history, steps, chosen))
    costs, labels = label_costs(spec), steps.labels
    totals = np.zeros(len(rules))
    for moment, beliefs, columns in _scored_beliefs(spec, filtered, panel.blind, len(history.entities)):
        expected = beliefs.reshape(-1, len(spec.states)) @ spec.regimes[moment.regime].action_costs.T
        actions = expected.argmin(axis=1).reshape(len(beliefs), -1)
        totals[columns] += costs[moment.regime][labels[moment.cells, None], actions].sum(axis=0)
    labelled = int((chosen[steps.entity] & (steps.labels >= 0)).sum())
    rates = (panel.counts.sum(axis=0) / labelled).tolist()
    return [
        Score(float(total) / labelled, rate and rate * spec.queries[rule.query].cost, rate, _setting(spec, rule))
        for rule, total, rate in zip(rules, totals, rates, strict=True)
    ]


def _scored_beliefs(
    spec: ModelSpec, filtered: Iterable[tuple[Moment, Floats]], blind: Bools, entity_count: int
) -> Iterable[tuple[Moment, Floats, Bools | slice]]:
    """The beliefs on which actions are judged, and the rules that they belong to."""
    if not asks_about_past(spec):
        yield from ((moment, beliefs, slice(None)) for moment, beliefs in filtered)
        return
    kept = list(filtered)
    sensed = [(moment, beliefs[:, ~blind]) for moment, beliefs in kept]
    yield from ((moment, beliefs, ~blind) for moment, beliefs in look_back(sensed, entity_count))
    if blind.any():
        unsensed = [(moment._replace(transitions=moment.sensorless), beliefs[:, blind]) for moment, beliefs in kept]
        yield from ((moment, beliefs, blind) for moment, beliefs in look_back(unsensed, entity_count))


def _setting(spec: ModelSpec, rule: Rule) -> str:
    if rule.family == "never":
        return ""
    name = spec.queries[rule.query].name
    if rule.family == "threshold":
        return f"{name} at a risk above {rule.threshold:.3g}"
    sensors = "with sensors" if rule.uses_sensors else "no sensors"
    return f"{name} every {format_duration(rule.period_steps * spec.step_s)}, {sensors}"


class _Panel:
    """A belief per [entity, rule]. Rules wait for answers as the engine does, but know no limits."""

    def __init__(self, spec: ModelSpec, history: History, steps: Steps, answers: Ints, rules: Sequence[Rule]) -> None:
        shape = (len(history.entities), len(rules))
        self.blind = np.array([not rule.uses_sensors for rule in rules])
        self.counts = np.zeros(shape, np.int64)
        self._blind_rules = np.flatnonzero(self.blind)
        self._regrets = [_regrets(regime.action_costs) for regime in spec.regimes]
        self._queries = np.array([rule.query for rule in rules])
        self._thresholds = np.array([rule.threshold for rule in rules])
        self._askable = steps.labels >= 0
        self._answers, self._told = answers, answer_likelihoods(spec)
        delays = np.array([round(query.takes_s / spec.step_s) for query in spec.queries] or [0])[self._queries]
        self._periods = np.maximum([rule.period_steps for rule in rules], delays)
        self._delays = delays if delays.any() and not asks_about_past(spec) else None
        self._free_from = np.full(shape, -np.inf)
        self._beliefs = np.tile(spec.initial, (*shape, 1))
        if self._delays is not None:
            self._arrivals = np.full(shape, np.inf)
            self._informed = self._beliefs.copy()  # with the answer that is still on its way

    def step(self, moment: Moment) -> Floats:
        entities = moment.entities
        beliefs = informed = self._filtered(self._beliefs, moment)
        if self._delays is not None:
            informed = self._filtered(self._informed, moment)
            self._receive(moment, beliefs, informed)
        risks = (self._regrets[moment.regime] @ beliefs.reshape(-1, beliefs.shape[-1]).T).min(axis=0)
        wanted = (risks.reshape(len(entities), -1) > self._thresholds) & self._askable[moment.cells, None]
        places, rules = (wanted & (self._free_from.take(entities, axis=0) <= moment.step)).nonzero()
        if len(rules):
            asked = entities[places], rules
            self.counts[asked] += 1
            self._free_from[asked] = moment.step + self._periods[rules]
            queries = self._queries[rules]
            told = self._told[queries, self._answers[moment.cells[places], queries]]
            informed[places, rules] = rescaled(informed[places, rules] * told)
            if self._delays is not None:
                self._arrivals[asked] = moment.step + self._delays[rules]
                self._receive(moment, beliefs, informed)
        if self._delays is not None:
            self._informed[entities] = informed
        self._beliefs[entities] = beliefs
        return beliefs

    def _filtered(self, held: Floats, moment: Moment) -> Floats:
        before = held.take(moment.entities, axis=0)
        beliefs = moment.forward(before)
        beliefs[:, self._blind_rules] = before.take(self._blind_rules, axis=1) @ moment.sensorless
        return beliefs

    def _receive(self, moment: Moment, beliefs: Floats, informed: Floats) -> None:
        np.copyto(beliefs, informed, where=(self._arrivals[moment.entities] <= moment.step)[..., None])
