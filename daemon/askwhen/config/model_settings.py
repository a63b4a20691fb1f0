"""The keys of a model. Tables stay as written here; the compile modules read them, knowing the states."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, PrivateAttr, field_validator, model_validator

from askwhen.config.fields import Amount, Duration, Section, Span, Word, Words, as_word
from askwhen.config.learned import LearnedSettings
from askwhen.config.presets import expand_preset
from askwhen.config.problems import Problem
from askwhen.config.query_settings import MAX_VALUES, Edges, QuerySettings
from askwhen.config.schedule import Periods

MAX_STATES = 256
MAX_SENSORS = 1024
MAX_ACTIONS = 256
MAX_QUERIES = 16
MAX_WINDOW_STEPS = 100_000
MAX_PERIODS = 16
RESERVED_NAMES = ("time", "id", "reply", "entity", "state")


class StateSettings(Section):
    lasts: Span | None = None
    then: Any = None


class SensorSettings(Section):
    kind: Literal["sample", "level", "event"] = "sample"
    values: Words = Field((), max_length=MAX_VALUES)
    likelihood: Any = None
    per_hour: Any = None
    typical: Any = None
    spread: Any = None
    edges: Edges = ()
    every: Span | None = None
    persists: Duration | None = None
    stale_after: Span | None = None
    stuck_after: Span | None = None
    combine: Literal["any", "same"] = "any"

    @property
    def has_numbers(self) -> bool:
        return any(numbers is not None for numbers in (self.likelihood, self.per_hour, self.typical))


class PeriodSettings(Section):
    """What differs during a part of the week."""

    during: Periods
    states: dict[Word, StateSettings] = Field(default_factory=dict)
    transitions: Any = None
    actions: dict[Word, Any] = Field(default_factory=dict)


class ModelSettings(Section):
    preset: str | None = None
    step: Annotated[Duration, Field(ge=0.001)]
    window: Span | None = None
    states: dict[Word, StateSettings] = Field(min_length=2, max_length=MAX_STATES)
    initial: Any = None
    transitions: Any = None
    sensors: dict[Word, SensorSettings] = Field(default_factory=dict, max_length=MAX_SENSORS)
    actions: dict[Word, Any] = Field(default_factory=dict, max_length=MAX_ACTIONS)
    queries: dict[Word, QuerySettings] = Field(default_factory=dict, max_length=MAX_QUERIES)
    schedule: tuple[PeriodSettings, ...] = Field((), max_length=MAX_PERIODS)
    confusion: Any = None
    accepts_labels: bool = False
    price_factor: Amount = Field(1.0, gt=0)
    audit_every: Span | None = None
    adapt: bool | None = None
    learned: LearnedSettings | None = None

    _written: dict[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def written(self) -> dict[str, Any]:
        """This section as plain data, with its preset expanded and the environment applied."""
        return self._written

    @field_validator("step")
    @classmethod
    def _whole_milliseconds(cls, step_s: float) -> float:
        if abs(step_s - round(step_s, 3)) > 1e-9:
            raise Problem("round it to whole milliseconds")
        return step_s

    @field_validator("states", mode="before")
    @classmethod
    def _listed_states(cls, states: Any) -> Any:
        if not isinstance(states, list | tuple):
            return states
        named: dict[str, None] = {}
        for index, state in enumerate(map(as_word, states)):
            if not isinstance(state, str):
                raise Problem("list only names, or drop the dashes and write `name: {lasts: 1h}`", index)
            if state in named:
                raise Problem(f"{state!r:.80} is listed twice; remove one", index)
            named[state] = None
        return named

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        for heading, names in (("sensors", self.sensors), ("queries", self.queries)):
            for name in names:
                if name in RESERVED_NAMES:
                    raise Problem(f"{', '.join(RESERVED_NAMES)} are reserved names; rename it", heading, name)
        for name in self.queries:
            if name in self.sensors:
                raise Problem("a sensor has this name too; rename one of them", "queries", name)
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _expand(cls, written: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(written, dict):
            return validate(written)
        expanded = expand_preset(written)
        model = validate(expanded)
        model._written = expanded
        return model
