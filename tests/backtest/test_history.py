import gzip
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askwhen.backtest.history import HistoryOptions, read_history
from askwhen.backtest.history_write import write_history
from askwhen.config.load import config_from_document
from askwhen.errors import InputError
from askwhen.specs.sensor import OFFLINE

NAN = float("nan")
SENSORS = {
    "co2": {"kind": "sample"},
    "motion": {"kind": "event"},
    "door": {"kind": "level", "values": ["shut", "open"]},
}
MODEL = {
    "step": "5m",
    "states": ["empty", "occupied"],
    "sensors": SENSORS,
    "actions": {"setback": [0, 3], "condition": [1, 0]},
    "queries": {"look": {"cost": 1}},
}
OUTLINE = config_from_document({"models": {"room": MODEL}}).outlines["room"]
HEADER = "time,entity,co2,motion,door,look,state\n"
CLEAN = (
    HEADER + "2026-01-15T09:00:00Z,den,443.5,0,shut,,empty\n"
    "2026-01-15T13:05:00Z,den,1250.25,2,open,empty,occupied\n"
    "2026-02-03T13:15:30Z,hall,,1,unavailable,,\n"
)
TIMES = [1768467600, 1768482300, 1770124530]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("histories")

    def read(content, name="history.csv", zone="UTC", **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_history(folder / name, OUTLINE, ZoneInfo(zone), HistoryOptions(**options))

    return read


def assert_clean(history):
    assert [history.entities[index] for index in history.entity] == ["den", "den", "hall"]
    assert history.times.tolist() == TIMES
    np.testing.assert_array_equal(history.readings, [[443.5, 0, 0], [1250.25, 2, 1], [NAN, 1, OFFLINE]])
    assert history.labels.tolist() == [0, 1, -1]
    assert history.answers.tolist() == [[-1], [0], [-1]]


def with_times(*times):
    return HEADER + "".join(f'"{time}",den,1,0,shut,,empty\n' for time in times)


GERMAN = CLEAN.replace(",", ";").replace("443.5", "443,5").replace("1250.25", "1.250,25")
SPELLINGS = {
    "clean": CLEAN,
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": GERMAN,
    "thousands commas": CLEAN.replace("1250.25", '"1,250.25"'),
    "spaces": CLEAN.replace(",", ", ").replace("den", '"den"'),
    "title": "Ground floor, January\nTime,UTC\n\n" + CLEAN,
    "empty rows": CLEAN.replace("empty\n", "empty\n\n,,,,,,\n  \n# a remark\n") + "\n\n",
    "two files joined": CLEAN.replace("empty\n", "empty\n" + HEADER),
    "case": CLEAN.replace(HEADER, "Timestamp,Entity,CO2 (ppm),Motion,DOOR,Look,State\n").replace(
        "occupied", "Occupied"
    ),
    "separator at the end": HEADER + CLEAN.removeprefix(HEADER).replace("\n", ",\n"),
    "not applicable": CLEAN.replace("hall,,", "hall,N/A,"),
    "a quote inside a cell": CLEAN.replace("state", "state,note").replace("occupied", 'occupied,a 5" gap'),
    "date and time apart": CLEAN.replace("time", "date,time").replace("T", ","),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, spelling):
    assert_clean(read(SPELLINGS[spelling]))


def test_gzip_and_json_lines(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "history.csv.gz"))
    records = [
        {"time": TIMES[0], "entity": "den", "co2": 443.5, "motion": False, "door": "shut", "state": "empty"},
        {"time": TIMES[1], "entity": "den", "co2": 1250.25, "motion": 2, "door": "open", "look": "empty"},
        {"time": TIMES[2], "entity": "hall", "co2": None, "motion": True, "door": "unavailable"},
    ]
    records[1]["state"] = "occupied"
    assert_clean(read("\n\n".join(map(json.dumps, records)), "history.jsonl"))
    assert_clean(read(json.dumps(records, indent=2), "history.json"))


