"""Queries about the past, through a broker. A seal is found broken, and footage has to tell since when."""

from datetime import UTC, datetime, timedelta

import pytest
from tests.support.daemon import running, watching, write_config

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
FOUND = 39  # the minute of the second inspection


def site(**queries):
    model = {
        "step": "1m",
        "window": "40m",
        "states": ["intact", "broken"],
        "initial": [0.9, 0.1],
        "transitions": [[0.98, 0.02], [0, 1]],
        "sensors": {
            "seal": {"kind": "sample", "values": ["intact", "broken"], "likelihood": [[1, 0], [0, 1]]},
            "glance": {"kind": "sample", "values": ["fine", "odd"], "likelihood": [[0.6, 0.4], [0.4, 0.6]]},
        },
        "actions": {"keep": [0, 1], "discard": [1, 0]},
        "queries": queries,
    }
    return {"clock": "data", "models": {"crate": model}}


def minute(time):
    return (datetime.fromisoformat(time) - START) // timedelta(minutes=1)


def spans(message):
    return [(span["state"], minute(span["from"]), minute(span["until"])) for span in message["timeline"]]


def reading(entity, at, **readings):
    return {"entity": entity, "time": (START + timedelta(minutes=at)).isoformat()} | readings


@pytest.mark.parametrize("planner", ["myopic", "subset", "conditional"])
async def test_each_answer_decides_the_next_question_and_revises_the_timeline(broker, tmp_path, planner):
    broken_since = {"early": 3, "late": 21}
    config = write_config(tmp_path, broker, site(footage={"cost": 0.2, "about": "past", "planner": planner}))
    async with running(config), watching(broker) as bus:
        inspections = [(0, "intact"), (FOUND, "broken")]
        readings = [reading(crate, at, seal=seal) for at, seal in inspections for crate in broken_since]
        await bus.publish("askwhen/obs/crate", readings)

        asked = {}
        for crate, since in broken_since.items():
            known_intact, known_broken, asked[crate] = 0, FOUND, []
            while known_broken - known_intact > 1:
                request = await bus.wait_for(f"askwhen/query/crate/{crate}", len(asked[crate]) + 1)
                about = minute(request["about"])
                assert known_intact < about < known_broken
                assert request["value"] > request["cost"]
                answer = "broken" if about >= since else "intact"
                await bus.publish("askwhen/answer", {"id": request["id"], "answer": answer})
                known_intact, known_broken = (known_intact, about) if about >= since else (about, known_broken)
                asked[crate].append(about)
            await bus.wait_for(f"askwhen/outcome/crate/{crate}", len(asked[crate]))
            timeline = bus.all(f"askwhen/timeline/crate/{crate}")[-1]
            assert spans(timeline) == [("intact", 0, since), ("broken", since, FOUND + 1)]

        # The readings were the same, so only the answers can have sent the two searches opposite ways.
        assert asked["early"][0] == asked["late"][0]
        assert asked["early"][1] < asked["early"][0] < asked["late"][1]


async def test_one_model_asks_about_now_and_about_the_past(broker, tmp_path):
    config = write_config(tmp_path, broker, site(look={"cost": 0.2}, footage={"cost": 1, "about": "past"}))
    async with running(config) as http, watching(broker) as bus:
        await bus.publish("askwhen/obs/crate", [reading("one", 0, seal="intact"), reading("one", 30, glance="odd")])
        await bus.wait_for("askwhen/query/crate/one", 2)
        footage, look = sorted(bus.all("askwhen/query/crate/one"), key=lambda request: request["query"])
        assert (look["query"], minute(look["about"])) == ("look", 30)
        assert footage["query"] == "footage"
        assert 0 < minute(footage["about"]) < 30

        await bus.publish("askwhen/answer", {"id": footage["id"], "answer": "intact"})
        timeline = await bus.wait_for("askwhen/timeline/crate/one")
        assert (timeline["id"], spans(timeline)) == (footage["id"], [("intact", 0, 31)])
        assert (await http.entity("crate", "one"))["belief"]["broken"] < look["belief"]["broken"]

        await bus.publish("askwhen/answer", {"id": look["id"], "answer": "broken"})
        outcome = await bus.wait_for("askwhen/outcome/crate/one", 2)
        assert (outcome["id"], outcome["action"]) == (look["id"], "discard")
