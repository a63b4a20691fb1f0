import json
import re

from jinja2 import StrictUndefined, Template

from askwhen.config.load import config_from_document
from askwhen.wire.home_assistant import Discovery
from askwhen.wire.sources import SourceRouter, new_memory

STATE = 'it\'s {{ "höme" }}'
MODELS = {"room": {"step": "1m", "states": ["away", STATE]}, "account": {"preset": "account_takeover"}}


def config(**home_assistant):
    return config_from_document({"models": MODELS, "instance": "a", "home_assistant": home_assistant})


def test_nothing_is_announced_unless_asked_for():
    assert Discovery(config()).announce("room", "den") == []
    assert SourceRouter(config(), new_memory()).subscriptions == []
    chosen = config(discovery=True, models=["room"])
    assert Discovery(chosen).announce("account", "alice") == []
    assert SourceRouter(chosen, new_memory()).subscriptions == ["homeassistant/status"]


def test_the_announced_sensors_read_the_state_message():
    state = {"belief": {"away": 0.25, STATE: 0.75}, "action": "heat"}
    shown = {}
    for message in Discovery(config(discovery=True)).announce("room", "1st/den"):
        sensor = json.loads(message.payload)
        assert sensor["state_topic"] == "askwhen/state/room/1st%2Fden"
        assert sensor["availability_topic"] == "askwhen/status/a"
        shown[sensor["name"]] = Template(sensor["value_template"], undefined=StrictUndefined).render(value_json=state)
    assert shown == {"Action": "heat", "Chance of away": "25.0", f"Chance of {STATE}": "75.0"}


def test_any_names_give_distinct_topics_that_home_assistant_accepts_and_can_be_withdrawn():
    discovery = Discovery(config(discovery=True))
    messages = [each for name in ("a b", "a_b", "a/b", "küche", "#") for each in discovery.announce("room", name)]
    assert (
        len({message.topic for message in messages})
        == len({json.loads(m.payload)["unique_id"] for m in messages})
        == 15
    )
    assert all(re.fullmatch(r"homeassistant/sensor/[\w-]+/[\w-]+/config", each.topic, re.ASCII) for each in messages)
    withdrawn = [(each.topic, each.payload, each.retain) for each in discovery.withdraw("room", "a b")]
    assert withdrawn == [(each.topic, b"", True) for each in messages[:3]]