@pytest.mark.parametrize(
    "text",
    [
        "2026-01-15 21:05 +08:00",
        "2026-01-15T08:05:00.000-0500",
        "2026-01-15 13:05:00 UTC",
        "2026/01/15 14:05",
        "15.01.2026 14:05:00",
        "1/15/26 2:05 PM",
        "15-Jan-2026 14:05",
        "January 15th, 2026 at 2:05 p.m.",
        "Thu, 15 Jan 2026 13:05:00 GMT",
        "20260115T130500Z",
        "46037 14:05",
        "1768482300",
        "1768482300000",
        "46037.5868055556",
    ],
)
def test_spellings_of_a_time(read, text):
    history = read(with_times(text), zone="Europe/Berlin")
    assert (history.times.tolist(), list(history.time_texts)) == ([TIMES[1]], [text])


def test_one_order_of_day_and_month_holds_for_the_file(read):
    assert read(with_times("03/02/2026 13:15:30", "15/01/2026 09:00")).times.tolist() == [TIMES[2], TIMES[0]]
    assert read(with_times("02/03/2026 13:15:30"), date_order="mdy").times.tolist() == [TIMES[2]]
    assert read(with_times("15|01|2026 09h00"), time_format="%d|%m|%Y %Hh%M").times.tolist() == [TIMES[0]]


def test_the_hour_that_comes_twice_keeps_its_order(read):
    clocks = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
    history = read(with_times(*(f"2026-10-25 {clock}" for clock in clocks)), zone="Europe/Berlin")
    assert np.diff(history.times).tolist() == [1800] * 5


def test_other_names_for_columns_and_labels(read):
    history = read(
        "when,ppm,pir,present\n2026-01-15 09:00,400,0,0\n2026-01-15 09:05,900,1,1.0\n2026-01-15 09:06,900,1,9\n",
        columns={"time": "when", "co2": "ppm", "motion": "pir", "door": "", "state": "present"},
        labels={"0": "empty", "1": "occupied", "9": ""},
    )
    assert (history.entities, history.labels.tolist()) == (("room",), [0, 1, -1])
    np.testing.assert_array_equal(history.readings[1], [900, 1, NAN])


def test_one_entity_can_be_picked(read):
    assert read(CLEAN, entity="hall").times.tolist() == TIMES[2:]


def test_a_column_of_words_gives_a_sensor_its_values(read):
    history = read(CLEAN.replace("443.5", "low").replace("1250.25", "High"))
    assert history.sensors[0].values == ("High", "low")
    np.testing.assert_array_equal(history.readings[:, 0], [1, 0, NAN])


def test_doubts_are_noted(read):
    assert "'den' and 'Den' count as two" in read(CLEAN.replace("hall", "Den")).notes[0]
    assert "--column state=" in read(CLEAN.replace("state", "truth")).notes[0]
    assert read(CLEAN).notes == ()


@pytest.mark.parametrize("separator", [",", ", "])
def test_home_assistant_export(read, separator):
    changes = [
        ("sensor.co2", "500", "09:00"),
        ("binary_sensor.pir", "off", "09:00"),
        ("binary_sensor.pir", "on", "09:06"),
        ("binary_sensor.pir", "unavailable", "09:07"),
        ("binary_sensor.pir", "on", "09:08"),
        ("cover.door", "open", "09:01"),
        ("light.desk", "on", "11:00"),
        ("person.me", "not_home", "09:00"),
        ("person.me", "home", "09:06"),
        ("person.me", "unknown", "09:17"),
    ]
    rows = "".join(f"{device},{state},2026-01-15T{clock}:00.000Z\n" for device, state, clock in changes)
    history = read(
        ("entity_id,state,last_changed\n" + rows).replace(",", separator),
        columns={"motion": "binary_sensor.pir", "state": "person.me"},
        labels={"home": "occupied", "not_home": "empty"},
    )
    minutes = ((history.times - TIMES[0]) / 60).tolist()
    assert dict(zip(minutes, history.labels, strict=True)) == {0: 0, 1: 0, 5: 0, 6: 1, 7: 1, 8: 1, 10: 1, 15: 1, 17: -1}
    assert [minute for minute, count in zip(minutes, history.readings[:, 1], strict=True) if count > 0] == [6]
    assert set(history.readings[:, 0]) == {500}


