"""The building blocks of every config section."""

import math
import re
from collections import Counter
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from askwhen.config.problems import Problem, suggest

MAX_NUMBER = 1e15
MAX_DURATION_S = 100 * 365 * 86400.0
_UNIT_SPELLINGS = {
    0.001: "ms",
    1.0: "s sec secs second seconds",
    60.0: "m min mins minute minutes",
    3600.0: "h hr hrs hour hours",
    86400.0: "d day days",
    604800.0: "w week weeks",
}
_UNIT_SECONDS = {unit: seconds for seconds, units in _UNIT_SPELLINGS.items() for unit in units.split()}
_AMOUNT = r"(\d+(?:\.\d*)?|\.\d+)"
_PART = re.compile(_AMOUNT + r" *([a-z]+) *")
_NAME = re.compile(r"\w[\w.-]{0,63}")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, written: Any) -> Any:
        # A heading with nothing under it is an empty section.
        written = {} if written is None else written
        if isinstance(written, dict):
            refuse_unknown_keys(cls, written)
        return written


def refuse_unknown_keys(section: type[BaseModel], written: dict[str, Any]) -> None:
    known = [field.alias or name for name, field in section.model_fields.items()]
    for key in written:
        if key in known or key in section.model_fields:
            continue
        # In {password:a,b} YAML sees two bare keys, which must not be shown.
        if written[key] is None and (":" in str(key) or {"password", "token"} & set(known)):
            raise Problem("has an unknown key with no value; put a space after each colon, and quote text with commas")
        raise Problem(f"unknown key; {suggest(str(key), known)}", key)


def parse_duration(text: str | float) -> float:
    """Seconds from "90s", "1h30m" or "2 days". A bare number is seconds."""
    words = str(text).strip().lower()[:80]
    parts = _PART.findall(words)
    if isinstance(text, int | float) and not isinstance(text, bool):
        seconds = text
    elif re.fullmatch(_AMOUNT, words):
        seconds = float(words)
    elif parts and not _PART.sub("", words) and all(unit in _UNIT_SECONDS for _, unit in parts):
        seconds = sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in parts)
    else:
        raise Problem(f"{text!r:.40} is not a duration; write one such as 30s, 5m, 1h30m or 2d")
    if not 0 <= seconds <= MAX_DURATION_S:
        raise Problem("a duration runs from 0 to 100 years; write one such as 30s, 5m, 1h30m or 2d")
    return float(seconds)


def format_duration(seconds: float) -> str:
    for unit in ("d", "h", "m"):
        if seconds >= _UNIT_SECONDS[unit]:
            return f"{round(seconds / _UNIT_SECONDS[unit], 1):g}{unit}"
    return f"{seconds:.3g}s"


def _parse_span(text: str | float) -> float:
    if text in ("never", "forever"):
        return math.inf
    if re.fullmatch(_AMOUNT, str(text)):
        raise Problem(f"{text!s:.40} has no unit; write it such as 30s, 5m or 4h")
    if not (seconds := parse_duration(text)):
        raise Problem("must be longer than 0")
    return seconds


def as_word(written: object) -> object:
    """YAML reads true and 0 as a flag and a number; as names they are text."""
    return str(written).lower() if isinstance(written, bool | int | float) else written


def _printable(word: str) -> str:
    if not (0 < len(word) <= 64 and word.isprintable() and word == word.strip()):
        raise Problem("write a name of 1 to 64 printable characters, with no space at either end")
    return word


def _safe_in_topics(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise Problem("this name goes into topics; use up to 64 letters, digits, '_', '-' and '.'")
    return name


def _distinct(words: tuple[str, ...]) -> tuple[str, ...]:
    if repeated := [word for word, count in Counter(words).items() if count > 1]:
        raise Problem(f"{repeated[0]} is listed twice; remove one")
    return words


def as_list(written: object) -> object:
    return written if isinstance(written, list | tuple) else [written]


Duration = Annotated[float, BeforeValidator(parse_duration)]
# For keys where a bare number could mean steps or hours. Also takes `never` and `forever`.
Span = Annotated[float, Field(allow_inf_nan=True), BeforeValidator(_parse_span)]
Word = Annotated[str, BeforeValidator(as_word), AfterValidator(_printable)]
Words = Annotated[tuple[Word, ...], AfterValidator(_distinct)]
Name = Annotated[str, BeforeValidator(as_word), AfterValidator(_safe_in_topics)]
Number = Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER)]
Amount = Annotated[float, Field(ge=0, le=MAX_NUMBER)]
Count = Annotated[int, Field(ge=0, le=10**9)]
