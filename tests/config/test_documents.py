import copy
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from askwhen.config.document import MAX_FILE_BYTES
from askwhen.config.load import config_from_document, load_config
from askwhen.errors import InputError

CONFIG = """\
timezone: Europe/Berlin
responders:
  guards: {capacity: 3, per_hour: 12, reserve: 1, quiet_hours: "22:00-06:00"}
models:
  login:
    step: 1m
    window: 1h
    states: [normal, compromised]
    transitions:
      - [0.999, 0.001]
      - [0.02, 0.98]
    sensors:
      risk:
        kind: sample
        values: [low, high]
        likelihood: [[0.9, 0.1], [0.4, 0.6]]
    actions:
      allow: [0, 10]
      block: {normal: 120/h}
    queries:
      mfa:
        cost: 1
        answers: [pass, fail]
        likelihood: [[0.98, 0.02], [0.05, 0.95]]
        responder: guards
  zone:
    step: 30s
    states:
      empty: {lasts: 4h, then: {staff: 9}}
      staff: {lasts: 40m, then: empty}
    sensors:
      motion: {kind: event, per_hour: {empty: 0.2, staff: 40}}
      co2: {kind: level, typical: [400, 700], spread: 90, stale_after: 1h}
    schedule:
      - {during: sat-sun, states: {empty: {lasts: 2d}}}
    queries:
      footage: {cost: 3, about: past, planner: conditional}
      meter: {cost: 1, reads: co2, edges: [500], must_ask: {sensor: motion}, then: {under 500: empty}}
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "site.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(path)

    return load


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("[0.02, 0.98]", "[0.02, 0.88]", 11, "models.login.transitions[1]: these probabilities sum to 0.9; make"),
        (
            "[0.02, 0.98]",
            "[0.02, 0.97, 0.01]",
            11,
            "needs 2 numbers, one for each state (normal, compromised), but has 3",
        ),
        ("      - [0.02, 0.98]\n", "", 9, "needs 2 rows"),
        ("[0, 10]", "[0, -10]", 18, "actions.allow[1]: -10 is negative; write 0 or more"),
        ("[0, 10]", "[0, .nan]", 18, "write a number"),
        ("cost: 1\n", "cost: -1\n", 22, "queries.mfa.cost: too small; write 0 or more"),
        ("        cost: 1\n", "", 21, "queries.mfa.cost: missing; add this key"),
        ("{normal: 120", "{norml: 120", 19, "unknown state 'norml'; did you mean normal?"),
        ("120/h", "120/fortnight", 19, "is not a duration"),
        ("window:", "windwo:", 7, "models.login.windwo: unknown key; did you mean window?"),
        ("timezone:", "time_zone:", 1, "did you mean timezone?"),
        ("Europe/Berlin", "Europe/Berln", 1, "did you mean Europe/Berlin?"),
        ("window: 1h", "window: 64", 7, "64 has no unit"),
        ("window: 1h", "window: 1000d", 7, "1 to 100,000 steps"),
        ("window: 1h", "step: 2m", 7, "already set on line 6"),
        ("step: 1m", "step: 0s", 6, "too small"),
        ("  login:", "  log/in:", 5, "goes into topics"),
        ("      risk:", "      time:", 13, "reserved"),
        ("      mfa:", "      risk:", 21, "a sensor has this name too"),
        ("kind: sample", "kind: smaple", 14, "use 'sample', 'level' or 'event'"),
        ("[low, high]", "[low, low]", 15, "low is listed twice"),
        ("responder: guards", "responder: gaurds", 25, "did you mean guards?"),
        ("responder: guards", "escalate_to: mfa", 25, "comes back"),
        ("responder: guards", "about: past\n        planner: subset", 26, "noisy; use the myopic planner"),
        ("step: 30s", "step: 30s\n    window: 1d", 38, "myopic planner"),
        ("about: past, ", "", 37, "add `about: past`"),
        ("reserve: 1", "reserve: 4", 3, "lower it"),
        ("22:00-06:00", "10pm-6am", 3, "22:00-07:00"),
        ("then: empty", "then: staff", 30, "other states"),
        ("staff: 40}", "}", 32, "add a number for state staff"),
        ("spread: 90", "spread: 0", 33, "sensors.co2.spread: write a spread above 0"),
        ("states: {empty:", "states: {vacant:", 35, "schedule[0].states.vacant: unknown state"),
        ("    window: 1h", "\twindow: 1h", 7, "spaces, not tabs"),
        ("window: 1h", "window: !secret x", 7, "tags are not read"),
        ("window: 1h", "preset: rooms", 7, "room_occupancy"),
    ],
)
def test_a_mistake_names_its_file_line_key_and_fix(load, old, new, line, message):
    assert old in CONFIG
    with pytest.raises(InputError, match=rf"site\.yaml, line {line}: .*{re.escape(message)}"):
        load(CONFIG.replace(old, new, 1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "needs a `models:` key"),
        ("time,entity\n1,2\n", "needs a `models:` key"),
        ("models:\n", "models: missing"),
        (b"models: \xff\x00", "save it as UTF-8"),
        ("models: &loop [*loop]", "nested more than"),
        pytest.param("models: " + "{a: " * 50 + "}" * 50, "nested more than", id="deep"),
        pytest.param(b"#" * (MAX_FILE_BYTES + 1), "up to 8 MB", id="large"),
        pytest.param(
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "aliases expanded",
            id="aliases",
        ),
    ],
)
def test_files_that_are_no_config(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize(
    "saved", [CONFIG.replace("\n", "\r\n").encode("utf-8-sig"), CONFIG.encode("utf-16")], ids=["bom", "utf16"]
)
def test_files_from_windows(load, saved):
    assert load(saved).document == load(CONFIG).document


def test_anchors_merge(load):
    config = load("models:\n  a: &usual {preset: activity, step: 2m}\n  b: {<<: *usual, step: 5m}")
    assert [(model.step_s, len(model.states)) for model in config.site.models.values()] == [(120, 4), (300, 4)]


def test_a_config_without_numbers_is_valid_but_has_no_site(load):
    config = load("models: {main: {step: 1m, states: [on, off], sensors: {co2: {kind: sample}}}}")
    assert config.outlines["main"].states == ("on", "off")
    with pytest.raises(InputError, match=r"no numbers for transitions, sensors\.co2; .*askwhen fit"):
        _ = config.site


def _places(data, keys=()):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        yield (*keys, key)
        yield from _places(value, (*keys, key))


DOCUMENT = YAML(typ="safe", pure=True).load(CONFIG)
WORDS = st.sampled_from(
    ["", "empty", "staff", "low", "5m", "never", "1/h", "/", "1e400", "co2", "[x]", "\x00", "lasts"]
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, 1, -1, 0.5, 1e-300, 1e300, 10**400]) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(list(_places(DOCUMENT))), JUNK)
@pytest.mark.filterwarnings("error")
def test_any_value_anywhere_gives_a_site_or_an_input_error(keys, junk):
    document = section = copy.deepcopy(DOCUMENT)
    for key in keys[:-1]:
        section = section[key]
    section[keys[-1]] = junk
    try:
        site = config_from_document(document).site
    except InputError as error:
        assert str(error).startswith("config: ")
        return
    for model in site.models.values():
        assert json.loads(model.source)["name"] == model.name
        assert model.evidence.outcomes(0).tables.sum(axis=(0, 2)) == pytest.approx(1)
