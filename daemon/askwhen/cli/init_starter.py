"""The text of a starter config."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from askwhen.wire.formats_survey import Finding

MOST_LEFT_OUT = 40


def starter_text(findings: Sequence[Finding], url: str, username: str | None, timezone: str | None) -> str:
    in_rooms = [finding for finding in findings if finding.role]
    logins = [finding for finding in findings if finding.format == "keycloak"]
    sources = [*_room_sources(in_rooms, timezone), *(line for finding in logins for line in _login_source(finding))]
    lines = [
        "# A starter config. Correct the guesses below, then run `askwhen check` and `askwhen check --live` on it.",
        "mqtt:",
        f"  url: {_quoted(url)}",
        *([f"  username: {_quoted(username)}"] if username else []),
        "  # A password goes in the environment, as ASKWHEN_MQTT__PASSWORD.",
        f"timezone: {_quoted(timezone or 'UTC')}  # for quiet hours, schedules and device times with no zone",
        "# home_assistant: {discovery: true}  # show each belief and action in Home Assistant",
        "",
        "models:",
        *(_room_model(in_rooms) if in_rooms or not logins else []),
        *(_LOGIN_MODEL if logins else []),
        "",
        *(["sources:", *sources] if sources else _NO_SOURCES),
        *_left_out(findings, {finding.topic for finding in [*in_rooms, *logins]}),
    ]
    return "\n".join(lines) + "\n"


_LOGIN_MODEL = [
    "  account:",
    "    preset: account_takeover",
    "    sensors: {risky_login: null}  # remove this line once a source says which logins are risky",
]
_NO_SOURCES = [
    "# No known sensor was heard. Publish to askwhen/obs/room/<entity>, or add a source such as:",
    "# sources:",
    '#   - topic: "zigbee2mqtt/Den motion"',
    "#     format: zigbee2mqtt",
    "#     entity: den",
    "#     sensors: {motion: occupancy}",
]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _room_model(findings: Sequence[Finding]) -> Iterator[str]:
    yield "  room:"
    yield "    preset: room_occupancy  # is anyone in the room? Any key of the preset can be set here"
    if findings and all(finding.role != "door" for finding in findings):
        yield "    sensors: {door: null}  # none was heard, and a door that never opens would count as evidence"
    yield "    queries:"
    yield '      look: {cost: 0.8, per_day: 3, quiet_hours: "22:00-07:00"}  # for each room; a higher cost asks less'


def _room_sources(findings: Sequence[Finding], timezone: str | None) -> Iterator[str]:
    by_device: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
    for finding in findings:
        by_device[finding.place, finding.topic, finding.format].setdefault(finding.role, finding.field)
    if by_device:
        yield "  # Each entity is guessed from the device's name. Devices in one room need the same entity."
    for (place, topic, format_name), fields in sorted(by_device.items()):
        yield f"  - topic: {_quoted(topic)}"
        yield f"    format: {format_name}"
        yield "    model: room"
        if format_name == "frigate":
            yield "    sensors: {presence: {where: {label: person}}}  # each of Frigate's zones is an entity"
            continue
        yield f"    entity: {_quoted(place)}"
        yield f"    sensors: {{{', '.join(f'{role}: {_quoted(field)}' for role, field in fields.items())}}}"
        if format_name == "tasmota" and not timezone:
            yield "    time: null  # Tasmota sends local time: set `timezone` above, then remove this line"


def _login_source(finding: Finding) -> Iterator[str]:
    yield f"  - topic: {_quoted(finding.topic)}"
    yield "    format: keycloak"
    yield "    model: account"
    yield "    sensors:"
    yield "      login: {where: {type: LOGIN}}"
    yield "      failed_login: {where: {type: LOGIN_ERROR}}"


def _left_out(findings: Sequence[Finding], used_topics: set[str]) -> Iterator[str]:
    others = sorted({(finding.format, finding.topic) for finding in findings if finding.topic not in used_topics})
    if others:
        yield ""
        yield "# Recognised, but with no obvious part in these models:"
        yield from (f"#   {{topic: {_quoted(topic)}, format: {name}}}" for name, topic in others[:MOST_LEFT_OUT])
    if len(others) > MOST_LEFT_OUT:
        yield f"#   and {len(others) - MOST_LEFT_OUT} more"
