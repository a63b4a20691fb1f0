import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from askwhen.config.sources_topics import Pattern, beside, cover, overlap, own_filters

TOPICS = ["/".join(levels) for length in range(1, 5) for levels in itertools.product("abc", repeat=length)]
filters = st.builds(
    lambda levels, tail: tuple(levels) + tail,
    st.lists(st.sampled_from("ab+"), min_size=1, max_size=3),
    st.sampled_from([(), (), ("#",)]),
)


def matched(subscription):
    return {topic for topic in TOPICS if topic_matches_sub(subscription, topic)}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(filters, filters)
def test_patterns_match_and_overlap_as_an_mqtt_client_says(one, other):
    text = "/".join(one)
    assert {topic for topic in TOPICS if Pattern(text).match(topic) is not None} == matched(text)
    assert overlap(one, other) == bool(matched(text) & matched("/".join(other)))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(filters, max_size=6))
def test_subscriptions_bring_each_wanted_topic_exactly_once(wanted):
    brought = [topic for subscription in cover(wanted, []) for topic in matched(subscription)]
    assert len(brought) == len(set(brought))
    assert set(brought) >= {topic for levels in wanted for topic in matched("/".join(levels))}


@pytest.mark.parametrize(
    "shapes",
    [
        ["zigbee2mqtt/device {0}", "zigbee2mqtt/device {0}/availability", "zigbee2mqtt/floor {0}/door"],
        ["node-{0}/binary_sensor/radar-{0}/state", "node-{0}/status"],
        ["site/{0}/+/badge", "shelly-{0}/events/rpc", "shelly-{0}/online"],
    ],
)
def test_thousands_of_topics_need_few_subscriptions_and_spare_the_daemons_own(shapes):
    topics = [shape.format(number) for shape in shapes for number in range(2000)]
    subscriptions = cover([Pattern(topic).levels for topic in topics], own_filters("askwhen"))
    assert len(subscriptions) <= 4
    for topic in topics[::199]:
        assert sum(topic_matches_sub(each, topic.replace("+", "x")) for each in subscriptions) == 1
    for own in ["askwhen/answer", "askwhen/obs/zone", "askwhen/obs/zone/state", "askwhen/state/zone/state"]:
        assert not any(topic_matches_sub(each, own) for each in subscriptions)


def test_filters_stay_apart_where_merging_would_take_in_the_daemons_topics():
    assert cover([("hub", "+"), ("+", "status")], own_filters("askwhen")) == ["+/status", "hub/+"]


@pytest.mark.parametrize(
    ("topic", "relative", "expected"),
    [
        ("z/a/b", "./availability", "z/a/b/availability"),
        ("z/a/b", "{base}/bridge/state", "z/bridge/state"),
        ("tele/shed/SENSOR", "../LWT", "tele/shed/LWT"),
        ("node/radar", "../../../status", None),
    ],
)
def test_availability_topics_are_relative_to_the_source(topic, relative, expected):
    assert beside(topic, relative) == expected
