"""Recognises devices in a sample of a broker's traffic, and guesses what each one senses and where."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from askwhen.config.sources import word_of
from askwhen.config.sources_fields import find
from askwhen.errors import Rejected
from askwhen.wire.sources_feeds import read_payload

MAX_TOPICS = 20_000
MAX_KEPT_BYTES = 128 << 20
_KEPT_PER_TOPIC = 4  # partial updates each show some of the fields
_MAX_DEPTH = 3
# The sensors of the room_occupancy preset, by the words that give them away.
_ROLES = {
    "co2": {"co2", "carbondioxide"},
    "presence": {"presence", "radar", "mmwave", "occupied"},
    "motion": {"motion", "occupancy", "pir"},
    "door": {"door", "contact"},
}
_NOT_A_PLACE = {"sensor", "detector", "status"}.union(*_ROLES.values())
_NOT_A_DOOR = {"window", "fridge", "freezer", "cabinet", "drawer", "mailbox", "lock", "battery", "tamper"}
_ON_OR_OFF = {"true", "false", "on", "off", "0", "1"}


class Finding(NamedTuple):
    format: str
    topic: str
    field: str = ""
    role: str = ""  # a sensor of the room preset, or empty where there is no good guess
    place: str = ""


class Survey:
    def __init__(self, own_prefix: str) -> None:
        self.messages = 0
        self._own_prefix = own_prefix + "/"
        self._payloads: dict[str, deque[bytes]] = {}
        self._kept_bytes = 0

    def take(self, topic: str, payload: bytes) -> None:
        self.messages += 1
        if topic.startswith(self._own_prefix) or (topic not in self._payloads and len(self._payloads) >= MAX_TOPICS):
            return
        kept = self._payloads.setdefault(topic, deque())
        if len(kept) == _KEPT_PER_TOPIC:
            self._kept_bytes -= len(kept.popleft())
        if self._kept_bytes + len(payload) <= MAX_KEPT_BYTES:
            self._kept_bytes += len(payload)
            kept.append(payload)

    def findings(self) -> list[Finding]:
        found: set[Finding] = set()
        for topic, payloads in self._payloads.items():
            for payload in payloads:
                try:
                    found.update(self._recognise(topic, read_payload(payload, payload[:1] not in (b"{", b"["))))
                except Rejected:
                    continue
        found = {each for each in found if each.topic.isprintable() and not re.search(r"[+#{]", each.topic)}
        # Home Assistant repeats what a bridge has said already.
        direct = {(each.role, each.place) for each in found if each.format != "statestream"}
        return sorted(each for each in found if each.format != "statestream" or (each.role, each.place) not in direct)

    def _recognise(self, topic: str, document: Any) -> Iterator[Finding]:
        levels = topic.split("/")
        if levels[1:] == ["bridge", "devices"] and type(document) is list:
            yield from _listed_devices(levels[0], document)
        elif type(document) is str and len(levels) == 4 and levels[1] in ("binary_sensor", "sensor"):
            has_will = levels[0] != "homeassistant" and f"{levels[0]}/status" in self._payloads
            is_esphome = has_will or document in ("ON", "OFF")
            if levels[3] == "state":
                finding = _guess("esphome" if is_esphome else "statestream", topic, ".", levels[2], levels[2], document)
                yield finding._replace(place=finding.place or _place(levels[0]) or "room")
        elif type(document) is dict:
            yield from self._recognise_object(topic, levels, document)

    def _recognise_object(self, topic: str, levels: list[str], document: dict[str, Any]) -> Iterator[Finding]:
        keys = document.keys()
        if levels[0] == "zigbee2mqtt" and f"{levels[0]}/bridge/devices" not in self._payloads:
            if {"bridge", "availability", "set", "get"}.isdisjoint(levels):
                yield from _fields("zigbee2mqtt", topic, levels[-1], document)
        elif levels[-1] == "SENSOR" and len(levels) > 1 and "Time" in keys:
            yield from _fields("tasmota", topic, levels[-2], document)
        elif levels[-2:] == ["events", "rpc"] and "params" in keys:
            yield from _fields("shelly", topic, levels[0], document["params"])
        elif keys >= {"end_device_ids", "uplink_message"}:
            fields = find(document, ("uplink_message", "decoded_payload"))
            yield from _fields("ttn", topic, levels[-2:][0], fields)
        elif keys >= {"time", "value"} and any(level.startswith("endpoint_") for level in levels):
            role = {"Motion_sensor_status": "motion", "Door_state": "door"}.get(levels[-1], "")
            yield Finding("zwave", topic, "value", role, _place(levels[-5:][0]) or "room")
        elif levels[-1] == "events" and keys >= {"type", "after"}:
            yield Finding("frigate", topic, role="presence")
        elif keys >= {"event_type", "src_ip"}:
            yield Finding("suricata", topic)
        elif keys >= {"ts", "id.orig_h"}:
            yield Finding("zeek", topic)
        elif keys >= {"time", "type"} and not keys.isdisjoint({"userId", "realmId"}):
            yield Finding("keycloak", topic)


def _listed_devices(base: str, devices: list[Any]) -> Iterator[Finding]:
    for device in devices:
        name, exposes = find(device, ("friendly_name",)), find(device, ("definition", "exposes"))
        if type(name) is str and type(exposes) is list and find(device, ("disabled",)) is not True:
            samples = {
                find(expose, ("property",)): {"binary": False, "numeric": 0.5}.get(str(find(expose, ("type",))))
                for expose in exposes
                if type(find(expose, ("property",))) is str
            }
            yield from _fields("zigbee2mqtt", f"{base}/{name}", name.rpartition("/")[2], samples)


def _fields(format_name: str, topic: str, device: str, document: Any) -> Iterator[Finding]:
    """A finding for each field with a role, or one without a role for a device that has none."""
    guesses = [
        _guess(format_name, topic, "/" + "/".join(path) if len(path) > 1 else path[0], path[-1], device, value)
        for path, value in _leaves(document, ())
        # `motion_sensitivity` is a setting, not a sighting.
        if any(path[-1].lower() in words for words in _ROLES.values())
    ]
    useful = [guess._replace(place=guess.place or "room") for guess in guesses if guess.role]
    yield from useful or [Finding(format_name, topic)]


def _leaves(document: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if type(document) is not dict:
        yield from [(path, document)] if path else []
    elif len(path) < _MAX_DEPTH:
        for key, value in document.items():
            if key.isprintable() and "/" not in key and "~" not in key:
                yield from _leaves(value, (*path, key))


def _guess(format_name: str, topic: str, field: str, label: str, device: str, value: object) -> Finding:
    role = next((role for role, words in _ROLES.items() if not words.isdisjoint(_words(label))), "")
    word = word_of(value)
    fits = re.fullmatch(r"\d+(\.\d+)?", word) if role == "co2" else word in _ON_OR_OFF
    if not fits or (role == "door" and not _NOT_A_DOOR.isdisjoint(_words(device))):
        role = ""
    return Finding(format_name, topic, field, role, _place(device))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _place(device: str) -> str:
    return "_".join(word for word in _words(device) if word not in _NOT_A_PLACE)[:60]
