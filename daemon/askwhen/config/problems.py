"""Mistakes in a config, tied to the keys where they stand."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from askwhen.errors import InputError

Keys = tuple[str | int, ...]
_MOST_LISTED = 30


class Problem(InputError):
    """What is wrong and how to fix it. `keys` lead to the place; the loader adds the file and the line."""

    def __init__(self, text: str, *keys: str | int) -> None:
        super().__init__(text)
        self.text = text
        self.keys: Keys = keys

    def __str__(self) -> str:
        return f"{key_path(self.keys)}: {self.text}" if self.keys else self.text


@contextmanager
def under(*keys: str | int) -> Iterator[None]:
    """Places any Problem raised inside below these keys."""
    try:
        yield
    except Problem as problem:
        problem.keys = (*keys, *problem.keys)
        raise


def key_path(keys: Keys) -> str:
    parts = (f"[{key}]" if isinstance(key, int) else "." + repr(key[:80])[1:-1] for key in keys)
    return "".join(parts).removeprefix(".")


def suggest(word: str, known: Iterable[str]) -> str:
    names = list(known)
    if close := difflib.get_close_matches(word[:80].lower(), names, n=1):
        return f"did you mean {close[0]}?"
    if not names:
        return "none is defined"
    return f"use one of {', '.join(names[:_MOST_LISTED])}{', ...' * (len(names) > _MOST_LISTED)}"


def index_of(name: str, names: Sequence[str], noun: str, *keys: str | int) -> int:
    if name not in names:
        raise Problem(f"unknown {noun} {name!r:.80}; {suggest(name, names)}", *keys)
    return names.index(name)
