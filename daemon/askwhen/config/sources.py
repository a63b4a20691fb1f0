"""The `sources` and `home_assistant` sections, as they are written."""

from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator
from ruamel.yaml import YAML

from askwhen.config.fields import Section, Span, as_list, as_word


def word_of(raw: object) -> str:
    """One spelling for the values that maps and filters take as equal: 8, 8.0 and "8"; true and "True"."""
    return str(int(raw) if isinstance(raw, float) and raw.is_integer() else raw).strip().lower()


Scalar = bool | int | float | str | None
Scalars = Annotated[tuple[Scalar, ...], BeforeValidator(as_list)]
Text = Annotated[str, BeforeValidator(as_word)]


class ConditionSettings(Section):
    """What a field must be. Written as a bare value or a list, it is `one_of`."""

    one_of: Scalars | None = None
    none_of: Scalars = ()
    above: float | None = None
    below: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, value: object) -> object:
        return value if isinstance(value, dict) else {"one_of": as_list(value)}


class ReadingSettings(Section):
    """How one sensor is read from a message. Written as text, it is `field`."""

    field: Text | None = None  # none: a message that passes `where` reads as true
    map: dict[Scalar, Scalars] = Field(default_factory=dict)  # of several results, the first that fits
    otherwise: Scalar = None
    where: dict[Text, ConditionSettings] = Field(default_factory=dict)
    reports: Literal["state", "events"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, value: object) -> object:
        return value if isinstance(value, dict) else {"field": value}


class FormatSettings(Section):
    """How a producer speaks. A `format` fills these in, and a source may override each."""

    payload: Literal["json", "bare"] = "json"
    root: str | None = None  # an inner object whose keys count as the payload's own
    entity: Text | None = Field(default=None, min_length=1)  # a name, or a JSON Pointer
    entity_before: str | None = None  # where a tracked object was in its previous message
    time: str | None = None
    id: str | None = None
    tracks: str | None = None  # the field that names an object that many messages are about
    ends: dict[Text, ConditionSettings] = Field(default_factory=dict)  # the message that ends such an object
    where: dict[Text, ConditionSettings] = Field(default_factory=dict)
    reports: Literal["state", "events"] = "events"
    cached: bool = False  # messages repeat values that were not measured again
    missing: Literal["reject", "ignore", "ignore_on_wildcard"] = "reject"
    availability: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()  # the device's own topic first
    availability_field: str = "state"
    slashes: bool = False  # {entity} may span several levels of the topic
    ignore_levels: tuple[str, ...] = ()  # a wildcard never stands for these
    fields: dict[str, ReadingSettings] = Field(default_factory=dict)  # defaults, by field or by the topic's last level


class SourceSettings(FormatSettings):
    topic: str = Field(min_length=1, max_length=1000)
    format: str | None = None
    model: Text | None = None  # default: the only one
    sensors: dict[Text, ReadingSettings] = Field(min_length=1)
    devices: str | None = None  # a CSV file with the columns device, entity and perhaps sensor
    outvotes_for: Span = 12 * 3600.0  # how long a silent device's "on" overrules the others on its sensor


class HomeAssistantSettings(Section):
    discovery: bool = False
    discovery_prefix: str = Field(default="homeassistant", pattern=r"^[^#+\x00-\x1f]+$")
    models: list[Text] | None = None  # default: all

    @property
    def birth_topic(self) -> str:
        return f"{self.discovery_prefix}/status"


@cache
def formats() -> dict[str, FormatSettings]:
    text = files("askwhen.config").joinpath("sources_formats.yaml").read_text(encoding="utf-8")
    document: dict[str, Any] = YAML(typ="safe", pure=True).load(text)
    return {name: FormatSettings.model_validate(keys) for name, keys in document.items()}
