"""Reads a YAML 1.2 file as plain data, and remembers the line of every key."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from askwhen.config.problems import Keys, key_path
from askwhen.errors import InputError

MAX_FILE_BYTES = 8 << 20
MAX_VALUES = 1_000_000  # with aliases expanded
MAX_DEPTH = 32
_TAG = "tag:yaml.org,2002:"
_NO_BREAK_SPACE, _NEWLINE = "\N{NO-BREAK SPACE}".encode(), b"\n"
_TEXT_KEYS = ("password", "token", "username")  # 1.10 is not the password 1.1


@dataclass(frozen=True)
class Document:
    data: dict[str, Any]
    lines: dict[Keys, int] = field(default_factory=dict)

    def line_of(self, keys: Keys) -> int | None:
        """The line of the deepest of these keys that the file has."""
        found: Keys = ()
        for key in keys:
            if (*found, key) in self.lines:
                found = (*found, key)
        return self.lines.get(found)


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give the path of a YAML config") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: a config may have up to {MAX_FILE_BYTES >> 20} MB; is this the right file?")
    try:
        root = YAML(typ="safe", pure=True).compose(content)
    except MarkedYAMLError as error:
        raise InputError(_syntax_message(path, error, content)) from None
    except (YAMLError, AssertionError):
        raise InputError(f"{path}: not YAML 1.2 text; save it as UTF-8, with no control characters") from None
    except RecursionError:
        raise InputError(f"{path}: nested more than {MAX_DEPTH} deep; check the brackets") from None
    if not isinstance(root, MappingNode):
        raise InputError(f"{path}, line 1: not a config; it needs a `models:` key at the top")
    reader = _Reader(path)
    reader.size(root)
    return Document(reader.read(root, ()), reader.lines)


def _syntax_message(path: Path, error: MarkedYAMLError, content: bytes) -> str:
    # The library's own text quotes the line, and often a word of it, which may be a password.
    line = (error.problem_mark or error.context_mark).line + 1
    began = error.context_mark.line + 1 if error.context_mark else line
    start = f" (in what starts on line {began})" if began != line else ""
    if "'\\t'" in str(error.problem):
        fix = "indent with spaces, not tabs"
    elif "'`'" in str(error.problem):
        fix = "remove the backticks"
    elif _NO_BREAK_SPACE in content:
        fix = f"replace the non-breaking space on line {len(content.partition(_NO_BREAK_SPACE)[0].split(_NEWLINE))}"
    elif "single document" in str(error.context):
        fix = "keep one document in the file: remove the `---`"
    else:
        fix = "check the indentation and the brackets, and quote text that has any of : { } [ ] * & ! @ % #"
    return f"{path}, line {line}: not valid YAML{start}; {fix}"


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Keys, int] = {(): 1}
        self._sizes: dict[int, int] = {}

    def size(self, node: Node) -> int:
        """How many values there would be with aliases expanded, found without expanding them."""
        if isinstance(node.value, str):
            return 1
        if id(node) not in self._sizes:
            self._sizes[id(node)] = 1  # an alias may hold itself
            children = node.value if isinstance(node, SequenceNode) else [value for _, value in node.value]
            self._sizes[id(node)] += sum(map(self.size, children))
        if self._sizes[id(node)] > MAX_VALUES:
            raise self._error(node, (), f"over {MAX_VALUES:,} values with aliases expanded; use fewer")
        return self._sizes[id(node)]

    def read(self, node: Node, keys: Keys) -> Any:
        if len(keys) > MAX_DEPTH:
            raise self._error(node, keys[:3], f"nested more than {MAX_DEPTH} deep; does an alias hold itself?")
        if not str(node.tag).startswith(_TAG):
            raise self._error(node, keys, "YAML tags are not read; quote the text, or set it from the environment")
        if isinstance(node, MappingNode):
            return self._mapping(node, keys)
        if isinstance(node, SequenceNode):
            self.lines.update({(*keys, index): item.start_mark.line + 1 for index, item in enumerate(node.value)})
            return [self.read(item, (*keys, index)) for index, item in enumerate(node.value)]
        return _scalar(node, as_text=keys[-1] in _TEXT_KEYS)

    def _mapping(self, node: MappingNode, keys: Keys) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node.value, str):
                raise self._error(key_node, keys, "a key must be a word; quote text that starts with { or [")
            if key_node.tag == _TAG + "merge":
                parents = self.read(value_node, (*keys, "<<"))
                for parent in parents if isinstance(parents, list) else [parents]:
                    if not isinstance(parent, dict):
                        raise self._error(key_node, keys, "`<<` takes an alias of a mapping, or a list of them")
                    inherited = parent | inherited
                continue
            key = key_node.value.lower() if key_node.tag == _TAG + "bool" else key_node.value
            if key in own:
                raise self._error(key_node, (*keys, key), f"already set on line {self.lines[*keys, key]}; keep one")
            self.lines[*keys, key] = key_node.start_mark.line + 1
            own[key] = self.read(value_node, (*keys, key))
        return inherited | own

    def _error(self, node: Node, keys: Keys, text: str) -> InputError:
        place = f"{key_path(keys)}: " if keys else ""
        return InputError(f"{self.path}, line {node.start_mark.line + 1}: {place}{text}")


def _scalar(node: Node, as_text: bool) -> Any:
    kind, text = str(node.tag).removeprefix(_TAG), node.value
    if kind == "null":
        return None
    if as_text:
        return text
    if kind == "bool":
        return text.lower() == "true"
    try:
        # 007 and 0x00158d00 are names of devices, and must keep their spelling.
        if kind == "int" and str(int(text)) == text:
            return int(text)
        return float(text) if kind == "float" else text
    except ValueError:
        return text
