"""Repeats, retained messages, outages and several devices on one sensor."""

import numpy as np
import pytest
from structlog.testing import capture_logs
from tests.support.devices import OFFLINE, START, DeviceSite, room

from askwhen.wire.sources import SourceRouter, new_memory
from askwhen.wire.sources_memory import MAX_DEVICES_PER_SENSOR, Devices
from askwhen.wire.times import format_time

DOOR = "{topic: z/door, format: zigbee2mqtt, entity: den, sensors: {door: contact}}"
HA_DOOR = "{topic: ha/door, format: statestream, entity: den, sensors: {door: .}}"
MOTION = "{topic: z/+, format: zigbee2mqtt, entity: den, sensors: {motion: occupancy}}"
CAMERA = "{topic: frigate/events, format: frigate, sensors: {door: , presence: }}"
OPEN, CLOSED = {"contact": False}, {"contact": True}


def openings(*heard):
    return sum(said["door"] for each in heard for _, said in each if said.get("door", OFFLINE) != OFFLINE)


def sighting(name, zones, kind="update", before=(), time=START):
    after = {"id": name, "frame_time": time, "current_zones": list(zones)}
    return "frigate/events", {"type": kind, "before": {"current_zones": list(before)}, "after": after}


def test_a_retained_on_is_a_starting_level_and_never_an_event():
    site = room("{topic: n/door, format: esphome, entity: den, sensors: {door: ., presence: .}}")
    assert site.read("n/door", "ON", retained=True) == [("den", {"door": 0, "presence": "on"})]
    for _ in range(5):
        site.restart()
        assert site.read("n/door", "ON", retained=True) == []


def test_a_retained_occurrence_is_not_counted_again():
    site = room("{topic: badge, entity: den, sensors: {door: ok}}", "{topic: log, entity: /who, sensors: {door: ok}}")
    for topic in ("badge", "log"):
        heard = [site.read(topic, {"who": "den", "ok": True}, retained) for retained in (True, False, True)]
        assert [openings(each) for each in heard] == [0, 1, 0]


def test_a_change_during_downtime_counts_once():
    site = room(HA_DOOR)
    site.read("ha/door", "off")
    heard = []
    for _ in range(3):
        site.restart()
        heard.append(openings(site.read("ha/door", "on", retained=True)))
    assert heard == [1, 0, 0]


def test_a_bridge_that_restarts_and_repeats_itself_opens_no_door():
    site = room(DOOR)
    assert openings(site.read("z/door", CLOSED), site.read("z/door", OPEN)) == 1
    site.restart()
    assert site.read("z/bridge/state", {"state": "offline"}) == [("den", {"door": OFFLINE})]
    assert site.read("z/bridge/state", {"state": "online"}) == [("den", {"door": 0})]
    assert site.read("z/door", OPEN) == [("den", {"door": 0})]


@pytest.mark.parametrize("sensors", ["{motion: occupancy}", "{door: occupancy}", "{co2: co2}"])
def test_a_battery_report_leaves_the_belief_as_it_would_have_been(sensors):
    beliefs = []
    for batteries in ([], [86, 85, 84]):
        site = room(f"{{topic: z/a, format: zigbee2mqtt, entity: den, sensors: {sensors}}}")
        site.send("z/a", {"occupancy": True, "co2": 900, "battery": 87})
        for turn in range(3):
            site.wait(90)
            for battery in batteries[turn : turn + 1]:
                site.send("z/a", {"occupancy": True, "co2": 900, "battery": battery})
        site.wait(60)
        beliefs.append(site.belief("den"))
    assert beliefs[0] == pytest.approx(beliefs[1], abs=1e-9)


@pytest.mark.parametrize("gap", ["unavailable", "unknown", "", "nan"])
@pytest.mark.parametrize(("before", "expected"), [("on", 0), ("off", 1)])
def test_a_gap_neither_makes_nor_hides_an_opening(gap, before, expected):
    site = room(HA_DOOR)
    site.read("ha/door", before)
    assert site.read("ha/door", gap) == [("den", {"door": OFFLINE})]
    assert openings(site.read("ha/door", "on")) == expected


