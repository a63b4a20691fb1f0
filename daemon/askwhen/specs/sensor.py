"""A sensor, and how what it says becomes a number."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from askwhen.errors import Rejected

OFFLINE = -math.inf  # the reading that says a sensor is unavailable
MAX_MAGNITUDE = 1e15
UNAVAILABLE_WORDS = frozenset({"", "unavailable", "unknown", "nan", "none", "null", "offline"})
_TRUTH_WORDS = {"true": 1.0, "on": 1.0, "yes": 1.0, "false": 0.0, "off": 0.0, "no": 0.0}


@dataclass(frozen=True)
class SensorSpec:
    name: str
    kind: Literal["sample", "level", "event"]
    values: tuple[str, ...] = ()  # none for a number or a count
    combine: Literal["any", "same"] = "any"  # several devices: any of them, or one device by several routes

    @cached_property
    def codes(self) -> dict[str, float]:
        """The reading for each word that is understood as it stands."""
        if not self.values:
            return dict.fromkeys(UNAVAILABLE_WORDS, OFFLINE) | _TRUTH_WORDS
        exact = {value: float(index) for index, value in enumerate(self.values)}
        folded = {value.lower(): code for value, code in exact.items()}
        truths = {_TRUTH_WORDS[word]: code for word, code in folded.items() if word in _TRUTH_WORDS}
        truths = {float(word): folded[word] for word in ("0", "1") if word in folded} | truths
        spellings = _TRUTH_WORDS | {"0": 0.0, "1": 1.0}
        synonyms = {word: truths[truth] for word, truth in spellings.items() if truth in truths}
        return dict.fromkeys(UNAVAILABLE_WORDS, OFFLINE) | synonyms | folded | exact

    @property
    def on_code(self) -> float:
        """For a level whose two values are off and on, the reading that is on; otherwise NaN."""
        is_switch = self.kind == "level" and len(self.values) == 2 and "false" in self.codes
        return self.codes.get("true", math.nan) if is_switch else math.nan

    def encode(self, raw: object) -> float:
        """A value's index, a number, a count or OFFLINE, from JSON or from text."""
        if raw is None:
            return OFFLINE
        if isinstance(raw, str):
            code = self.codes.get(raw)
            if code is None:
                code = self.codes.get(raw.strip().lower())
            if code is not None:
                return code
        if self.values:
            word = str(int(raw) if isinstance(raw, float) and raw.is_integer() else raw).lower()
            if word in self.codes:
                return self.codes[word]
            raise Rejected("unknown_value", f"{self.name} is {raw!r:.60}; use one of {', '.join(self.values)}")
        try:
            number = float(raw)  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            raise Rejected("bad_value", f"{self.name} is {raw!r:.60}; it needs a number") from None
        if not abs(number) <= MAX_MAGNITUDE:
            raise Rejected("bad_value", f"{self.name} is {raw!r:.60}; numbers go up to {MAX_MAGNITUDE:g}")
        if self.kind == "event" and number < 0:
            raise Rejected("bad_value", f"{self.name} is {raw!r:.60}; a count cannot be negative")
        return number
