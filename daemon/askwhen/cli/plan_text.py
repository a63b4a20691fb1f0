"""A plan as a table and a decision tree, for a terminal."""

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.tree import Tree

from askwhen.cli.plan_problem import Planned, Problem
from askwhen.inference.chain import Chain
from askwhen.inference.smoother import condition
from askwhen.planning.conditional import ConditionalPlan

_MOST_ROWS = 20
_BAR_WIDTH = 12
_LEAST_BRANCH_CHANCE = 0.01


def print_plan(problem: Problem, planned: Planned, depth: int) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    work, plan = problem.work, planned.plan
    last = problem.skipped + len(problem.chain) - 1
    budget = "" if work.budget is None else f", budget {work.budget}"
    console.print(f"{problem.query.name} for {problem.entity!r}, steps {problem.skipped} to {last}", style="bold")
    form = "filtering" if work.filtering else "smoothing"
    console.print(f"{work.planner}, {form}, {work.objective} in {problem.unit}, price {problem.price:.4g}{budget}")
    console.print(_table(problem, planned))
    if planned.loss is not None:
        console.print(f"With no query the {work.objective} is {planned.loss:.4g}.")
    if not plan.steps:
        console.print("Ask nothing: " + ("the budget is 0." if work.budget == 0 else "no plan repays its price."))
        return
    console.print(f"The plan is expected to gain {plan.gain:.4g} after its price.")
    if planned.conditional:
        tree = Tree(f"Ask about {_step_name(problem, plan.steps[0])}")
        _grow(tree, problem, planned.conditional, problem.chain, {}, 1.0, depth)
        console.print(tree)
    elif work.planner == "subset":
        console.print(f"Steps to ask about: {', '.join(str(problem.skipped + step) for step in plan.steps)}.")
    else:
        console.print(f"Ask about {_step_name(problem, plan.steps[0])}, then plan again with --answer STEP=ANSWER.")


def _table(problem: Problem, planned: Planned) -> Table:
    values, asked = planned.values, planned.plan.steps
    # A long window is shown by the best step of each part, since neighbouring steps are worth much the same.
    parts = np.array_split(np.arange(len(values)), min(len(values), _MOST_ROWS))
    shown = sorted({*asked, *(int(part[values[part].argmax()]) for part in parts if not np.isin(part, asked).any())})
    caption = None if len(shown) == len(values) else f"{len(shown)} of {len(values):,} steps; --json has every value"
    table = Table(box=box.SIMPLE_HEAD, caption=caption, caption_justify="left", pad_edge=False, collapse_padding=True)
    for heading in ("step", "time", "likeliest", "chance", "value", "", "plan"):
        table.add_column(heading, justify="right" if heading in ("step", "chance", "value") else "left")
    highest = max(values.max(), 1e-9)
    for step in shown:
        belief = problem.chain.marginals[step]
        table.add_row(
            str(problem.skipped + step),
            f"{problem.time(step):%Y-%m-%d %H:%M:%S}",
            problem.spec.states[belief.argmax()],
            f"{belief.max():.0%}",
            f"{values[step]:z.4f}",
            "#" * round(_BAR_WIDTH * values[step] / highest),
            "ask" if step in asked else "",
            style="bold" if step in asked else None,
        )
    return table


def _grow(
    tree: Tree,
    problem: Problem,
    plan: ConditionalPlan,
    chain: Chain,
    answers: dict[int, int],
    chance: float,
    depth: int,
) -> None:
    """Add a branch for each likely answer to the plan's next query."""
    step = plan.next_step(answers)
    if step is None or not depth:
        return
    belief = chain.marginals[step]
    likely = chance * belief >= _LEAST_BRANCH_CHANCE
    for state in np.flatnonzero(likely).tolist():
        known = answers | {step: state}
        following = plan.next_step(known)
        then = "stop" if following is None else f"ask about {_step_name(problem, following)}"
        branch = tree.add(f"{problem.spec.states[state]} ({belief[state]:.0%}): {then}")
        after = condition(chain, step, np.eye(len(belief))[state])
        _grow(branch, problem, plan, after, known, chance * belief[state], depth - 1)
    if (rest := belief[~likely].sum()) >= _LEAST_BRANCH_CHANCE / 2:
        tree.add(f"rarer answers ({rest:.0%}): plan again with --answer")


def _step_name(problem: Problem, step: int) -> str:
    return f"step {problem.skipped + step} ({problem.time(step):%H:%M:%S})"
