"""Topic patterns, and the few MQTT subscriptions that cover many of them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from askwhen.errors import InputError

Filter = tuple[str, ...]  # an MQTT topic filter, by level

ENTITY = "{entity}"
FEW_SUBSCRIPTIONS = 64
# From narrow to wide: the filters that agree on these levels, and in length, become one.
_GROUPINGS: tuple[Callable[[Filter], Filter], ...] = (
    lambda levels: levels[:1] + levels[-1:],
    lambda levels: levels[:1],
    lambda levels: levels[1:2] + levels[-1:],
    lambda levels: levels[1:2],
)


def check_pattern(pattern: str) -> None:
    levels = pattern.split("/")
    if not pattern or re.search(r"[\x00-\x1f\x7f-\x9f]", pattern):
        raise InputError(f"{pattern!r} is empty or holds a control character")
    if pattern.startswith("$share/"):
        raise InputError("a shared subscription would split an entity's messages; use the plain topic")
    if any(len(level) > 1 and ("+" in level or "#" in level) for level in levels) or "#" in levels[:-1]:
        raise InputError(f"in {pattern!r}, + must be a whole level, and # the whole last level")
    if re.search(r"\{\w*\}", pattern.replace(ENTITY, "", 1)):
        raise InputError(f"{pattern!r} may hold {ENTITY} once, or {{device}} together with `devices`")


@dataclass(frozen=True)
class Pattern:
    """A topic that may hold `+`, `#` and `{entity}`."""

    text: str
    entity_spans_levels: bool = False

    @cached_property
    def levels(self) -> Filter:
        """The filter that brings its messages, and perhaps others."""
        levels: list[str] = []
        for level in self.text.split("/"):
            if level == "#" or (self.entity_spans_levels and ENTITY in level):
                return (*levels, "#")
            levels.append("+" if ENTITY in level else level)
        return tuple(levels)

    @cached_property
    def _expression(self) -> re.Pattern[str]:
        entity = "(?P<entity>.+)" if self.entity_spans_levels else "(?P<entity>[^/]+)"
        wildcards = {"+": "/[^/]*", "#": "(?:/.*)?"}
        parts = [
            wildcards.get(level) or "/" + entity.join(map(re.escape, level.split(ENTITY)))
            for level in self.text.split("/")
        ]
        return re.compile("".join(parts))

    def match(self, topic: str) -> str | None:
        """The entity that the topic names, "" if the pattern names none, or None for no match."""
        if not is_wild(self.levels):
            return "" if topic == self.text else None
        found = self._expression.fullmatch("/" + topic)
        return found.groupdict().get("entity", "") if found else None


def is_wild(levels: Filter) -> bool:
    return "+" in levels or "#" in levels


def beside(topic: str, relative: str) -> str | None:
    """The topic that `./x`, `../x` or `{base}/x` means from this one; None where it has too few levels."""
    levels = topic.split("/")
    if relative.startswith("./"):
        return topic + relative[1:]
    if not relative.startswith("../"):
        return relative.replace("{base}", levels[0])
    while relative.startswith("../"):
        levels, relative = levels if levels[-1:] == ["#"] else levels[:-1], relative[3:]
    return "/".join([*levels, relative]) if levels else None


def overlap(one: Filter, other: Filter) -> bool:
    """Whether some topic matches both."""
    if one[0].startswith("$") != other[0].startswith("$"):
        return False
    for mine, theirs in zip(one, other, strict=False):
        if "#" in (mine, theirs):
            return True
        if mine != theirs and "+" not in (mine, theirs):
            return False
    return one[len(other) :] + other[len(one) :] in ((), ("#",))


def own_filters(prefix: str) -> list[Filter]:
    """The daemon's traffic. Its status is left out: `+/status` is how ESPHome nodes say that they are alive."""
    tails = [f"{name}/#" for name in ("obs", "answer", "label", "sync", "shadow")]
    tails += [f"{name}/+/+" for name in ("query", "cancel", "state", "verdict", "outcome", "timeline")]
    return [Pattern(f"{prefix}/{tail}").levels for tail in tails]


def cover(filters: Iterable[Filter], avoid: Sequence[Filter]) -> list[str]:
    """Few subscriptions that match all that `filters` do and do not overlap, as far as `avoid` allows."""

    def joined(group: Sequence[Filter]) -> Filter | None:
        wide = _generalise(group)
        hides_system_topics = wide[0] in ("+", "#") and any(levels[0].startswith("$") for levels in group)
        return None if hides_system_topics or any(overlap(wide, own) for own in avoid) else wide

    wanted = set(filters)
    for grouping in _GROUPINGS:
        if len(wanted) <= FEW_SUBSCRIPTIONS:
            break
        groups = defaultdict(list)
        for levels in wanted:
            groups[len(levels), grouping(levels)].append(levels)
        wanted = set()
        for group in groups.values():
            wide = joined(group)
            wanted.update([wide] if wide else group)

    pending = sorted(filter(is_wild, wanted))
    chosen: list[Filter] = []
    while pending:
        levels = pending.pop()
        for other in chosen:
            if overlap(levels, other) and (wide := joined([levels, other])):
                chosen.remove(other)
                pending.append(wide)
                break
        else:
            chosen.append(levels)
    exact = [levels for levels in wanted if not is_wild(levels) and not any(overlap(levels, wild) for wild in chosen)]
    return sorted("/".join(levels) for levels in chosen + exact)


def _generalise(group: Sequence[Filter]) -> Filter:
    """The narrowest one filter that matches all that these do."""
    levels: list[str] = []
    for column in zip(*group, strict=False):
        if "#" in column:
            return (*levels, "#")
        levels.append(column[0] if len(set(column)) == 1 else "+")
    return tuple(levels) if len({len(member) for member in group}) == 1 else (*levels, "#")
