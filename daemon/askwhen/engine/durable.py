"""A dict that remembers which keys the store has yet to write."""

from typing import Generic, TypeVar

Value = TypeVar("Value")


class DurableMap(dict[str, Value], Generic[Value]):
    """Read it as a dict; change it with `put` and `drop`, or add the key to `changed`. msgspec stores the values."""

    def __init__(self, value_type: object) -> None:
        super().__init__()
        self.value_type = value_type
        self.changed: set[str] = set()

    def put(self, key: str, value: Value) -> None:
        self[key] = value
        self.changed.add(key)

    def drop(self, key: str) -> None:
        if self.pop(key, None) is not None:
            self.changed.add(key)