def test_a_cached_repeat_does_not_revive_a_dead_device_but_a_change_does():
    site = room(MOTION)
    site.read("z/a", {"occupancy": True})
    site.read("z/a/availability", {"state": "offline"})
    assert site.read("z/a", {"occupancy": True}) == []
    assert site.read("z/a", {"occupancy": False}) == [("den", {"motion": "off"})]


def test_a_dead_nodes_retained_level_is_no_evidence_in_either_order():
    messages = [("n/status", "offline"), ("n/binary_sensor/r/state", "ON")]
    for order in (messages, messages[::-1]):
        site = room("{topic: n/binary_sensor/r/state, format: esphome, entity: den, sensors: {presence: .}}")
        heard = [each for topic, payload in order for each in site.read(topic, payload, retained=True)]
        assert heard[-1] == ("den", {"presence": OFFLINE})
        assert site.read("n/status", "online") == [("den", {"presence": "on"})]


@pytest.mark.parametrize("order", ["zhzh", "zzhh", "hzzh"])
def test_one_device_by_two_routes_counts_once(order):
    site = room(DOOR, HA_DOOR, model="sensors: {door: {combine: same}}")
    for _ in range(3):
        routes = {"z": iter([("z/door", OPEN), ("z/door", CLOSED)]), "h": iter([("ha/door", "on"), ("ha/door", "off")])}
        assert openings(*(site.read(*next(routes[route])) for route in order)) == 1
        site.now += 40
    assert openings(site.read("ha/door", "on")) == 1  # the other route has fallen silent


def test_two_doors_of_one_room_both_count():
    site = room(DOOR, HA_DOOR)
    assert openings(site.read("z/door", OPEN), site.read("ha/door", "on")) == 2


def test_one_of_three_motion_sensors_makes_the_room_occupied():
    site = room(MOTION)
    for name in "abc":
        site.send(f"z/{name}", {"occupancy": False})
    site.wait(600)
    assert site.belief("den")["occupied"] < 0.2
    site.send("z/b", {"occupancy": True})
    for name in "ac":
        site.send(f"z/{name}", {"occupancy": False})
    site.wait(180)
    assert site.belief("den")["occupied"] > 0.5
    assert site.send("z/b", {"occupancy": False}) == [("den", {"motion": "off"})]


def test_a_sensor_is_offline_only_when_all_its_devices_are():
    site = room(MOTION)
    site.read("z/a", {"occupancy": True})
    site.read("z/b", {"occupancy": False})
    assert site.read("z/a/availability", "offline") == [("den", {"motion": "off"})]
    assert site.read("z/b/availability", "offline") == [("den", {"motion": OFFLINE})]


def test_a_device_that_died_saying_on_stops_overruling_the_others():
    site = room(MOTION)
    site.read("z/a", {"occupancy": True})
    site.read("z/b", {"occupancy": False})
    assert site.read("z/b", {"occupancy": False}) == []
    site.now += 13 * 3600
    assert site.read("z/b", {"occupancy": False}) == [("den", {"motion": "off"})]


def test_a_belief_that_swings_about_a_half_floods_nobody():
    site = DeviceSite("""
        models:
          room:
            step: 10s
            states: [empty, occupied]
            transitions: [[0.5, 0.5], [0.5, 0.5]]
            sensors: {hint: {kind: sample, values: [off, on], likelihood: [[0.52, 0.48], [0.48, 0.52]]}}
            actions: {dark: [0, 1], light: [1, 0]}
            queries: {look: {cost: 0.1}}
        sources: [{topic: hint, entity: den, sensors: {hint: .}}]
    """)
    for turn in range(100):
        site.send("hint", "on" if turn % 2 else "off")
        assert site.belief("den")["occupied"] == pytest.approx(0.52 if turn % 2 else 0.48)
        site.wait(10)
    assert 1 <= len(site.states) <= 10
    assert 1 <= len(site.requests) <= 10


