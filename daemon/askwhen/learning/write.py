"""Writes the fitted config: the user's own file, comments and all, with one model's numbers filled in."""

import io
import os
import stat
import tempfile
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from askwhen.config.load import Config, config_from_document
from askwhen.config.sources import SourceSettings
from askwhen.learning.candidate import Section

_LEARNED_COMMENT = "Written by `askwhen fit`. Each weight has rows for entering, leaving and supporting each state."


def write_fitted(config: Config, name: str, section: Section, path: Path) -> None:
    assert config.path is not None, "the config came from a file"
    document = _move_paths(config.document, config.settings, config.path.parent.resolve(), path.parent.resolve())
    document["models"] = (document.get("models") or {}) | {name: section}
    config_from_document(document, path).model(name)
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    updated = _updated(yaml.load(config.path), config.document, document)
    if "learned" in section and not config.settings.models[name].learned:
        updated["models"][name].yaml_add_eol_comment(_LEARNED_COMMENT, "learned")
    text = io.StringIO()
    yaml.dump(updated, text)
    # The file may hold a password, so it is no more readable than its source. A failed write leaves the old one.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_text(text.getvalue(), encoding="utf-8")
        draft.chmod(stat.S_IMODE(config.path.stat().st_mode) | stat.S_IWUSR)
        draft.replace(path)


def _move_paths(written: Any, settings: Any, origin: Path, target: Path) -> Any:
    """Relative paths start from the config's folder, so they change with it. `settings` tells which are paths."""
    if isinstance(settings, Path) and isinstance(written, str) and not written.startswith(("/", "~")):
        return os.path.relpath(origin / written, target) if origin != target else written
    if isinstance(settings, BaseModel) and isinstance(written, dict):
        # A source names its spreadsheet as text.
        parts = dict(settings) | ({"devices": Path()} if isinstance(settings, SourceSettings) else {})
        return {key: _move_paths(value, parts.get(key), origin, target) for key, value in written.items()}
    if isinstance(settings, tuple | list) and isinstance(written, list) and len(written) == len(settings):
        return [_move_paths(*pair, origin, target) for pair in zip(written, settings, strict=True)]
    return written


def _updated(node: Any, old: Any, new: Any) -> Any:
    """`new`, reusing the nodes of `old` that have not changed, with their comments and spelling."""
    if old == new:
        return node
    if isinstance(node, CommentedSeq) and isinstance(new, list) and len(node) == len(new) and isinstance(new[0], dict):
        return [_updated(*items) for items in zip(node, old, new, strict=True)]
    if not (isinstance(node, CommentedMap) and isinstance(new, dict)):
        return _styled(new)
    # A new mapping, because an alias may share this one with another model.
    updated = CommentedMap()
    spellings = dict(zip(old, node, strict=True)) if list(map(_word, node)) == list(map(_word, old)) else {}
    for key, value in new.items():
        spelled = spellings.get(key, key)
        updated[spelled] = (
            _updated(node[spelled], old[key], value) if key in old and spelled in node else _styled(value)
        )
    updated.ca.comment = node.ca.comment
    updated.ca.items.update({key: comment for key, comment in node.ca.items.items() if key in updated})
    return updated


def _word(key: object) -> str:
    return str(key).lower()


def _styled(value: Any) -> Any:
    """Rows of numbers go on one line each, and so does a feature's small table of weights."""
    if isinstance(value, dict):
        mapping = CommentedMap({key: _styled(item) for key, item in value.items()})
        if not any(isinstance(item, dict | list) for item in value.values()):
            mapping.fa.set_flow_style()
        return mapping
    if isinstance(value, list):
        sequence = CommentedSeq(map(_styled, value))
        if not any(isinstance(item, dict) for item in value) and (
            len(str(value)) < 90 or not isinstance(value[0], list)
        ):
            sequence.fa.set_flow_style()
        return sequence
    return value
