"""Turns a config's mistakes into messages with the file, the line, the key and the fix. Values are never quoted."""

import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from askwhen.config.document import Document
from askwhen.config.problems import Keys, Problem, key_path
from askwhen.config.settings import ENV_PREFIX, ENV_SEPARATOR, secret_files
from askwhen.errors import InputError

_MOST_SHOWN = 10
_MAPPING = "needs `key: value` pairs, indented under it or in braces"
_LIST = "needs a list, such as [a, b]"
_WORDING = {
    "missing": "missing; add this key",
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "tuple_type": _LIST,
    "list_type": _LIST,
    "string_type": "needs text; put it in quotes",
    "float_parsing": "needs a plain number, such as 2.5",
    "float_type": "needs a plain number, such as 2.5",
    "greater_than_equal": "too small; write {ge:g} or more",
    "greater_than": "too small; write more than {gt:g}",
    "less_than_equal": "too large; write {le:g} or less",
    "literal_error": "not a known choice; use {expected}",
    "too_short": "needs at least {min_length}; add more",
    "too_long": "over the limit of {max_length}; use fewer",
}


def problems_of(error: ValidationError) -> list[Problem]:
    problems = []
    for detail in error.errors(include_url=False, include_input=False):
        keys = tuple(key for key in detail["loc"] if key != "[key]")
        context = detail.get("ctx", {})
        cause = context.get("error")
        if isinstance(cause, Problem):
            problems.append(Problem(cause.text, *keys, *cause.keys))
        elif detail["type"] in _WORDING:
            problems.append(Problem(_WORDING[detail["type"]].format(**context), *keys))
        else:
            problems.append(Problem(str(cause or detail["msg"].replace("Input should", "must")), *keys))
    # A list whose only entry is wrong is also reported as too short.
    parents = {problem.keys[:depth] for problem in problems for depth in range(len(problem.keys))}
    return [problem for problem in problems if problem.keys not in parents]


def located(problems: Sequence[Problem], document: Document, path: Path | None) -> InputError:
    lines = [f"{_origin(problem.keys, document, path)}: {problem}" for problem in problems[:_MOST_SHOWN]]
    if len(problems) > _MOST_SHOWN:
        lines.append(f"and {len(problems) - _MOST_SHOWN} more")
    return InputError("\n".join(lines))


def _origin(keys: Keys, document: Document, path: Path | None) -> str:
    variables = {name.upper() for name, value in os.environ.items() if value}
    files = secret_files()
    for depth in range(len(keys), 0, -1):
        names = tuple(str(key).lower() for key in keys[:depth])
        if (variable := ENV_PREFIX + ENV_SEPARATOR.join(names).upper()) in variables:
            return f"environment variable {key_path((variable,))}"
        if names in files:
            return str(files[names])
    line = document.line_of(keys)
    return f"{path or 'config'}, line {line}" if line else str(path or "config")
