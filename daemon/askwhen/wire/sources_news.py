"""What is news in a device's message, given what it and the sensor's other devices said before."""

from msgspec import Struct

from askwhen.config.sources_compile import Source
from askwhen.config.sources_fields import NOTHING, Nothing, Reading, Value
from askwhen.specs.sensor import SensorSpec

ECHO_S = 60.0  # two routes of one device differ by less than this


class Device(Struct, array_like=True, gc=False):
    """One field of one topic, or one tracked object, as it feeds one sensor of one entity."""

    topic: str
    links: tuple[str, ...]  # its availability topics
    links_down: tuple[str, ...] = ()
    is_mute: bool = False  # its last word was that it is unavailable
    value: Value = None  # its last real value, kept while it is unavailable
    changes: int = 0
    heard_at: float = 0.0  # by our clock
    changed_at: float = 0.0  # by our clock
    newest_stamp: float = 0.0  # by its own clock
    changed_stamp: float = 0.0  # by its own clock
    tally: float = 0.0  # what it has brought in the current burst, to compare routes by
    tallied_at: float = 0.0

    @property
    def is_live(self) -> bool:
        return not (self.is_mute or self.links_down)


Group = dict[str, Device]  # the devices on one sensor of one entity


def news_of(
    group: Group,
    device: Device,
    source: Source,
    reading: Reading,
    value: Value,
    stamp: float,
    retained: bool,
    now: float,
) -> Value | Nothing:
    """Takes in a device's newest value, and gives what the engine should hear."""
    sensor, previous = reading.sensor, device.value
    was_live = not (device.is_mute or device.links_down)
    if stamp:
        device.newest_stamp = stamp if stamp < now else now
    if value is None:
        device.is_mute = True
        return standing(group, sensor, source, now) if was_live else NOTHING
    is_repeat = value == previous
    if not was_live:
        device.is_mute = False
        # The broker, or a bridge's cache, can repeat the last word of a dead device.
        if not (retained or (is_repeat and source.is_cached and reading.is_state)):
            device.links_down = ()
    if not is_repeat:
        device.value = value
        device.changed_at = 0.0 if retained and previous is None else now
        device.changed_stamp = 0.0 if previous is None else device.newest_stamp
    if device.links_down or (retained and is_repeat and was_live):
        return NOTHING
    device.heard_at = now

    is_tracked = source.tracks_path is not None
    if sensor.kind == "event":
        if is_tracked:
            return 1.0 if value and previous is None and not retained else NOTHING
        if reading.is_state:
            count = 1.0 if value and not previous and not (retained and previous is None) else 0.0
        else:
            count = 0.0 if retained else float(value)
        return _unechoed(group, device, count, now) if count and sensor.combine == "same" else count
    if sensor.kind == "sample":
        is_old = previous is not None if is_tracked else is_repeat and source.is_cached and reading.is_state
        if is_old and was_live:
            return NOTHING
        if sensor.combine == "same":
            return value if _unechoed(group, device, 1.0, now) else NOTHING
    if len(group) == 1 or (sensor.kind == "sample" and (is_tracked or not _is_on_off(sensor))):
        return value
    leading = _leading_value(group, sensor, source, now)
    # A repeated "off" says nothing of whether the device that holds "on" is alive.
    return NOTHING if is_repeat and was_live and leading != value else leading


def late_news_of(
    group: Group, device: Device, reading: Reading, value: Value, stamp: float, now: float
) -> Value | Nothing:
    """For a value older than the device's newest: it informs its own step and leaves the last value alone."""
    sensor = reading.sensor
    if value is None:
        return NOTHING
    if sensor.kind != "event":
        is_overruled = len(group) > 1 and sensor.combine == "any" and _is_on_off(sensor) and value == reading.off
        return NOTHING if is_overruled else value
    count = float(value)
    if reading.is_state:
        # Only an "on" amid a stretch known as "off" is surely an edge that was missed.
        if not value or device.value or stamp <= device.changed_stamp:
            return NOTHING
        count, device.changed_stamp = 1.0, device.newest_stamp
    return _unechoed(group, device, count, now) if sensor.combine == "same" else count


def standing(group: Group, sensor: SensorSpec, source: Source, now: float) -> Value | Nothing:
    """What a sensor says once one of its devices has gone or come back. It is offline only when all are."""
    if not any(device.is_live for device in group.values()):
        return None
    if sensor.kind == "event":
        return 0.0
    return _leading_value(group, sensor, source, now) if sensor.kind == "level" else NOTHING


def _is_on_off(sensor: SensorSpec) -> bool:
    return len(sensor.values) == 2


def _leading_value(group: Group, sensor: SensorSpec, source: Source, now: float) -> Value | Nothing:
    devices = [device for device in group.values() if device.is_live and device.value is not None]
    if not devices:
        return NOTHING
    if sensor.combine == "same":
        return max(devices, key=lambda device: device.changed_at).value
    on = sensor.codes.get("true", sensor.codes.get("open")) if sensor.values else None

    def rank(device: Device) -> tuple[bool, bool, float]:
        code = sensor.encode(device.value)
        return now - device.heard_at <= source.outvotes_for_s, code == on, code

    return max(devices, key=rank).value


def _unechoed(group: Group, device: Device, count: float, now: float) -> float:
    """The part of a count that no other route has brought already."""
    recent = [other for other in group.values() if now - other.tallied_at <= ECHO_S]
    if not recent:
        for other in group.values():
            other.tally = 0.0
    counted = max([device.tally, *(other.tally for other in recent)])
    device.tally += count
    device.tallied_at = now
    return max(0.0, device.tally - counted)
