"""From the `sources` section to what the router runs on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from askwhen.config.problems import Problem, suggest, under
from askwhen.config.settings import Settings
from askwhen.config.sources import FormatSettings, ReadingSettings, SourceSettings, formats
from askwhen.config.sources_fields import WHOLE_PAYLOAD, Condition, FieldPath, Reading, conditions_of, path_of
from askwhen.config.sources_sheet import read_assignments
from askwhen.config.sources_topics import ENTITY, Pattern, beside, check_pattern, is_wild, overlap, own_filters
from askwhen.errors import InputError
from askwhen.specs.sensor import SensorSpec

DEVICE = "{device}"
Sensors = Mapping[str, Sequence[SensorSpec]]  # by model


@dataclass(frozen=True, eq=False, slots=True)
class Source:
    topic: Pattern
    model: str
    entity: str  # empty where the topic or the payload names it
    entity_path: FieldPath | None
    entity_before_path: FieldPath | None
    assigned: Mapping[str, Mapping[str, tuple[Reading, ...]]] | None  # by the name that a message gives, then entity
    readings: tuple[Reading, ...]
    is_bare: bool
    root_path: FieldPath | None
    time_path: FieldPath | None
    id_path: FieldPath | None
    tracks_path: FieldPath | None
    ends: tuple[Condition, ...]
    where: tuple[Condition, ...]
    is_cached: bool
    ignores_missing: bool
    availability: tuple[str, ...]
    availability_path: FieldPath
    ignore_levels: frozenset[str]
    outvotes_for_s: float

    def availability_patterns(self) -> list[Pattern]:
        topics = (beside(self.topic.text, relative) for relative in self.availability)
        return [replace(self.topic, text=topic) for topic in topics if topic]


def compile_sources(settings: Settings, sensors: Sensors, folder: Path) -> tuple[Source, ...]:
    for index, model in enumerate(settings.home_assistant.models or ()):
        if model not in sensors:
            raise Problem(f"unknown model; {suggest(model, sensors)}", "home_assistant", "models", index)
    own = own_filters(settings.mqtt.prefix)
    sources = []
    shared: dict[str, tuple[Reading, ...]] = {}
    for index, written in enumerate(settings.sources):
        with under("sources", index):
            for source in _compile_source(written, sensors, folder, shared):
                _check_topics(source, own)
                sources.append(source)
    return tuple(sources)


def _compile_source(
    written: SourceSettings, sensors: Sensors, folder: Path, shared: dict[str, tuple[Reading, ...]]
) -> list[Source]:
    """One source, or one for each row of its spreadsheet. Sources that read alike share their readings."""
    settings = _with_format(written)
    model = settings.model or (next(iter(sensors)) if len(sensors) == 1 else "")
    if model not in sensors:
        raise Problem(f"name the model that it feeds; {suggest(model, sensors)}", "model")
    names_entity = ENTITY in settings.topic or DEVICE in settings.topic
    if names_entity and written.entity:
        raise Problem("the topic already names the entity; remove one of them", "entity")
    entity = "" if names_entity else settings.entity or ""
    if not names_entity and not entity:
        raise Problem(f"say which entity this is about: add `entity`, or put {ENTITY} in the topic", "topic")
    is_pointer = entity.startswith("/")
    is_bare = settings.payload == "bare" or all(own.field in WHOLE_PAYLOAD for own in settings.sensors.values())
    if is_bare and is_pointer:
        raise Problem("a bare payload has no fields; name the entity, or take it from the topic", "entity")
    topic = Pattern(settings.topic, settings.slashes)
    last_level = settings.topic.rpartition("/")[2]
    manner = repr(
        (
            model,
            is_bare,
            last_level in settings.fields and last_level,
            written.model_dump(exclude={"topic", "entity"}, exclude_unset=True),
        )
    )
    if manner not in shared:
        shared[manner] = tuple(_readings(settings, model, sensors[model], is_bare))
    source = Source(
        topic=topic,
        model=model,
        entity="" if is_pointer else entity,
        entity_path=path_of(entity) if is_pointer else None,
        entity_before_path=_path(written.entity_before if written.entity or names_entity else settings.entity_before),
        assigned=None,
        readings=shared[manner],
        is_bare=is_bare,
        root_path=_path(settings.root),
        time_path=_path(settings.time),
        id_path=_path(settings.id),
        tracks_path=_path(settings.tracks),
        ends=conditions_of(settings.ends),
        where=conditions_of(settings.where),
        is_cached=settings.cached,
        ignores_missing=settings.missing == "ignore" or (settings.missing != "reject" and is_wild(topic.levels)),
        availability=settings.availability,
        availability_path=path_of(settings.availability_field),
        ignore_levels=frozenset(settings.ignore_levels),
        outvotes_for_s=settings.outvotes_for,
    )
    return _with_sheet(source, folder / settings.devices) if settings.devices else [source]


def _with_format(written: SourceSettings) -> SourceSettings:
    if written.format is None:
        return written
    if written.format not in formats():
        raise Problem(f"unknown format; {suggest(written.format, formats())}", "format")
    preset = formats()[written.format]
    filled = {key: getattr(preset, key) for key in FormatSettings.model_fields if key not in written.model_fields_set}
    return written.model_copy(update=filled | {"where": preset.where | written.where})


def _path(field: str | None) -> FieldPath | None:
    return path_of(field) if field else None


def _readings(settings: SourceSettings, model: str, sensors: Sequence[SensorSpec], is_bare: bool) -> Iterator[Reading]:
    by_name = {sensor.name: sensor for sensor in sensors}
    no_preset = ReadingSettings()
    by_topic = settings.fields.get(settings.topic.rpartition("/")[2], no_preset)
    for name, own in settings.sensors.items():
        if name not in by_name:
            raise Problem(f"{model} has no such sensor; {suggest(name, by_name)}", "sensors", name)
        preset = settings.fields.get((own.field or "").removeprefix("/"), by_topic)
        try:
            yield Reading(by_name[name], own, preset, settings.reports, is_bare)
        except InputError as error:
            raise Problem(str(error), "sensors", name) from None


def _with_sheet(source: Source, path: Path) -> list[Source]:
    if source.entity:
        raise Problem(f"the spreadsheet names the entities; remove `entity` and put {DEVICE} in the topic", "devices")
    try:
        rows = read_assignments(path)
    except InputError as error:
        raise Problem(str(error), "devices") from None
    assigned: dict[str, dict[str, tuple[Reading, ...]]] = defaultdict(dict)
    for row in rows:
        readings = [each for each in source.readings if row.sensor.lower() in ("", each.sensor.name.lower())]
        if not readings:
            names = ", ".join(each.sensor.name for each in source.readings)
            raise Problem(f"{path}, line {row.line}: the sensor {row.sensor!r} is not one of {names}", "devices")
        if DEVICE in source.topic.text and ("+" in row.device or "#" in row.device):
            raise Problem(f"{path}, line {row.line}: a topic cannot hold the + or # in {row.device!r}", "devices")
        earlier = assigned[row.device].get(row.entity, ())
        assigned[row.device][row.entity] = tuple(dict.fromkeys([*earlier, *readings]))
    if DEVICE not in source.topic.text:
        return [replace(source, assigned=dict(assigned))]
    return [
        replace(
            source,
            topic=Pattern(source.topic.text.replace(DEVICE, device)),
            availability=tuple(topic.replace(DEVICE, device) for topic in source.availability),
            entity=entity,
            readings=readings,
        )
        for device, entities in assigned.items()
        for entity, readings in entities.items()
    ]


def _check_topics(source: Source, own: Sequence[tuple[str, ...]]) -> None:
    written = [("topic", source.topic.text), *(("availability", topic) for topic in source.availability)]
    for key, text in written:
        try:
            check_pattern(text.replace("{base}", "base") if key == "availability" else text)
        except InputError as error:
            raise Problem(str(error), key) from None
    for pattern in [source.topic, *source.availability_patterns()]:
        if any(overlap(pattern.levels, levels) for levels in own):
            key = "topic" if pattern is source.topic else "availability"
            raise Problem(f"{pattern.text!r} also matches the daemon's own topics; make it narrower", key)
