"""`askwhen plan` on the umbrella example, whose values are known."""

import json

import numpy as np
import pytest
from pytest import approx
from tests.support.enumeration import bits, umbrella

from askwhen.cli.main import main
from askwhen.inference.objectives import Risk
from askwhen.inference.smoother import smooth
from askwhen.inference.tables import hmm_tables
from askwhen.planning.committee import model_learning_values
from askwhen.planning.conditional import plan_conditional
from askwhen.planning.subset import plan_subset

CONFIG = """
models:
  weather:
    step: 1h
    states: [rain, dry]
    initial: [0.5, 0.5]
    transitions: [[0.7, 0.3], [0.3, 0.7]]
    sensors:
      umbrella: {kind: sample, values: [yes, no], likelihood: [[0.9, 0.1], [0.2, 0.8]]}
    actions: {say_rain: [0, 1], say_dry: [1, 0]}
    queries:
      look: {cost: 0.15}
"""
GUESS = "      guess: {cost: 0.01, answers: [wet, not], likelihood: [[0.8, 0.2], [0.1, 0.9]]}\n"
HISTORY = "time,entity,umbrella,state,look\n" + "".join(
    f"2026-03-02T0{hour}:00:00Z,[red]$door_$,{seen},dry,dry\n"
    for hour, seen in enumerate(["yes", "yes", "no", "yes", "yes"])
)
PRIOR, TRANSITIONS, LIKELIHOODS = umbrella()
CHAIN, RISK = smooth(PRIOR, hmm_tables(TRANSITIONS, LIKELIHOODS)), Risk(1 - np.eye(2))


@pytest.fixture
def run(tmp_path, capsys):
    def run(*arguments, config=CONFIG, history=HISTORY, status=0):
        (tmp_path / "config.yaml").write_text(config)
        (tmp_path / "history.csv").write_text(history)
        try:
            code = main(["plan", str(tmp_path / "config.yaml"), str(tmp_path / "history.csv"), *map(str, arguments)])
        except SystemExit as refusal:
            code = refusal.code
        out, err = capsys.readouterr()
        assert code == status, err
        return err if status else json.loads(out) if "--json" in arguments else out

    return run


@pytest.mark.parametrize(
    ("objective", "values"),
    [
        ("path-entropy", [0.56469138, 0.67915945, 0.89024729]),
        ("state-entropy", [0.61650598, 0.77067962, 0.97848009]),
        ("confusion", [0.25631373, 0.33485126, 0.45590768]),
        ("risk", [0.13266111, 0.17958095, 0.30748358]),
    ],
)
@pytest.mark.parametrize("planner", ["myopic", "subset", "conditional"])
def test_one_query_at_the_querys_cost(run, planner, objective, values):
    plan = run("--planner", planner, "--objective", objective, "--budget", 1, "--json")
    assert plan["values"] == approx(values + values[1::-1], abs=1e-8)
    assert plan["steps"] == [2]
    assert plan["gain"] == approx(values[2] - 0.15, abs=1e-8)


@pytest.mark.parametrize("planner", ["myopic", "subset", "conditional"])
@pytest.mark.parametrize("limit", [("--budget", 0), ("--price", 5)])
def test_asking_nothing(run, planner, limit):
    plan = run("--planner", planner, *limit, "--json")
    assert (plan["steps"], plan["gain"]) == ([], 0)
    assert "Ask nothing" in run("--planner", planner, *limit)


def test_only_the_price_limits(run):
    subset, conditional = plan_subset(CHAIN, RISK, 0.1), plan_conditional(CHAIN, RISK, 0.1)
    assert len(subset.steps) > 1
    plan = run("--planner", "subset", "--price", 0.1, "--json")
    assert (plan["steps"], plan["gain"]) == (list(subset.steps), approx(subset.gain))
    plan = run("--planner", "conditional", "--price", 0.1, "--json")
    assert (plan["steps"], plan["gain"]) == ([conditional.next_step({})], approx(conditional.gain))


def test_table_tree_and_picture_keep_names_as_text(run, tmp_path):
    plan = plan_conditional(CHAIN, RISK, 0.1)
    first = plan.next_step({})
    text = run("--planner", "conditional", "--price", 0.1, "--picture", tmp_path / "plan.svg")
    assert "[red]$door_$" in text
    assert "0.3075" in text
    assert f"Ask about step {first} " in text
    assert f"dry ({CHAIN.marginals[first, 1]:.0%}): ask about step {plan.next_step({first: 1})} " in text
    assert "[red]$door_$" in (tmp_path / "plan.svg").read_text()