def test_local_times_run_forward_through_the_hour_that_comes_twice():
    site = room(
        "{topic: tele/a/SENSOR, format: tasmota, entity: den, sensors: {co2: CO2}}", top="timezone: Europe/Berlin"
    )
    site.now = first = 1_792_889_400.0  # 02:50 on the night that Berlin's clocks go back
    for clock in ("02:50", "02:10", "02:50", "03:10"):
        site.send("tele/a/SENSOR", {"Time": f"2026-10-25T{clock}:00", "CO2": 600})
        site.now += 1200 if clock != "02:10" else 2400
    assert [time - first for time in site.times] == [0, 1200, 3600, 4800]
    assert not site.rejected


@pytest.mark.parametrize("time", ["1970-01-01T00:00:14", "2016-01-01T00:00:00", "2099-01-01T00:00:00", "noon"])
def test_a_time_that_cannot_be_right_is_counted_and_holds_up_nothing(time):
    site = room(DOOR)
    site.send("z/door", CLOSED | {"last_seen": format_time(START - 5)})
    assert openings(site.send("z/door", OPEN | {"last_seen": time})) == 1
    assert len(site.rejected) == 1
    site.send("z/door", CLOSED | {"last_seen": format_time(START - 2)})
    assert openings(site.send("z/door", OPEN | {"last_seen": format_time(START - 1)})) == 1


def test_changes_that_share_a_timestamp_all_count():
    site = room(DOOR)
    for state in (OPEN, CLOSED, OPEN):
        site.send("z/door", state | {"last_seen": START})
    assert site.accepted == 3


def test_a_queued_message_informs_only_its_own_time():
    def history(*messages):
        site = room(MOTION.replace("motion:", "presence:"), model="window: 3h, step: 5m")
        site.send("z/a", {"occupancy": False})
        site.wait(2 * 3600)
        for is_home, minutes_ago in messages:
            site.send("z/a", {"occupancy": is_home, "last_seen": format_time(site.now - 60 * minutes_ago)})
        assert site.read("z/a", {"occupancy": False}, retained=True) == []
        fleet = site.engine.fleets["room"]
        return fleet.windows(fleet.rows(["den"]))[0].beliefs[:, 1]

    late, in_order, without = history((False, 0), (True, 90)), history((True, 90), (False, 0)), history((False, 0))
    np.testing.assert_allclose(late, in_order, atol=1e-6)
    assert late[-19] > without[-19] + 0.1
    assert late[-1] < 0.5


def test_a_late_opening_counts_only_if_it_was_missed():
    def stamped(state, second):
        return site.read("z/door", state | {"last_seen": START - 100 + second})

    site = room(DOOR)
    assert openings(stamped(CLOSED, 0), stamped(CLOSED, 20), stamped(OPEN, 10), stamped(OPEN, 11)) == 1
    assert openings(stamped(OPEN, 30), stamped(CLOSED, 50), stamped(OPEN, 40)) == 1


def test_hundreds_of_updates_about_one_object_are_one_piece_of_evidence():
    beliefs = []
    for updates in (1, 200):
        site = room(CAMERA)
        heard = []
        for turn in range(200):
            site.wait(1)
            heard += [site.send(*sighting("car", ["ramp"], time=site.now))] if turn < updates else []
        assert openings(*heard) == 1
        beliefs.append(site.belief("ramp"))
    assert beliefs[0] == pytest.approx(beliefs[1], abs=1e-9)


def test_a_zone_is_occupied_until_its_last_object_leaves():
    site = room(CAMERA)
    assert openings(site.read(*sighting("a", ["ramp"])), site.read(*sighting("b", ["ramp"]))) == 2
    moved = site.read(*sighting("a", ["gate"], before=["ramp"]))
    assert moved == [("gate", {"door": 1, "presence": "on"}), ("ramp", {"presence": "on"})]
    assert site.read(*sighting("b", ["ramp"], "end")) == [("ramp", {"presence": "off"})]


