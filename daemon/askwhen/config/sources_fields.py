"""Finding a field in a payload, testing it, and turning it into a sensor's value."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any, Final

from askwhen.config.sources import ConditionSettings, ReadingSettings, word_of
from askwhen.errors import InputError, Rejected
from askwhen.specs.sensor import OFFLINE, UNAVAILABLE_WORDS, SensorSpec


class Nothing(Enum):
    NOTHING = 0


NOTHING: Final = Nothing.NOTHING  # no field, or no reading; None means that the sensor is unavailable
WHOLE_PAYLOAD = ("", ".")
FieldPath = tuple[str, ...]
Value = str | float | None


def path_of(field: str) -> FieldPath:
    """A key as it is, a JSON Pointer, or the whole payload."""
    if field in WHOLE_PAYLOAD:
        return ()
    if not field.startswith("/"):
        return (field,)
    return tuple(part.replace("~1", "/").replace("~0", "~") for part in field[1:].split("/"))


def find(document: Any, path: FieldPath) -> Any:
    try:
        for key in path:
            document = document[int(key)] if type(document) is list and key.isdecimal() else document[key]
    except (LookupError, TypeError, ValueError):
        return NOTHING
    return document


class Condition:
    def __init__(self, field: str, settings: ConditionSettings) -> None:
        self.path = path_of(field)
        self._one_of = None if settings.one_of is None else frozenset(map(word_of, settings.one_of))
        self._none_of = frozenset(map(word_of, settings.none_of))
        self._above, self._below = settings.above, settings.below

    def holds(self, document: object) -> bool:
        """An absent field is null. A list passes if one member does and none is ruled out."""
        found = find(document, self.path)
        members = found if type(found) is list else [None if found is NOTHING else found]
        words = [word_of(member) for member in members if not isinstance(member, list | dict)]
        if not self._none_of.isdisjoint(words) or (self._one_of is not None and self._one_of.isdisjoint(words)):
            return False
        return (self._above is None and self._below is None) or any(map(self._is_in_range, words))

    def _is_in_range(self, word: str) -> bool:
        try:
            number = float(word)
        except ValueError:
            return False
        return (self._above is None or number > self._above) and (self._below is None or number < self._below)


def conditions_of(settings: Mapping[str, ConditionSettings]) -> tuple[Condition, ...]:
    return tuple(Condition(field, condition) for field, condition in settings.items())


def all_hold(conditions: tuple[Condition, ...], document: object) -> bool:
    return all(condition.holds(document) for condition in conditions)


class Reading:
    """One sensor, as one source gives it."""

    def __init__(
        self, sensor: SensorSpec, own: ReadingSettings, preset: ReadingSettings, reports: str, is_bare: bool
    ) -> None:
        self.sensor = sensor
        self.field = own.field or ""
        self.path = () if is_bare else None if own.field is None else path_of(own.field)
        self.where = conditions_of(own.where)
        self.is_state = (own.reports or preset.reports or reports) == "state"
        # A field that the format knows as momentary is absent from most messages.
        self.is_optional = preset.reports == "events"
        self.off = self._value(sensor.codes.get("false", 0.0))
        self._map: dict[str, Value | Nothing] = {}
        self._otherwise: Value | Nothing = NOTHING
        self._has_otherwise = False
        if not own.map and own.otherwise is None:
            self._take_preset(preset)
        for raw, results in own.map.items():
            self._map[word_of(raw)] = self._first_understood(results)
        if own.otherwise is not None:
            self._otherwise, self._has_otherwise = self._first_understood([own.otherwise]), True
        self._of_usual: dict[bool | str, Value | Nothing] = {}

    def _take_preset(self, preset: ReadingSettings) -> None:
        """A format's map yields to a sensor whose values are the device's own words."""
        own_words = set(map(word_of, self.sensor.values))
        for raw, results in preset.map.items():
            if word_of(raw) not in own_words:
                with suppress(InputError):
                    self._map[word_of(raw)] = self._first_understood(results)
        if preset.otherwise is not None and self.sensor.kind == "event":
            self._otherwise, self._has_otherwise = self._first_understood([preset.otherwise]), True

    def _first_understood(self, results: Sequence[object]) -> Value | Nothing:
        problem = "an empty list is no value"
        for result in results:
            if result == "ignore" and result not in self.sensor.values:
                return NOTHING
            try:
                return self._value(self.sensor.encode(result))
            except Rejected as error:
                problem = str(error)
        raise InputError(f"a map gives what the sensor cannot take: {problem}")

    def _value(self, code: float) -> Value:
        if code == OFFLINE:
            return None
        return self.sensor.values[int(code)] if self.sensor.values else code

    def convert(self, raw: object) -> Value | Nothing:
        """The sensor's own word or number, None for unavailable, or NOTHING for a value to ignore."""
        if type(raw) is not bool and (type(raw) is not str or raw not in self.sensor.codes):
            return self._convert(raw)
        if raw not in self._of_usual:
            self._of_usual[raw] = self._convert(raw)
        return self._of_usual[raw]

    def _convert(self, raw: object) -> Value | Nothing:
        if type(raw) is dict or type(raw) is list:
            raise Rejected(
                "bad_value", f"{self.field} holds several values; point to one, as in /{self.field.lstrip('/')}/name"
            )
        if self._map or self._has_otherwise:
            word = word_of(raw)
            if word in self._map:
                return self._map[word]
            if self._has_otherwise and word not in UNAVAILABLE_WORDS:
                return self._otherwise
        try:
            return self._value(self.sensor.encode(raw))
        except Rejected as error:
            raise Rejected(error.reason, f"{error}, or a `map` in the source") from None