TWO_ROOMS = "time,room,co2,motion,door\n" + "".join(
    f"2026-01-15 09:0{minute},{room},1,0,shut\n" for room in "ab" for minute in range(3)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\n\n" + CLEAN.replace(",occupied", ",busy"),
            r"row 5: state is 'busy'; use one of empty, occupied.*--label",
        ),
        (CLEAN.replace("co2", "ppm"), r"no column 'co2'.*--column co2=NAME.*ppm"),
        (CLEAN.replace("look", "co2"), r"2 columns are called 'co2'"),
        (CLEAN.replace("1250.25", "12x"), r"row 3: co2 is '12x'; it needs a number"),
        (CLEAN.replace("1250.25", "broken"), r"row 3: co2 is 'broken'; it needs a number"),
        (CLEAN.replace(",2,", ",-2,"), r"row 3: .*cannot be negative"),
        (CLEAN.replace("443.5", "443,5"), r"row 2: it has more cells"),
        (CLEAN.replace("hall", ""), r"row 4: the entity is empty"),
        (CLEAN.replace("hall", '"hall'), r"row 4: .*quotes"),
        (GERMAN.replace("443,5", "443").replace("1.250,25", "1.250"), r"row 3: .*ambiguous.*--decimal"),
        (GERMAN.replace("1.250,25", "12.5"), r"decimal mark"),
        (with_times("01/02/2026 10:00"), r"row 2: the date '01/02/2026' is ambiguous.*--date-order"),
        (with_times("2026-01-15 10:00", "2026-02-30 10:00"), r"row 3: '2026-02-30 10:00' is not a time"),
        (with_times("2026-03-29 02:30"), r"row 2: the clocks in Europe/Berlin skipped"),
        (with_times("1.76848E+09"), r"row 2: .*rounded"),
        (TWO_ROOMS, r"row 5: times repeat for each 'room'; add --column entity=room"),
        (HEADER, r"no rows"),
        ("", r"is empty"),
        (CLEAN.encode("utf-16"), r"not UTF-8"),
        ('{"time": 1768467600}\n{"time": \n', r"row 2: .*one JSON object on each line"),
    ],
)
def test_bad_input_names_the_row_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, zone="Europe/Berlin")


@pytest.mark.parametrize("name", ["copy.csv", "copy.csv.gz"])
def test_a_written_history_reads_back(read, tmp_path, name):
    write_history(tmp_path / name, read(CLEAN), OUTLINE)
    assert_clean(read_history(tmp_path / name, OUTLINE, ZoneInfo("UTC")))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.datetimes(datetime(1971, 1, 1), datetime(2069, 1, 1)),
    st.sampled_from(["%Y-%m-%d %H:%M:%S", "%d %B %Y %I:%M:%S %p", "%a %b %d %y, %H.%M.%S", "%Y%m%d%H%M%S"]),
)
def test_times_agree_with_the_standard_library(read, moment, layout):
    assert read(with_times(moment.strftime(layout))).times[0] == moment.replace(microsecond=0, tzinfo=UTC).timestamp()


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(0, len(CLEAN)), st.integers(0, 25), st.text(',;"\n\0{[.-:eT9 \u0663é', max_size=5))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(read, start, length, insert):
    try:
        history = read(CLEAN[:start] + insert + CLEAN[start + length :])
    except InputError as error:
        assert "history.csv" in str(error)
    else:
        assert np.isfinite(history.times).all()


def test_json_lines_keep_a_late_key_and_place_a_late_fault(read):
    record = {"time": 1768467600.125, "entity": 7, "co2": NAN, "motion": 0, "door": "shut"}
    lines = f"{json.dumps(record)}\n" * 1500
    history = read(lines + json.dumps(record | {"State": "occupied"}))
    assert (history.entities, history.times[0], history.labels[-1]) == (("7",), 1768467600.125, 1)
    for fault in ('{"time": ', "[1]", "words"):
        with pytest.raises(InputError, match="row 1501"):
            read(lines + fault)
