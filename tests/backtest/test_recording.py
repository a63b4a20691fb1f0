import json
from pathlib import Path

import numpy as np
import pytest

from askwhen.backtest.history import read_history
from askwhen.backtest.history_capture import Capture
from askwhen.backtest.history_recording import open_recording
from askwhen.backtest.history_write import history_frame
from askwhen.config.load import config_from_document
from askwhen.errors import InputError
from askwhen.specs.sensor import OFFLINE

FIXTURE = Path(__file__).parent / "fixtures" / "recording-v1.csv"
NOW = 1768467600.0
MODEL = {
    "step": "5m",
    "states": ["empty", "occupied"],
    "sensors": {
        "co2": {"kind": "sample"},
        "motion": {"kind": "event"},
        "door": {"kind": "level", "values": ["shut", "open"]},
    },
    "queries": {"look": {"cost": 1}, "guess": {"cost": 0.1, "accuracy": 0.8}},
}
SOURCE = {"topic": "air/{entity}", "model": "room", "sensors": {"co2": "ppm"}}
CONFIG = config_from_document({"models": {"room": MODEL}, "sources": [SOURCE]})
OUTLINE = CONFIG.outlines["room"]
NO_ROWS = history_frame(Capture(CONFIG, "room").take(), OUTLINE, recording=True)


def captured(*messages):
    """Each message is a topic, a payload and its arrival in seconds after NOW."""
    capture = Capture(CONFIG, "room")
    for topic, payload, after_s in messages:
        capture.receive(topic, json.dumps(payload).encode(), False, NOW + after_s)
    return capture


def exchange(query, answer, outcome="answered", **extras):
    request = {"id": query, "entity": "den", "query": query, "about": "2026-01-15T09:00:00Z"}
    yield "askwhen/query/room/den", request, 3
    yield "askwhen/answer", {"id": query, "answer": answer, **extras}, 60
    yield "askwhen/outcome/room/den", {"id": query, "outcome": outcome, "answer": answer}, 60


def test_version_1_is_what_is_written(tmp_path):
    capture = captured(
        ("askwhen/obs/room/den", {"co2": 443.5, "door": "open"}, 0),
        ("askwhen/obs/room", [{"entity": "=1+1", "co2": -2, "motion": True}], 1.25),
        ("askwhen/obs/room/007", {"door": None}, 2),
        *exchange("look", "occupied"),
        *exchange("guess", "empty"),
        ('askwhen/label/room/\' a, "b"', {"state": "empty"}, 5),
    )
    with open_recording(tmp_path / "new.csv", NO_ROWS) as recording:
        recording.append(history_frame(capture.take(), OUTLINE, recording=True))
    assert (tmp_path / "new.csv").read_text() == FIXTURE.read_text()


def test_version_1_is_read():
    history = read_history(FIXTURE, OUTLINE, CONFIG.zone)
    assert history.entities == ("den", "=1+1", "007", '\' a, "b"')
    assert (history.times - NOW).tolist() == [0, 1.25, 2, 0, 0, 5]
    np.testing.assert_array_equal(
        history.readings[:3], [[443.5, np.nan, 1], [-2, 1, np.nan], [np.nan, np.nan, OFFLINE]]
    )
    assert history.labels.tolist() == [-1, -1, -1, 1, -1, 0]
    assert history.answers[3:5].tolist() == [[1, -1], [-1, 0]]


def test_a_later_version_is_refused(tmp_path):
    (tmp_path / "later.csv").write_text(FIXTURE.read_text().replace("_v1", "_v2"))
    with pytest.raises(InputError, match="upgrade askwhen"):
        read_history(tmp_path / "later.csv", OUTLINE, CONFIG.zone)


def test_it_keeps_what_the_daemon_would():
    capture = captured(
        ("air/den", {"ppm": 500}, 0),
        ("askwhen/obs/room/den", {"motion": 1, "id": "a"}, 1),
        ("askwhen/obs/room/den", {"motion": 1, "id": "a"}, 2),
        ("askwhen/obs/room/den", {"motion": 1, "time": "1970-01-01T00:00:09Z"}, 3),
        ("askwhen/obs/room/den", {"door": "ajar"}, 4),
        ("askwhen/query/room/den", {"id": 5}, 5),
        *exchange("guess", "empty", outcome="late_answer"),
        *exchange("look", "empty", time=NOW + 50),
    )
    history = capture.take()
    assert (history.times - NOW).tolist() == [0, 1, 3, 50]
    assert history.readings[0, 0] == 500
    assert [rejection.reason for rejection in capture.rejections] == ["unknown_value", "bad_shape"]


@pytest.mark.parametrize(("cut", "rows_kept"), [(0, 6), (1, 6), (12, 5)])
def test_adding_to_a_file_drops_only_a_torn_row(tmp_path, cut, rows_kept):
    path = tmp_path / "old.csv"
    path.write_bytes(FIXTURE.read_bytes()[: -cut or None])
    with open_recording(path, NO_ROWS) as recording:
        recording.append(history_frame(captured(("air/den", {"ppm": 7}, 9)).take(), OUTLINE, recording=True))
    history = read_history(path, OUTLINE, CONFIG.zone)
    assert (len(history), history.readings[-1, 0]) == (rows_kept + 1, 7)


def test_another_file_and_a_second_recorder_are_refused(tmp_path):
    path = tmp_path / "notes.csv"
    path.write_text("my,notes")
    with pytest.raises(InputError, match="name a new file"), open_recording(path, NO_ROWS):
        pass
    assert path.read_text() == "my,notes"
    path = tmp_path / "new.csv"
    with (
        open_recording(path, NO_ROWS),
        pytest.raises(InputError, match="another recorder"),
        open_recording(path, NO_ROWS),
    ):
        pass
