"""A history made ready to be played: its steps, and what each query would be told."""

from typing import NamedTuple

from askwhen.backtest.answers import draw_answers
from askwhen.backtest.history import History
from askwhen.backtest.steps import group_steps
from askwhen.specs.model import ModelSpec


class Reply(NamedTuple):
    query: int
    cell: int | None  # the step of the history that the request is about
    answer: str | None  # None where nobody answers
    takes_s: float


class Script:
    def __init__(self, model: ModelSpec, history: History, seed: int = 0) -> None:
        self.model, self.history = model, history
        self.steps = group_steps(model, history)
        self.answers = draw_answers(model, history, self.steps, seed)
        self.entity_index = {name: index for index, name in enumerate(history.entities)}
        self._query_index = {query.name: index for index, query in enumerate(model.queries)}

    def reply_to(self, entity: str, query_name: str, about_s: float) -> Reply | None:
        """None for a request that is not about this history's entities."""
        if entity not in self.entity_index or query_name not in self._query_index:
            return None
        index, step = self._query_index[query_name], self.model.step_at(about_s)
        first, stop = self.steps.step.searchsorted([step, step + 1]).tolist()
        cell = first + int(self.steps.entity[first:stop].searchsorted(self.entity_index[entity]))
        query = self.model.queries[index]
        if cell == stop or self.steps.entity[cell] != self.entity_index[entity]:
            return Reply(index, None, None, query.takes_s)
        code = self.answers[cell, index]
        return Reply(index, cell, query.answers[code] if code >= 0 else None, query.takes_s)