@pytest.mark.parametrize("keys", ["where: FILTER, sensors: {presence: }", "sensors: {presence: {where: FILTER}}"])
def test_an_object_that_stops_passing_the_filter_has_left(keys):
    keys = keys.replace("FILTER", "{current_zones: ramp}")
    site = room(f"{{topic: frigate/events, format: frigate, entity: dock, {keys}}}")
    assert site.read(*sighting("a", ["gate"])) == []
    assert site.read(*sighting("a", ["gate", "ramp"])) == [("dock", {"presence": "on"})]
    assert site.read(*sighting("a", ["gate"])) == [("dock", {"presence": "off"})]


@pytest.mark.parametrize("preset", ["intruder_zone", "room_occupancy"])
def test_a_failed_gateway_is_one_outage_and_sends_nobody(tmp_path, preset):
    (tmp_path / "d.csv").write_text("device,entity\n" + "".join(f"pir {n},zone {n}\n" for n in range(80)))
    text = """
        models: {zone: {preset: PRESET, step: 2m}}
        sources: [{topic: "z/{device}", format: zigbee2mqtt, devices: d.csv, sensors: {motion: occupancy}}]
    """
    site = DeviceSite(text.replace("PRESET", preset), tmp_path / "site.yaml")
    for number in range(80):
        site.send(f"z/pir {number}", {"occupancy": False})
    site.wait(1800)
    site.requests.clear()
    with capture_logs() as logs:
        heard = site.send("z/bridge/state", {"state": "offline"})
    assert [said for _, said in heard] == [{"motion": OFFLINE}] * 80
    assert [(line["log_level"], line["entities"]) for line in logs] == [("warning", 80)]
    site.wait(2 * 3600)
    assert site.requests == []
    assert SourceRouter(site.config, site.memory).outages() == ["z/bridge/state"]


def test_a_spreadsheet_translates_names_from_the_payload(tmp_path):
    (tmp_path / "d.csv").write_text("device,entity\n192.0.2.15,printer\n")
    text = """
        models: {room: {preset: room_occupancy}}
        sources: [{topic: ids, format: zeek, devices: d.csv, sensors: {door: }}]
    """
    site = DeviceSite(text, tmp_path / "site.yaml")
    assert site.read("ids", {"id.orig_h": "192.0.2.15"}) == [("printer", {"door": 1})]
    assert site.read("ids", {"id.orig_h": "192.0.2.16"}) == []
    assert not site.rejected


def test_forgetting_an_entity_erases_its_devices():
    site = room(DOOR)
    site.read("z/door", OPEN)
    site.restart()
    SourceRouter(site.config, site.memory).forget("room", "den")
    site.restart()
    assert not site.memory


def test_a_device_that_left_the_config_no_longer_votes():
    site = room(MOTION)
    site.read("z/a", {"occupancy": True})
    site.config = room(MOTION.replace("z/+", "z/b")).config
    site.restart()
    assert site.read("z/b", {"occupancy": False}) == [("den", {"motion": "off"})]


def test_memory_is_bounded_and_keeps_those_heard_last():
    devices = Devices(new_memory(), max_entities=50)
    for number in range(1, 500):
        devices.enrol(f"m\t{number}", "s", "d", "t", ())[1].heard_at = number
        devices.enrol("m\tbusy", "s", f"d{number}", "t", ())[1].heard_at = number
    assert len(devices.records) <= 50
    assert "m\t499" in devices.records
    assert len(devices.records["m\tbusy"]["s"]) == MAX_DEVICES_PER_SENSOR


def test_different_events_in_one_second_all_count_and_a_redelivered_one_does_not():
    site = room("{topic: badge, entity: den, time: at, sensors: {door: ok}}")
    for card in (1, 2, 3, 3):
        site.send("badge", {"at": START, "ok": True, "card": card})
    assert site.accepted == 3
