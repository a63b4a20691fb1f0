"""The trace: what was done at each labelled step."""

from pathlib import Path

import numpy as np
import polars as pl

from askwhen.arrays import Ints
from askwhen.backtest.history_data import History
from askwhen.backtest.steps import Steps
from askwhen.specs.model import ModelSpec

# A name that a spreadsheet would run. Plain numbers, such as +4930123, stay as the history has them.
_FORMULA = r"^\s*([=@]|[+-].*[^\d\s.-])"


def write_trace(path: Path, spec: ModelSpec, history: History, steps: Steps, actions: Ints, queries: Ints) -> None:
    """`actions` and `queries` are [cell], with -1 for no query. Rows keep the history's order and spelling."""
    rows = np.sort(steps.label_rows[steps.labels >= 0])
    cells = steps.row_cells[rows]
    entities = pl.Series(history.entities, dtype=pl.String).str.replace(_FORMULA, "'$0")
    columns = {
        "time": pl.Series(history.time_texts, dtype=pl.String).gather(rows),
        "entity": entities.gather(history.entity[rows]),
        "action": pl.Series(spec.actions, dtype=pl.String).gather(actions[cells]),
        "query": pl.Series([*(query.name for query in spec.queries), None], dtype=pl.String).gather(queries[cells]),
    }
    with path.open("wb") as file:
        pl.DataFrame(columns).write_csv(file)
