import asyncio
import json
import math
import re
import runpy
import sys
from contextlib import asynccontextmanager
from urllib.parse import urlencode

import pytest
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML
from tests.support.broker import free_port
from tests.support.daemon import Http, running, until, watching, write_config
from tests.support.models import login_site
from tests.support.tools import DEPLOY, ROOT, need, run_tool

DASHBOARD = DEPLOY / "grafana/dashboards/askwhen.json"
PROMETHEUS = DEPLOY / "prometheus"
RULES = [rule for group in YAML(typ="safe").load(PROMETHEUS / "alerts.yml")["groups"] for rule in group["rules"]]
MANUAL = ROOT / "docs/monitoring.md"


def test_the_config_and_the_rules_pass_promtool():
    assert f"{len(RULES)} rules found" in run_tool("promtool", "check", "config", PROMETHEUS / "prometheus.yml")
    assert "SUCCESS" in run_tool("promtool", "test", "rules", PROMETHEUS / "alerts_test.yml")


def test_each_alert_is_shown_both_quiet_and_firing_and_has_a_runbook_entry():
    tests = YAML(typ="safe").load(PROMETHEUS / "alerts_test.yml")["tests"]
    shown = {(case["alertname"], "exp_alerts" in case) for test in tests for case in test["alert_rule_test"]}
    assert shown == {(rule["alert"], fires) for rule in RULES for fires in (False, True)}
    assert re.findall(r"^### (Askwhen\w+)", MANUAL.read_text(), re.MULTILINE) == [rule["alert"] for rule in RULES]


def test_the_dashboard_is_what_grafanas_sdk_builds():
    pytest.importorskip("grafana_foundation_sdk")
    build = runpy.run_path(DEPLOY / "grafana/build_dashboard.py")["build"]
    assert json.loads(build()) == json.loads(DASHBOARD.read_text())


async def test_metrics_follow_the_conventions_and_are_documented_and_exist_before_an_alert_needs_them(broker, tmp_path):
    config = write_config(tmp_path, broker, login_site(metrics={"entities": ["login/ada"]}))
    async with running(config) as http, watching(broker) as bus:
        await bus.publish("askwhen/obs/login/ada", {"risk": "low"})
        await http.observed("login", "ada", 1)
        text = (await http.call("GET", "/metrics"))[1]
    exported = set(re.findall(r"^# TYPE (askwhen_\w+)", text, re.MULTILINE))
    assert exported == set(re.findall(r"^\| `(askwhen_\w+)", MANUAL.read_text(), re.MULTILINE))
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    for name, matchers in re.findall(r"(askwhen_\w+)(?:\{(.*?)\})?", " ".join(rule["expr"] for rule in RULES)):
        labels = [sample.labels for sample in samples if sample.name == name]
        assert labels, name
        for label, values in re.findall(r'(\w+)!?=~?"(.*?)"', matchers):
            assert set(values.split("|")) <= {each[label] for each in labels}
    assert run_tool("promtool", "check", "metrics", input=text) == ""


@asynccontextmanager
async def process(log, *command):
    with log.open("wb") as output:
        started = await asyncio.create_subprocess_exec(*map(str, command), stdout=output, stderr=output)
    try:
        yield started
    finally:
        if started.returncode is None:
            started.terminate()
        await started.wait()


async def test_every_dashboard_query_returns_numbers_from_a_prometheus_that_scrapes_the_demo(tmp_path):
    program, demo_address, prometheus = need("prometheus"), f"127.0.0.1:{free_port()}", Http(free_port())
    config = (PROMETHEUS / "prometheus.yml").read_text().replace("15s", "500ms").replace("askwhen:9464", demo_address)
    (tmp_path / "prometheus.yml").write_text(config.replace("alerts.yml", str(PROMETHEUS / "alerts.yml")))
    panels = json.loads(DASHBOARD.read_text())["panels"]
    waiting = {target["expr"] for panel in panels for target in panel.get("targets", ())}
    assert len(waiting) > 30

    async def values(query):
        query = re.sub(r"\$(instance|model)", ".*", query).replace("$__rate_interval", "1m")
        status, reply = await prometheus.call("GET", f"/api/v1/query?{urlencode({'query': query})}")
        assert status == 200, reply
        return [float(series["value"][1]) for series in reply["data"]["result"]]

    async def prometheus_is_ready():
        return await prometheus.status("/-/ready") == 200

    async def all_have_numbers():
        assert demo.returncode is None, waiting
        for query in list(waiting):
            if any(map(math.isfinite, await values(query))):
                waiting.remove(query)
        await asyncio.sleep(0.3)
        return not waiting

    options = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
    playing = [sys.executable, "-m", "askwhen", "demo", "--for", "40s", "--listen", demo_address]
    async with (
        process(tmp_path / "prometheus.log", program, *options, f"--web.listen-address=127.0.0.1:{prometheus.port}"),
        process(tmp_path / "demo.log", *playing) as demo,
    ):
        await until(prometheus_is_ready)
        await until(all_have_numbers)
        assert (await values("sum(askwhen_answers_total)"))[0] > 0
        rules = (await prometheus.call("GET", "/api/v1/rules"))[1]["data"]["groups"]
        assert [rule["health"] for group in rules for rule in group["rules"]] == ["ok"] * len(RULES)
