"""Finds the patterns that a topic may match, in a time that does not grow with their number."""

from typing import Generic, TypeVar

from askwhen.config.sources_topics import Filter

Item = TypeVar("Item")


class TopicTree(Generic[Item]):
    __slots__ = ("_children", "_items")

    def __init__(self) -> None:
        self._children: dict[str, TopicTree[Item]] = {}
        self._items: list[Item] = []

    def add(self, levels: Filter, item: Item) -> None:
        node = self
        for level in levels:
            node = node._children.setdefault(level, TopicTree())
        node._items.append(item)

    def find(self, topic: str) -> list[Item]:
        found: list[Item] = []
        nodes = [self]
        for level in topic.split("/"):
            found += [item for node in nodes if "#" in node._children for item in node._children["#"]._items]
            nodes = [node._children[key] for node in nodes for key in {level, "+"} if key in node._children]
            if not nodes:
                break
        ends = nodes + [node._children["#"] for node in nodes if "#" in node._children]
        return found + [item for node in ends for item in node._items]
