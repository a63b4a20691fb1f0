"""`askwhen init`: listen to a broker, and write a starter config."""

import argparse
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

from askwhen.cli.init_starter import starter_text
from askwhen.cli.listening import listen
from askwhen.config.fields import format_duration, parse_duration
from askwhen.config.load import config_from_document
from askwhen.config.service import MqttSettings
from askwhen.config.sources_topics import check_pattern
from askwhen.errors import InputError
from askwhen.wire.formats_survey import Survey


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", nargs="?", type=Path, default=Path("askwhen.yaml"), help="the file to write (default: %(default)s)"
    )
    parser.add_argument(
        "--broker",
        metavar="URL",
        default="mqtt://localhost:1883",
        help="default: %(default)s. ASKWHEN_MQTT__URL, __USERNAME and __PASSWORD apply here as in a config",
    )
    parser.add_argument("--for", dest="duration", default="30s", help="how long to listen (default: %(default)s)")
    parser.add_argument("--topic", action="append", help="listen only to this filter; may be repeated (default: #)")
    parser.add_argument("--timezone", help="the site's time zone, such as Europe/Berlin")
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")


def run(options: argparse.Namespace) -> None:
    path: Path = options.config
    if path.exists() and not options.force:
        raise InputError(f"{path} exists; name another file, or add --force to replace it")
    if not path.absolute().parent.is_dir():
        raise InputError(f"{path.parent} is not a folder; create it first")
    seconds = parse_duration(options.duration)
    topics = options.topic or ["#"]
    for topic in topics:
        check_pattern(topic)
    mqtt = _mqtt_settings(options.broker, options.timezone)
    address = urlsplit(mqtt.url.get_secret_value())
    url = address._replace(netloc=address.netloc.rpartition("@")[2], query="", fragment="").geturl()

    print(f"Listening to {url} for {format_duration(seconds)}. Walk past your sensors; Ctrl-C ends early.", flush=True)
    survey = Survey(mqtt.prefix)
    listen(mqtt, topics, seconds, lambda topic, payload, _retained: survey.take(topic, payload))
    findings = survey.findings()
    text = starter_text(findings, url, mqtt.username or unquote(address.username or ""), options.timezone)
    with path.open("w" if options.force else "x", encoding="utf-8") as file:
        file.write(text)

    counts = Counter(name for name, _ in {(finding.format, finding.topic) for finding in findings})
    recognised = ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
    print(f"Heard {survey.messages:,} messages. Topics recognised: {recognised or 'none'}.")
    if not survey.messages:
        print("A broker may withhold topics without saying so: check that its ACL lets this user read them.")
    print(f"Wrote {path}. Read it, then run: askwhen check {path} --live")


def _mqtt_settings(url: str, timezone: str | None) -> MqttSettings:
    """The broker as the finished config will see it, with the environment and the secrets folder applied."""
    document = {"mqtt": {"url": url}, "timezone": timezone, "models": {"room": {"preset": "room_occupancy"}}}
    return config_from_document(document).settings.mqtt
