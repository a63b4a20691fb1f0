import re

import pytest
from benchmarks.drawn import draw_history

from askwhen.backtest.run import run_backtest
from askwhen.cli.main import main
from askwhen.config.load import load_config

CONFIG = """
models:
  pump:
    step: 1m
    window: 20m
    states: [fine, worn]
    transitions: [[0.98, 0.02], [0.05, 0.95]]
    sensors:
      noise: {values: [soft, loud], likelihood: [[0.7, 0.3], [0.4, 0.6]]}
    actions: {run: [0, 5], service: [2, 0]}
    queries:
      inspect: {%s}
"""


@pytest.fixture
def check(tmp_path, capsys):
    def check(text, status=0):
        (tmp_path / "site.yaml").write_text(text)
        assert main(["check", str(tmp_path / "site.yaml")]) == status
        return "".join(capsys.readouterr())

    return check


def figure(report, label):
    return float(re.search(rf"{label} +([\d.,]+)\n", report)[1].replace(",", ""))


def test_the_forecast_agrees_with_a_backtest(check, tmp_path):
    report = check(CONFIG % "cost: 2, when: observed")
    config = load_config(tmp_path / "site.yaml")
    result = run_backtest(config.site, "pump", draw_history(config, 100, 600, 0))
    assert figure(report, "inspect queries") == pytest.approx(1440 * result.engine.queries_per_step, rel=0.05)
    assert figure(report, "cost") == pytest.approx(1440 * result.engine.cost, rel=0.05)
    assert figure(report, "cost if never asking") == pytest.approx(1440 * result.baselines["never"].cost, rel=0.05)
    assert "warning" not in report


@pytest.mark.parametrize(
    ("query", "warning"),
    [
        ("cost: 500", "inspect is never worth asking"),
        ("cost: 500, about: past", "inspect is never worth asking"),
        ("cost: 0.001", "inspect is almost always worth asking"),
        ("cost: 2, per_day: 5", "inspect is limited to 5 a day"),
    ],
)
def test_warnings(check, query, warning):
    assert f"warning: {warning}" in check(CONFIG % query)


def test_a_resting_belief_in_the_ask_region_is_reported_with_its_prompts(check):
    report = check(CONFIG % "cost: 0.001, cooldown: 1h")
    assert re.search(r"at the resting belief: .* gets 24 prompts a day", report)


def test_queries_about_the_past_are_predicted(check):
    assert 0 < figure(check(CONFIG % "cost: 2, about: past"), "inspect queries") < 1440 / 3


def test_an_action_that_is_never_best_is_reported(check):
    assert "action scrap is never best" in check((CONFIG % "cost: 2").replace("run:", "scrap: 9, run:"))


def test_a_config_without_numbers_says_what_fit_must_learn(check):
    report = check("models: {room: {step: 5m, states: [empty, full], sensors: {co2: {kind: sample}}}}")
    assert "is valid" in report
    assert "must learn: transitions, sensors.co2" in report


def test_a_mistake_exits_with_2(check):
    assert "line 12: models.pump.queries.inspect.cots" in check(CONFIG % "cots: 2", status=2)
