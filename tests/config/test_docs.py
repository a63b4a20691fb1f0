import re
import typing
from pathlib import Path

import pytest
from pydantic import BaseModel

from askwhen.config.load import load_config
from askwhen.config.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = [
    pytest.param(example, id=f"{page}-{index}")
    for page in ("config.md", "evidence.md")
    for index, example in enumerate(re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL))
]
ON_OTHER_PAGES = ("sources", "home_assistant", "learned")


@pytest.mark.parametrize("example", EXAMPLES)
def test_examples_load(tmp_path, example):
    (tmp_path / "site.yaml").write_text(example)
    assert load_config(tmp_path / "site.yaml").outlines


def _keys(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name
            if name not in ON_OTHER_PAGES:
                yield from _keys(field.annotation)
    for inner in typing.get_args(annotation):
        yield from _keys(inner)


def test_the_reference_names_every_key():
    quoted = " ".join(re.findall(r"`([^`\n]+)`", (DOCS / "config.md").read_text("utf-8")))
    assert set(_keys(Settings)) - set(re.findall(r"\w+", quoted)) == set()
