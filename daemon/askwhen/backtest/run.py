"""A backtest from start to end."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from askwhen.arrays import Floats, Ints
from askwhen.backtest.answers import draw_answers
from askwhen.backtest.baselines import run_baselines
from askwhen.backtest.history_data import History
from askwhen.backtest.replay import Player, Progress, Replay
from askwhen.backtest.score import Score, score
from askwhen.backtest.smoothing import asks_about_past, smoothed_timeline
from askwhen.backtest.steps import Steps, group_steps
from askwhen.engine.engine import Engine
from askwhen.errors import InputError
from askwhen.specs.model import ModelSpec, SiteSpec


@dataclass(frozen=True, eq=False)
class Backtest:
    spec: ModelSpec
    history: History
    steps: Steps
    answers: Ints  # [cell, query]: what each would have been told
    replay: Replay
    beliefs: Floats  # [cell, state]: as scored, so smoothed where the model asks about the past
    actions: Ints  # [cell]: likewise
    engine: Score
    baselines: dict[str, Score]  # never, timer and threshold
    final_engine: Engine  # as the history left it

    @property
    def labelled_steps(self) -> int:
        return int((self.steps.labels >= 0).sum())

    @cached_property
    def days(self) -> float:
        """From the first label to the last, less any gap of over a day in which nothing could be asked."""
        gaps_s = np.diff(self.steps.step[self.steps.labels >= 0]) * self.spec.step_s
        return float(np.where(gaps_s > 86400, self.spec.step_s, gaps_s).sum() + self.spec.step_s) / 86400

    def queries_a_day(self, score: Score) -> float:
        """Over all entities together."""
        return score.queries_per_step * self.labelled_steps / self.days


def run_backtest(
    site: SiteSpec,
    model: str,
    history: History,
    *,
    baselines: bool = True,
    seed: int = 0,
    price_factor: float | None = None,
    progress: Progress | None = None,
) -> Backtest:
    """Drive a new engine through the history. `price_factor` takes the place of the model's own."""
    if not (history.labels >= 0).any():
        raise InputError("the history has no labels, so there is nothing to score; fill in its state column")
    if len(history.entities) > site.max_entities:
        problem = f"the history has {len(history.entities):,} entities and the config allows {site.max_entities:,}"
        raise InputError(f"{problem}; raise limits.entities")
    spec = site.models[model]
    if price_factor is not None:
        spec = replace(spec, price_factor=price_factor)
    steps = group_steps(spec, history)
    answers = draw_answers(spec, history, steps, seed)
    engine = Engine(replace(site, models={model: spec}))
    replay = Player(engine, spec, history, steps, answers).play(progress)
    beliefs, actions = replay.beliefs, replay.actions
    if asks_about_past(spec):
        beliefs, actions = smoothed_timeline(spec, history, steps, answers, replay.answered)
    others = run_baselines(spec, history, steps, answers) if baselines else {}
    scored = score(spec, steps, actions, replay.query_counts)
    return Backtest(spec, history, steps, answers, replay, beliefs, actions, scored, others, engine)