def test_steps_count_from_the_first_whatever_is_planned(run):
    gap = HISTORY.replace("T04", "T07")
    assert len(run("--json", history=gap)["values"]) == 8
    plan = run("--last", "3h", "--json")
    assert plan["values"] == approx([0, 0, 0.30748358, 0.17958095, 0.13266111])
    assert (plan["steps"], plan["times"]) == ([2], ["2026-03-02T02:00:00+00:00"])


def test_a_horizon_schedules_the_coming_steps(run):
    expected = plan_subset(smooth(CHAIN.marginals[-1], [TRANSITIONS] * 6), RISK, 0.15, 2, filtering=True)
    plan = run("--planner", "subset", "--horizon", "6h", "--budget", 2, "--json")
    assert (plan["steps"], plan["gain"]) == ([5 + step for step in expected.steps], approx(expected.gain))
    assert len(plan["values"]) == 11
    quiet = CONFIG.replace("cost: 0.15", 'cost: 0.15, quiet_hours: "05:00-09:00"')
    assert run("--planner", "subset", "--horizon", 6, "--json", config=quiet)["steps"] == [9, 10]


def test_the_filtering_form_leaves_earlier_steps_alone(run):
    values = run("--objective", "state-entropy", "--form", "filtering", "--json")["values"]
    assert values[-1] == approx(bits(CHAIN.marginals[-1]))


def test_an_answer_changes_the_next_question(run):
    dry, rain = (run("--answer", f"2={state}", "--json") for state in ("dry", "rain"))
    assert dry["values"][2] == approx(0)
    assert dry["steps"]
    assert not rain["steps"]


def test_a_noisy_query(run):
    plan = run("--query", "guess", "--objective", "path-entropy", "--json", config=CONFIG + GUESS)
    query = np.array([[0.8, 0.2], [0.1, 0.9]])
    assert plan["values"] == approx(
        [bits(belief @ query) - belief @ list(map(bits, query)) for belief in CHAIN.marginals]
    )


def test_a_committee(run, tmp_path):
    (tmp_path / "other.yaml").write_text(CONFIG.replace("[[0.7, 0.3], [0.3, 0.7]]", "[[0.9, 0.1], [0.1, 0.9]]"))
    other = smooth(PRIOR, hmm_tables([[0.9, 0.1], [0.1, 0.9]], LIKELIHOODS))
    plan = run("--committee", tmp_path / "other.yaml", "--price", 0, "--json")
    assert (plan["values"], plan["steps"]) == (approx(model_learning_values([CHAIN, other])), [2])
    (tmp_path / "other.yaml").write_text(CONFIG.replace("1h", "2h"))
    assert "same step and states" in run("--committee", tmp_path / "other.yaml", status=2)


@pytest.mark.parametrize(
    ("arguments", "files", "message"),
    [
        ([], {"config": CONFIG + GUESS}, "add --query with one of look, guess"),
        (["--query", "guess", "--planner", "subset"], {"config": CONFIG + GUESS}, "use the myopic planner"),
        ([], {"history": HISTORY + "2026-03-02T05:00:00Z,other,no,,\n"}, "add --entity"),
        (["--planner", "conditional"], {"history": HISTORY.replace("03-02T04", "09-02T04")}, "--last"),
        ([], {"config": CONFIG.replace("1h", "1s"), "history": HISTORY.replace("03-02T04", "09-02T04")}, "wrong date"),
        (["--horizon", "soon"], {}, "--horizon is 'soon'"),
        (["--horizon", 10**30], {}, "shorten --horizon"),
        (["--last", 0], {}, "--last is '0'"),
        (["--answer", "9=dry"], {}, "from 0 to 4"),
        (["--answer", "1=snow"], {}, "rain, dry"),
        (["--price", "nan"], {}, "0 or more"),
        (["--budget", "1.5"], {}, "whole number"),
        (["--picture", "plan.doc"], {}, ".png"),
        (["--objective", "model-learning"], {}, "--committee"),
    ],
)
def test_bad_input_names_the_fix(run, arguments, files, message):
    assert message in run(*arguments, **files, status=2)
