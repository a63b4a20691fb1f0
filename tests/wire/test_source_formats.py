import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub
from tests.support.device_samples import SAMPLES
from tests.support.devices import OFFLINE, START, DeviceSite

from askwhen.errors import Rejected
from askwhen.wire.inbox import Inbox
from askwhen.wire.sources import Ignored, SourceRouter, new_memory

TEN = 1_767_607_200
SITE = """
timezone: Europe/Berlin
models:
  site:
    step: 1m
    states: [calm, busy]
    sensors:
      motion: {kind: level, values: [off, on]}
      door: {kind: level, values: [closed, open]}
      seen: {kind: event}
      heat: {kind: sample}
sources:
  - {topic: "zigbee2mqtt/Ground floor/Den motion", format: zigbee2mqtt, entity: den, sensors: {motion: occupancy}}
  - {topic: "zigbee2mqtt/{entity} door", format: zigbee2mqtt, sensors: {door: contact, seen: contact}}
  - {topic: "zigbee2mqtt/Button", format: zigbee2mqtt, entity: hall, sensors: {seen: action}}
  - {topic: "ha/binary_sensor/{entity}_motion/state", format: statestream, sensors: {motion: .}}
  - {topic: "{entity}-node/binary_sensor/loft_radar/state", format: esphome, sensors: {motion: .}}
  - {topic: tele/shed/SENSOR, format: tasmota, entity: shed, sensors: {heat: /DS18B20/Temperature}}
  - {topic: shellyi4-aabb/events/rpc, format: shelly, entity: gate, sensors: {motion: "/input:0/state"}}
  - topic: "zwave/Annex/{entity}/notification/endpoint_0/Home_Security/Motion_sensor_status"
    format: zwave
    sensors: {motion: value}
  - {topic: "frigate/#", format: frigate, where: {label: person, score: {above: 0.7}}, sensors: {seen: , motion: }}
  - {topic: v3/+/devices/+/up, format: ttn, sensors: {motion: occupied}}
  - {topic: ids/suricata, format: suricata, sensors: {seen: {where: {/alert/severity: {below: 3}}}}}
  - {topic: ids/zeek/conn, format: zeek, where: {conn_state: [S0, REJ]}, sensors: {seen: }}
  - {topic: keycloak/events, format: keycloak, sensors: {seen: {field: type, map: {LOGIN_ERROR: 1}, otherwise: ignore}}}
  - {topic: "site/{entity}/badge", sensors: {seen: /reader/granted, heat: /probes/0}}
  - {topic: plain/log, entity: /who, time: at, sensors: {seen: count}}
"""
EXPECTED = {
    "zigbee2mqtt motion": ([("den", {"motion": "on"})], TEN + 0.12),
    "zigbee2mqtt availability": ([("den", {"motion": OFFLINE})], math.nan),
    "zigbee2mqtt door": ([("Porch", {"door": "open", "seen": 1})], math.nan),
    "zigbee2mqtt bridge": ([], None),
    "statestream": ([("den", {"motion": "on"})], math.nan),
    "esphome": ([("loft", {"motion": "on"})], math.nan),
    "tasmota": ([("shed", {"heat": 7.4})], TEN),
    "tasmota will": ([("shed", {"heat": OFFLINE})], math.nan),
    "shelly": ([("gate", {"motion": "on"})], TEN + 0.25),
    "zwave": ([("Stair", {"motion": "on"})], TEN + 0.12),
    "frigate": ([("ramp", {"seen": 1, "motion": "on"}), ("gate", {"seen": 1, "motion": "on"})], TEN + 3.4),
    "ttn": ([("desk-17", {"motion": "on"})], TEN + 0.123),
    "suricata": ([("192.0.2.15", {"seen": 1})], TEN + 0.12),
    "zeek": ([("192.0.2.15", {"seen": 1})], TEN + 0.12),
    "keycloak": ([("5f0c-0003", {"seen": 1})], TEN + 0.12),
}
CONFIG = DeviceSite(SITE).config


@pytest.fixture
def site():
    return DeviceSite(SITE)


def route(topic, payload, router=None):
    inbox = Inbox(CONFIG.outlines, CONFIG.zone)
    return (router or SourceRouter(CONFIG, new_memory())).route(topic, payload, False, inbox, START), inbox


@pytest.mark.parametrize("name", SAMPLES)
def test_each_producers_message_is_read_with_its_time(site, name):
    topic, payload = SAMPLES[name]
    observations, time = EXPECTED[name]
    assert any(topic_matches_sub(each, topic) for each in SourceRouter(CONFIG, new_memory()).subscriptions)
    assert site.read(topic, payload) == observations
    assert site.times == pytest.approx([time] * len(observations), abs=1e-3, nan_ok=True)
    assert not site.rejected


@pytest.mark.parametrize(
    ("name", "topic", "payload"),
    [
        ("zigbee2mqtt motion", "zigbee2mqtt/bridge/state", "offline"),
        ("esphome", "loft-node/status", "offline"),
        ("shelly", "shellyi4-aabb/online", "false"),
        ("zwave", "zwave/Annex/Stair/status", '{"time":1767607205000,"value":false,"status":"Dead","nodeId":7}'),
        ("frigate", "frigate/available", "offline"),
    ],
)
def test_each_producers_availability_topic_takes_its_sensors_offline(site, name, topic, payload):
    before = site.read(*SAMPLES[name])
    assert sorted(site.read(topic, payload)) == sorted((each, dict.fromkeys(said, OFFLINE)) for each, said in before)


