"""`askwhen backtest`, as a user calls it."""

import csv
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from benchmarks.drawn import draw_history
from tests.support.backtests import ROOM, room_config

from askwhen.backtest.history_write import write_history
from askwhen.cli.main import main

COMMAND = ["backtest", "room.yaml", "history.csv"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("room.yaml").write_text(ROOM)
    config = room_config()
    history = draw_history(config, entities=5, steps=80)
    history.labels[::7] = -1
    write_history(Path("history.csv"), history, config.site.models["room"])


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def read_rows(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def test_the_trace_has_each_labelled_step_and_adds_up_to_the_cost(capsys):
    edit("history.csv", ":00Z", ":00+01:00")
    assert main([*COMMAND, "--trace", "trace.csv", "--json"]) == 0
    summary, trace = json.loads(capsys.readouterr().out), read_rows("trace.csv")
    labelled = [row for row in read_rows("history.csv") if row["state"]]
    assert list(trace[0]) == ["time", "entity", "action", "query"]
    assert [(row["time"], row["entity"]) for row in trace] == [(row["time"], row["entity"]) for row in labelled]
    wrong = {("setback", "occupied"): 3, ("condition", "empty"): 1}
    loss = sum(wrong.get((done["action"], row["state"]), 0) for done, row in zip(trace, labelled, strict=True))
    asked = sum(row["query"] == "look" for row in trace)
    assert summary["queries"] == {"look": asked}
    assert summary["cost"] == pytest.approx((loss + 0.5 * asked) / len(labelled))
    assert summary["queries_per_day"] == pytest.approx(asked * 1440 / 80)
    assert list(summary["baselines"]) == ["never", "timer", "threshold"]


def test_the_trace_holds_no_spreadsheet_formula():
    for old, new in {"e0": "=1+1", "e1": "-A1*2", "e2": "+4930123"}.items():
        edit("history.csv", f",{old},", f",{new},")
    assert main([*COMMAND, "--trace", "trace.csv", "--no-baselines"]) == 0
    assert {row["entity"] for row in read_rows("trace.csv")} == {"'=1+1", "'-A1*2", "+4930123", "e3", "e4"}


def test_the_printed_price_factor_gives_the_same_run_again(capsys):
    assert main([*COMMAND, "--budget", "1000", "--trace", "budget.csv"]) == 0
    output = capsys.readouterr().out
    assert "Best threshold" in output
    edit("room.yaml", "step: 1m", "step: 1m\n    " + re.search(r"`(price_factor: .*?)`", output)[1])
    assert main([*COMMAND, "--trace", "again.csv", "--json"]) == 0
    assert 0 < json.loads(capsys.readouterr().out)["queries_per_day"] <= 1000
    assert read_rows("again.csv") == read_rows("budget.csv")


def test_the_report_stands_alone_and_shows_names_as_text():
    name = "<script>alert(1)</script> $x^$ & 会議室"
    edit("history.csv", ",e1,", f",{name},")
    assert main([*COMMAND, "--report", "report.html", "--entity", name]) == 0
    tags, links, texts = [], [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append(tag)
            links.extend(value for key, value in attributes if key.endswith(("src", "href")))

        def handle_data(self, data):
            texts.append(data)

    Reader().feed(Path("report.html").read_text(encoding="utf-8"))
    assert tags.count("svg") == 3
    assert "script" not in tags
    assert all(link.startswith("#") for link in links)
    assert {name, "Errors against queries", "Calibration", "Best timer"} <= set(texts)


def test_a_model_with_no_queries_is_still_scored(capsys):
    Path("room.yaml").write_text(ROOM.partition("    queries:")[0])
    assert main([*COMMAND, "--json", "--report", "report.html"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["cost"] == pytest.approx(summary["baselines"]["never"]["cost"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--trace", "history.csv"], "would overwrite the history"),
        (["--trace", "out", "--report", "out"], "would overwrite the trace"),
        (["--report", "missing/report.html"], "a folder that exists"),
        (["--column", "state="], "has no labels"),
    ],
)
def test_mistakes_are_named(options, message, capsys):
    assert main([*COMMAND, *options]) == 2
    assert message in capsys.readouterr().err
