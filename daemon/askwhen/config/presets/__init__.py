"""Ready models, as the YAML files in this folder."""

from pathlib import Path
from typing import Any

from askwhen.config.document import read_document
from askwhen.config.problems import index_of

PRESET_FILES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}
_HEADINGS = ("sensors", "actions", "queries", "schedule")  # these may have nothing under them


def expand_preset(model: dict[str, Any]) -> dict[str, Any]:
    """The model's preset with its own keys laid over it."""
    own = {key: value for key, value in model.items() if key != "preset"}
    if model.get("preset") is None:
        return {key: value for key, value in own.items() if value is not None or key not in _HEADINGS}
    name = str(model["preset"])
    index_of(name, list(PRESET_FILES), "preset", "preset")
    return overlay(read_document(PRESET_FILES[name]).data, own)


def overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key, and null removes a key. Anything else replaces, as does a sensor of another kind."""
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        if value is None and key in merged:
            del merged[key]
        elif isinstance(value, dict) and isinstance(old, dict) and value.get("kind") in (None, old.get("kind")):
            merged[key] = overlay(old, value)
        else:
            merged[key] = value
    return merged
