"""Follows each guide as it is written, against a real broker and daemon."""

import asyncio
import json
import re
import shlex
from pathlib import Path

import pytest
from tests.support import blueprint
from tests.support.daemon import running, until, watching

from askwhen.cli.main import main
from askwhen.config.load import load_config
from askwhen.config.sources import SourceSettings, formats

DOCS = Path(__file__).parents[2] / "docs"


def block(page, language):
    found = re.search(rf"```{language}\n(.*?)```", page, re.S)
    return found[1] if found else ""


@pytest.mark.parametrize(
    ("guide", "subject", "action"),
    [("home", "room/den", "condition"), ("building", "zone/dock", "alarm"), ("identity", "account/5f0c-0003", "allow")],
)
async def test_a_guide_leads_to_a_first_query(guide, subject, action, broker, tmp_path, monkeypatch):
    page = (DOCS / "guides" / f"{guide}.md").read_text()
    config = tmp_path / f"{guide}.yaml"
    config.write_text(block(page, "yaml"))
    (tmp_path / "devices.csv").write_text(block(page, "csv"))
    monkeypatch.setenv("ASKWHEN_MQTT__URL", broker.url)
    monkeypatch.setenv("ASKWHEN_HTTP__LISTEN", "127.0.0.1:0")
    assert len(block(page, "yaml").splitlines()) <= 32
    assert f"`askwhen/query/{subject}`" in page and f"`{action}`" in page
    assert await asyncio.to_thread(main, ["check", str(config), "--quick", "--live", "0s"]) == 0
    *readings, (answer_topic, answer) = [shlex.split(line)[2::2] for line in re.findall(r"(?m)^mosquitto_pub.*", page)]

    async with running(config) as daemon, watching(broker, "askwhen/#") as watcher:
        for topic, payload in readings:
            await watcher.publish(topic, payload)
        query = await watcher.wait_for(f"askwhen/query/{subject}")
        await watcher.publish(answer_topic, answer.replace("ID", query["id"]))
        outcome = await watcher.wait_for(f"askwhen/outcome/{subject}")
        assert (outcome["answer"], outcome["action"]) == (json.loads(answer)["answer"], action)
        assert watcher.all("askwhen/query/") == [query]
        assert await daemon.metric("askwhen_rejected_total") == 0


async def test_a_home_is_announced_to_home_assistant_and_answered_from_a_phone(broker, tmp_path, monkeypatch):
    config = tmp_path / "home.yaml"
    config.write_text(block((DOCS / "guides/home.md").read_text(), "yaml"))
    monkeypatch.setenv("ASKWHEN_MQTT__URL", broker.url)
    monkeypatch.setenv("ASKWHEN_HTTP__LISTEN", "127.0.0.1:0")
    async with running(config), watching(broker) as watcher:
        await watcher.publish("zigbee2mqtt/Den motion", {"occupancy": False})
        await watcher.publish("zigbee2mqtt/Den door", {"contact": False})
        (step,) = blueprint.tap(blueprint.buttons_for(await watcher.wait_for("askwhen/query/"))["occupied"])
        await watcher.publish(step["data"]["topic"], step["data"]["payload"])
        assert (await watcher.wait_for("askwhen/outcome/"))["answer"] == "occupied"

        announced = await watcher.wait_for("homeassistant/sensor/", 3)
        await until(lambda: watcher.all(announced["state_topic"]))
        before = len(watcher.all("homeassistant/sensor/"))
        await watcher.publish("homeassistant/status", "online")
        assert await watcher.wait_for("homeassistant/sensor/", before + 3) == announced


def test_the_sources_page_covers_every_key_and_format_and_its_example_loads(tmp_path):
    page = (DOCS / "sources.md").read_text()
    assert [name for name in [*SourceSettings.model_fields, *formats()] if f"`{name}`" not in page] == []
    (tmp_path / "site.yaml").write_text(block(page, "yaml") + "models: {room: {preset: room_occupancy}}")
    assert len(load_config(tmp_path / "site.yaml").sources) == 2
