"""`askwhen check --live`: what the daemon would make of each message on the broker."""

import math
import time
from collections import Counter
from collections.abc import Iterator

from askwhen.cli.listening import listen
from askwhen.config.fields import format_duration
from askwhen.config.load import Config
from askwhen.engine.events import Batch
from askwhen.service.connect import broker_address
from askwhen.specs.sensor import OFFLINE, SensorSpec
from askwhen.text import printable
from askwhen.wire.decode import Decoder
from askwhen.wire.sources import Ignored, new_memory

MOST_LISTED = 20
_NOTABLE_SKEW_S = 60.0
_EXPLANATIONS = {reason.name.lower(): reason.value for reason in Ignored} | {
    "retained": "it is retained and has no time, so only a level would still hold"
}


def run_live(config: Config, seconds: float) -> None:
    """Starts with no memory of the devices, and neither reads nor changes the daemon's state."""
    decoder = Decoder(config, new_memory())
    counts: Counter[str] = Counter()

    def show(topic: str, payload: bytes, retained: bool) -> None:
        now = time.time()
        decoder.decode(topic, payload, retained, now)
        lines = [("used", text) for text in _observations(config, decoder.inbox.take(), now)]
        lines += [("ignored", _EXPLANATIONS.get(reason, reason)) for reason in decoder.ignored]
        lines += [
            ("rejected", f"{each.detail.removeprefix(f'{topic}: ')} ({each.reason})")
            for each in decoder.inbox.rejections
        ]
        decoder.ignored.clear()
        decoder.inbox.rejections.clear()
        counts.update({verdict for verdict, _ in lines})
        for verdict, text in lines:
            _say(f"{verdict:<9}{topic}{' (retained)' * retained}: {text}")

    mqtt = config.settings.mqtt
    _say(f"Listening to {broker_address(mqtt)} for {format_duration(seconds)}; Ctrl-C ends early.")
    listen(mqtt, decoder.reading_subscriptions, seconds, show)
    _say("")
    _say(f"Messages: {', '.join(f'{counts[verdict]:,} {verdict}' for verdict in ('used', 'ignored', 'rejected'))}.")
    _list("Offline:", decoder.router.outages())
    _list("Sources with no reading yet:", decoder.router.unmatched())


def _observations(config: Config, batch: Batch, now: float) -> Iterator[str]:
    for model, columns in batch.observations.items():
        sensors = config.outlines[model].sensors
        for entity, time_s, row in zip(columns.entities, columns.times, columns.readings.tolist(), strict=True):
            said = [_reading(sensor, code) for sensor, code in zip(sensors, row, strict=True) if not math.isnan(code)]
            yield f"{model}/{entity} {' '.join(said)}{_skew(time_s - now)}"


def _reading(sensor: SensorSpec, code: float) -> str:
    value = "offline" if code == OFFLINE else sensor.values[int(code)] if sensor.values else f"{code:g}"
    return f"{sensor.name}={value}"


def _skew(ahead_s: float) -> str:
    if not abs(ahead_s) > _NOTABLE_SKEW_S:
        return ""
    direction = "ahead" if ahead_s > 0 else "ago"
    return f", stamped {format_duration(abs(ahead_s))} {direction}; if it is new, check its clock and `timezone`"


def _list(heading: str, items: list[str]) -> None:
    if items:
        _say(heading)
    for item in items[:MOST_LISTED]:
        _say(f"  {item}")
    if len(items) > MOST_LISTED:
        _say(f"  and {len(items) - MOST_LISTED:,} more")


def _say(text: str) -> None:
    print(printable(text), flush=True)
