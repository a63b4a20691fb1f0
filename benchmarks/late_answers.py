"""Planning for slow and missing answers, or as if they were instant: python -m benchmarks.late_answers DATA"""

import argparse
from pathlib import Path

from benchmarks.drawn import draw_history, with_query
from threadpoolctl import threadpool_limits

from askwhen.backtest.answers import draw_answers
from askwhen.backtest.replay import Player
from askwhen.backtest.score import score
from askwhen.backtest.steps import group_steps
from askwhen.config.load import load_config
from askwhen.engine.engine import Engine


def compare(config, entities, steps, takes_steps=10, answer_chance=0.8, seed=0):
    """The scores of an engine that knows how answers come and of one that does not, in the same slow world."""
    ((name, spec),) = config.site.models.items()
    instant = with_query(config, expires=f"{(takes_steps + 1) * spec.step_s:g}s")
    slow = with_query(instant, takes=f"{takes_steps * spec.step_s:g}s", answer_chance=answer_chance)
    world, history = slow.site.models[name], draw_history(config, entities, steps, seed)
    cells = group_steps(world, history)
    answers = draw_answers(world, history, cells, seed)
    replays = [Player(Engine(told.site), world, history, cells, answers).play() for told in (slow, instant)]
    return [score(world, cells, replay.actions, replay.query_counts) for replay in replays]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds exact/")
    print(
        "| Model | Planned for it | As if instant | Ratio | Queries a step, each way |\n| --- | --- | --- | --- | --- |"
    )
    for folder in sorted((parser.parse_args().data / "exact").iterdir()):
        aware, naive = compare(load_config(folder / "config.yaml"), entities=500, steps=2000)
        rates = f"{aware.queries_per_step:.4f}, {naive.queries_per_step:.4f}"
        print(f"| {folder.name} | {aware.cost:.4f} | {naive.cost:.4f} | {aware.cost / naive.cost:.3f} | {rates} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
