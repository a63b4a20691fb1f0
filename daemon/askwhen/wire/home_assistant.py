"""Home Assistant's MQTT discovery: each entity is a device, with its action and its belief in each state."""

import json
from hashlib import blake2b

import msgspec

from askwhen.config.load import Config
from askwhen.wire.messages import Message
from askwhen.wire.topics import Topics


class Discovery:
    def __init__(self, config: Config, topics: Topics | None = None) -> None:
        settings = config.settings.home_assistant
        self.birth_topic = settings.birth_topic
        self._prefix = settings.discovery_prefix
        self._topics = topics or Topics(config.settings.mqtt.prefix, config.settings.instance)
        names = config.outlines if settings.models is None else settings.models
        self._outlines = {name: config.outlines[name] for name in names if settings.discovery}

    def wants(self, model: str) -> bool:
        return model in self._outlines

    @staticmethod
    def is_birth(payload: bytes) -> bool:
        return payload == b"online"

    def announce(self, model: str, entity: str) -> list[Message]:
        if not self.wants(model):
            return []
        outline = self._outlines[model]
        state_topic = self._topics.about("state", model, entity)
        device = "askwhen_" + _digest(state_topic)
        sensors: dict[str, dict[str, object]] = {
            "action": {"name": "Action", "value_template": "{{ value_json.action }}"}
        }
        for state in outline.states:
            chance = f"value_json.belief[{json.dumps(state, ensure_ascii=False)}]"
            sensors["belief_" + _digest(state)] = {
                "name": f"Chance of {state}",
                "value_template": "{{ (100 * " + chance + ") | round(1) }}",
                "unit_of_measurement": "%",
                "state_class": "measurement",
            }
        shared = {
            "state_topic": state_topic,
            "availability_topic": self._topics.status,
            "device": {"identifiers": [device], "name": f"{model} {entity}", "manufacturer": "askwhen", "model": model},
            "origin": {"name": "askwhen"},
        }
        return [
            Message(
                f"{self._prefix}/sensor/{device}/{name}/config",
                msgspec.json.encode(shared | own | {"unique_id": f"{device}_{name}"}),
                retain=True,
            )
            for name, own in sensors.items()
        ]

    def withdraw(self, model: str, entity: str) -> list[Message]:
        return [message._replace(payload=b"") for message in self.announce(model, entity)]


def _digest(name: str) -> str:
    """Discovery ids allow only ASCII letters, digits, _ and -, and names that differ must not collide."""
    return blake2b(name.encode(), digest_size=8).hexdigest()
