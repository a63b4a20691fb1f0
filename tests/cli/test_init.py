import json
import socket
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt import publish
from ruamel.yaml import YAML
from tests.support.broker import MOSQUITTO, Mosquitto
from tests.support.device_samples import SAMPLES
from tests.support.devices import DeviceSite

from askwhen.cli.init_starter import starter_text
from askwhen.cli.main import main
from askwhen.config.load import config_from_document, load_config
from askwhen.wire.formats_survey import Survey


def listed(name, **exposes):
    definition = {"exposes": [{"type": kind, "property": key} for key, kind in exposes.items()] + [{"type": "light"}]}
    return {"friendly_name": name, "definition": definition}


DEVICES = [
    {"friendly_name": "Coordinator", "definition": None},
    listed("Ground floor/Den motion", occupancy="binary", motion_sensitivity="enum", battery="numeric"),
    listed('Den "air": sensor', co2="numeric"),
    listed("Porch door", contact="binary"),
    listed("Attic window", contact="binary"),
]


def starter(messages, timezone=None):
    survey = Survey("askwhen")
    for topic, payload in messages:
        survey.take(topic, payload.encode())
    return starter_text(survey.findings(), "mqtt://hub", None, timezone)


def wiring(config):
    return {(each.entity, reading.sensor.name, reading.field) for each in config.sources for reading in each.readings}


def test_every_producer_is_recognised():
    text = starter(SAMPLES.values())
    for name in (
        "zigbee2mqtt",
        "esphome",
        "tasmota",
        "shelly",
        "zwave",
        "frigate",
        "ttn",
        "suricata",
        "zeek",
        "keycloak",
    ):
        assert f"format: {name}" in text
    assert "format: statestream" not in text  # it repeats the den's motion sensor
    assert "format: statestream" in starter([SAMPLES["statestream"]])


@pytest.mark.parametrize(
    ("name", "heard"),
    [
        ("zigbee2mqtt motion", ("den", {"motion": "on"})),
        ("zigbee2mqtt door", ("porch", {"door": 1})),
        ("statestream", ("den", {"motion": "on"})),
        ("esphome", ("loft", {"presence": "on"})),
        ("zwave", ("stair", {"motion": "on"})),
        ("frigate", ("ramp", {"presence": "on"})),
        ("ttn", ("desk_17", {"presence": "on"})),
        ("keycloak", ("5f0c-0003", {"failed_login": 1})),
    ],
)
def test_the_starter_reads_the_messages_that_it_was_made_from(name, heard):
    assert DeviceSite(starter([SAMPLES[name]])).read(*SAMPLES[name])[0] == heard


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.text(), max_size=3))
def test_any_device_names_give_a_valid_config(names):
    devices = json.dumps([listed(name, occupancy="binary") for name in names])
    document = YAML(typ="safe", pure=True).load(starter([("zigbee2mqtt/bridge/devices", devices)]))
    topics = {source.topic.text for source in config_from_document(document).sources}
    assert {f"zigbee2mqtt/{name}" for name in names if name.isalnum()} <= topics <= {f"zigbee2mqtt/{n}" for n in names}


def test_init_reads_the_device_list_and_check_shows_what_becomes_of_each_message(broker, tmp_path, capsys):
    path = tmp_path / "home.yaml"
    retained = [
        ("zigbee2mqtt/bridge/devices", json.dumps(DEVICES)),
        SAMPLES["zigbee2mqtt door"],
        ("zigbee2mqtt/Ground floor/Den motion", '{"\\u001b[2J": 1}'),
        SAMPLES["zigbee2mqtt bridge"],
    ]
    publish.multiple([(topic, payload, 1, True) for topic, payload in retained], hostname="127.0.0.1", port=broker.port)
    url = f"mqtt://ada:hunter2@127.0.0.1:{broker.port}"
    assert main(["init", str(path), "--broker", url, "--for", "1s"]) == 0
    assert wiring(load_config(path)) == {
        ("den", "motion", "occupancy"),
        ("den_air", "co2", "co2"),
        ("porch", "door", "contact"),
    }
    assert "hunter2" not in path.read_text() + capsys.readouterr().out

    assert main(["check", str(path), "--quick", "--live", "1s"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "used zigbee2mqtt/Porch door (retained): room/porch door=0" in lines
    assert "ignored zigbee2mqtt/bridge/state (retained): it repeats what is known" in lines
    assert any(
        line.startswith("rejected zigbee2mqtt/Ground floor/Den motion") and "no occupancy" in line for line in lines
    )
    assert any('Den "air": sensor: no message has matched' in line for line in lines)
    assert all(line.isprintable() for line in lines)


def test_init_replaces_a_file_only_when_told_to(broker, tmp_path, capsys):
    path = tmp_path / "home.yaml"
    path.write_text("mine")
    arguments = ["init", str(path), "--broker", broker.url, "--for", "0s"]
    assert main(arguments) == 2
    assert "--force" in capsys.readouterr().err
    assert path.read_text() == "mine"
    assert main([*arguments, "--force"]) == main(["check", str(path)]) == 0


def test_a_port_with_no_broker_is_named_and_nothing_is_written(tmp_path, capsys):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        assert main(["init", str(tmp_path / "home.yaml"), "--broker", f"mqtt://{address}"]) == 2
    assert address in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("access", "complaint"),
    [
        ("allow_anonymous false", "refused the user name or password"),
        ("allow_anonymous true\nplugin {plugin}\nplugin_opt_config_file {rules}", "refused the subscription to #"),
    ],
)
def test_a_refusal_says_what_was_refused(access, complaint, tmp_path, capsys):
    plugin = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None)
    if not (MOSQUITTO and plugin):
        pytest.skip("needs mosquitto and its dynamic security plugin")
    rules = tmp_path / "rules.json"
    rules.write_text('{"defaultACLAccess": {"subscribe": false}}')
    with Mosquitto(tmp_path / "broker", access.format(plugin=plugin, rules=rules)) as broker:
        assert main(["init", str(tmp_path / "home.yaml"), "--broker", broker.url]) == 2
    assert complaint in capsys.readouterr().err
