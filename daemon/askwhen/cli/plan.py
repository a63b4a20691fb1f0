"""`askwhen plan`: which steps of one entity's history, or of the time after it, are worth a query."""

import argparse
import json
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from askwhen.cli.history_options import add_history_options, history_model
from askwhen.cli.plan_problem import MODEL_LEARNING, Planned, Problem, committee_chains, pose_problem
from askwhen.config.load import load_config
from askwhen.inference.objectives import named_objective
from askwhen.planning.committee import model_learning_values
from askwhen.planning.conditional import plan_conditional
from askwhen.planning.myopic import myopic_values, plan_myopic
from askwhen.planning.plan import Plan
from askwhen.planning.subset import plan_subset

_PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("config", help="a config with all its numbers")
    add("history", help="readings of one entity; labels and answer columns are not used")
    add("--planner", choices=["myopic", "subset", "conditional"], help="default: the query's, else myopic")
    add(
        "--objective",
        choices=["risk", "confusion", "state-entropy", "path-entropy", MODEL_LEARNING],
        help="default: the query's, else risk",
    )
    add(
        "--budget", type=_not_negative(int), metavar="B", help="ask at most this often (default: only the price limits)"
    )
    add(
        "--price",
        type=_not_negative(float),
        metavar="X",
        help="of a query, in the objective's units (default: its cost)",
    )
    add("--query", help="the query to plan, where the model has several")
    add(
        "--answer",
        action="append",
        default=[],
        metavar="STEP=ANSWER",
        help="an answer that has come in, as in 12=intruder; repeat for each",
    )
    stretch = parser.add_mutually_exclusive_group().add_argument
    stretch(
        "--last", metavar="LENGTH", help="plan only the end of the history: a number of steps, or a time such as 2h"
    )
    stretch("--horizon", metavar="LENGTH", help="schedule this much time after the history, in the filtering form")
    add(
        "--form",
        choices=["smoothing", "filtering"],
        help="whether an answer informs steps on both sides (the default without --horizon) or only later ones",
    )
    add(
        "--committee",
        nargs="+",
        default=[],
        metavar="CONFIG",
        help="other plausible versions of the model: rank steps by what an answer tells about which is right",
    )
    add("--depth", type=_not_negative(int), default=2, help="answers to follow in a decision tree (default: 2)")
    add("--picture", type=_picture_path, metavar="FILE", help="draw belief and value over time, as PNG, SVG or PDF")
    add("--json", action="store_true", help="print values, steps and gain as JSON")
    add_history_options(parser)


def run(options: argparse.Namespace) -> None:
    config = load_config(options.config)
    problem = pose_problem(config, config.model(history_model(config, options)), options)
    planned = _solve(problem, options)
    # Plotting and terminal libraries take longer to import than most plans take to make.
    if options.picture:
        from askwhen.cli.plan_picture import draw_plan

        draw_plan(problem, planned, options.picture)
    if options.json:
        print(json.dumps(_as_json(problem, planned)))
    else:
        from askwhen.cli.plan_text import print_plan

        print_plan(problem, planned, options.depth)


def _solve(problem: Problem, options: argparse.Namespace) -> Planned:
    chain, work, likelihood = problem.chain, problem.work, problem.query.likelihood
    if work.objective == MODEL_LEARNING:
        values, loss = model_learning_values(committee_chains(problem, options), likelihood), None
    else:
        objective = named_objective(work.objective, problem.action_costs, problem.spec.confusion)
        values = myopic_values(chain, objective, likelihood, filtering=work.filtering)
        loss = float(objective.step_losses(chain).sum())
    if work.planner == "myopic":
        return Planned(values, loss, plan_myopic(values, problem.prices if work.budget != 0 else np.inf))
    if work.planner == "subset":
        return Planned(
            values, loss, plan_subset(chain, objective, problem.prices, work.budget, filtering=work.filtering)
        )
    conditional = plan_conditional(chain, objective, problem.prices, work.budget, filtering=work.filtering)
    first = conditional.next_step({})
    return Planned(values, loss, Plan(() if first is None else (first,), conditional.gain), conditional)


def _as_json(problem: Problem, planned: Planned) -> dict[str, object]:
    return {
        "values": [0.0] * problem.skipped + planned.values.tolist(),
        "steps": [problem.skipped + step for step in planned.plan.steps],
        "gain": planned.plan.gain,
        "times": [problem.time(step).isoformat() for step in planned.plan.steps],
        "loss": planned.loss,
        "price": problem.price,
        "query": problem.query.name,
        "planner": problem.work.planner,
        "objective": problem.work.objective,
    }


def _not_negative(kind: Callable[[str], float]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if 0 <= kind(text) < math.inf:
                return kind(text)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} needs to be a {'whole ' if kind is int else ''}number, 0 or more")

    return parse


def _picture_path(text: str) -> Path:
    if Path(text).suffix.lower() not in _PICTURE_SUFFIXES:
        raise argparse.ArgumentTypeError(f"{text!r} needs to end in one of {', '.join(_PICTURE_SUFFIXES)}")
    return Path(text)
