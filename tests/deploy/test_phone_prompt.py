import json
import time

import pytest
from paho.mqtt.client import topic_matches_sub
from tests.support import blueprint

from askwhen.wire.times import format_time
from askwhen.wire.topics import Topics


def request(belief, responder="resident"):
    return {
        "id": "0123",
        "entity": "den",
        "query": "look",
        "responder": responder,
        "about": "2026-01-05T10:07:00Z",
        "expires": format_time(time.time() + 600),
        "answers": list(belief),
        "belief": belief,
    }


def test_it_listens_for_queries_and_their_ends():
    automation = blueprint.load()
    triggers = [blueprint.render(each, automation["trigger_variables"]) for each in automation["triggers"]]
    for kind, expected in [("query", ["query"]), ("cancel", ["closed"]), ("outcome", ["closed"]), ("state", [])]:
        topic = Topics("askwhen").about(kind, "room", "1st/den")
        assert [each["id"] for each in triggers if topic_matches_sub(each.get("topic", "-"), topic)] == expected
    assert set(automation["blueprint"]["input"]) == set(blueprint.INPUTS)


@pytest.mark.parametrize(
    ("title", "said"),
    [("empty", {"answer": "empty"}), ('a|"b"', {"answer": 'a|"b"'}), ("Can't say", {"declined": True})],
)
def test_a_tapped_button_becomes_the_answer(title, said):
    (step,) = blueprint.tap(blueprint.buttons_for(request({"empty": 0.5, 'a|"b"': 0.5}))[title])
    assert (step["action"], step["data"]["topic"]) == ("mqtt.publish", "askwhen/answer/resident")
    assert json.loads(step["data"]["payload"]) == {"id": "0123", **said}


def test_the_three_buttons_that_android_shows_are_the_likeliest():
    buttons = blueprint.buttons_for(request({"away": 0.05, "asleep": 0.3, "resting": 0.5, "active": 0.15}))
    assert list(buttons) == ["resting", "asleep", "active", "away", "Can't say"]


def test_a_prompt_is_taken_down_when_its_query_closes_or_expires():
    (shown,) = blueprint.steps_for({"id": "query", "payload_json": request({"empty": 1})})
    (cleared,) = blueprint.steps_for({"id": "closed", "payload_json": {"id": "0123", "reason": "settled"}})
    assert (shown["title"], shown["message"]) == ("den: look", "How is it at 10:07?")
    assert 0 < shown["data"]["timeout"] <= 600
    assert (cleared["message"], cleared["data"]["tag"]) == ("clear_notification", shown["data"]["tag"])


def test_other_peoples_queries_and_other_buttons_are_left_alone():
    for responder in ("guards", None):
        assert blueprint.steps_for({"id": "query", "payload_json": request({"empty": 1}, responder)}) == []
    assert blueprint.tap("OPEN_GARAGE") == blueprint.tap("askwhen|askwhen|guards|0123|empty") == []