@pytest.mark.parametrize(
    ("topic", "payload", "reason"),
    [
        ("zigbee2mqtt/bridge/logging", b'{"level":"info"}', Ignored.NO_SOURCE),
        ("zigbee2mqtt/Porch door/set", b"OPEN", Ignored.NO_SOURCE),
        ("zigbee2mqtt/Lamp by the door", b'{"state":"ON"}', Ignored.NO_FIELD),
        ("zigbee2mqtt/Lamp by the door", b"", Ignored.NO_FIELD),
        ("zigbee2mqtt/Lamp by the door/availability", b"online", Ignored.NO_NEWS),
        ("zigbee2mqtt/Button", b'{"battery":3}', Ignored.NO_FIELD),
        ("zigbee2mqtt/Button", b'{"action":""}', Ignored.NO_FIELD),
        ("frigate/dock/person/snapshot", b"\xff\xd8\xff\xe0", Ignored.NO_SOURCE),
        ("shellyi4-aabb/events/rpc", b'{"method":"NotifyStatus","params":{"wifi":{}}}', Ignored.NO_FIELD),
        ("shellyi4-aabb/events/rpc", b'{"method":"NotifyEvent","params":{}}', Ignored.FILTERED),
        ("ids/zeek/conn", b'{"id.orig_h":"192.0.2.1","conn_state":"SF"}', Ignored.FILTERED),
        ("keycloak/events", b'{"type":"LOGIN_ERROR","userId":null}', Ignored.NO_ENTITY),
        ("keycloak/events", b'{"type":"LOGOUT","userId":"u"}', Ignored.NO_FIELD),
        ("askwhen/status", b"offline", Ignored.NO_SOURCE),
    ],
)
def test_chatter_is_ignored_with_a_reason(topic, payload, reason):
    outcome, inbox = route(topic, payload)
    assert (outcome, inbox.take().observations, inbox.rejections) == (reason, {}, [])


@pytest.mark.parametrize(
    ("topic", "payload", "reason", "explanation"),
    [
        ("site/a/badge", b"\xff\xd8", "binary_payload", "not text"),
        ("ha/binary_sensor/a_motion/state", b"\xff\xd8", "binary_payload", "not text"),
        ("site/a/badge", b"granted", "not_json", "the field '.'"),
        ("site/a/badge", b"[" * 100_000, "not_json", "is not JSON"),
        ("zigbee2mqtt/Ground floor/Den motion", b'{"presence":true}', "missing_field", "it has presence"),
        ("plain/log", b'{"count":1}', "missing_entity", "/who"),
        ("plain/log", b'{"who":"a","count":{"n":1}}', "bad_value", "point to one"),
        ("ha/binary_sensor/a_motion/state", b"detected", "unknown_value", "`map`"),
        ("tele/shed/LWT", b"Sleepy", "bad_value", "neither online nor offline"),
    ],
)
def test_a_bad_message_is_rejected_and_explained(topic, payload, reason, explanation):
    with pytest.raises(Rejected) as error:
        route(topic, payload)
    assert error.value.reason == reason
    assert explanation in str(error.value)


def test_a_missing_field_loses_nothing_else(site):
    assert site.read("site/a/badge", {"probes": [21.5]}) == [("a", {"heat": 21.5})]
    assert site.rejected == ["missing_field"]


def test_button_presses_and_badge_reads_each_count(site):
    for _ in range(2):
        assert site.read("zigbee2mqtt/Button", {"action": "single"}) == [("hall", {"seen": 1})]
        assert site.read("site/a/badge", {"reader": {"granted": True}}) == [("a", {"seen": 1})]


def test_a_name_with_slashes_is_one_entity(site):
    assert site.read("zigbee2mqtt/Annex/Side door", {"contact": True}) == [
        ("Annex/Side", {"door": "closed", "seen": 0})
    ]


def test_a_source_that_gives_no_reading_is_named_with_the_likely_cause():
    router = SourceRouter(CONFIG, new_memory())
    route("keycloak/events", SAMPLES["keycloak"][1].encode(), router)
    route("ids/zeek/conn", b'{"id.orig_h":"192.0.2.1"}', router)
    causes = dict(sentence.split(": ", 1) for sentence in router.unmatched())
    assert "keycloak/events" not in causes
    assert causes["ids/zeek/conn"].startswith("messages came")
    assert causes["ids/suricata"].startswith("no message")


scalars = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["on", "end", "x" * 300])
)


@st.composite
def damaged(draw, value):
    if isinstance(value, dict) and draw(st.integers(0, 9)):
        return {key: draw(damaged(inner)) for key, inner in value.items() if draw(st.integers(0, 9))}
    if draw(st.integers(0, 2)):
        return value
    return draw(scalars | st.lists(scalars, max_size=3) | st.dictionaries(st.text(), scalars, max_size=2))


@st.composite
def messages(draw):
    topic, payload = draw(st.sampled_from([*SAMPLES.values(), ("plain/log", '{"who":"a","at":5,"count":2}')]))
    original = json.loads(payload) if payload.startswith("{") else payload
    return topic, draw(st.binary() | damaged(original).map(lambda value: json.dumps(value).encode()))


@settings(derandomize=True, max_examples=120, deadline=None)
@given(st.lists(messages(), max_size=8))
def test_any_bytes_give_an_observation_or_a_reason(sequence):
    router = SourceRouter(CONFIG, new_memory())
    for topic, payload in sequence:
        try:
            outcome, inbox = route(topic, payload, router)
        except Rejected as error:
            fixed = {"binary_payload", "not_json", "missing_field", "missing_entity", "bad_value", "unknown_value"}
            assert error.reason in fixed | {"bad_entity"}
        else:
            assert isinstance(outcome, Ignored) != bool(inbox.take().observations)
