"""From a YAML file to settings and specs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ValidationError
from pydantic_settings import SettingsError

from askwhen.config.compile import Outline, compile_model, compile_outline, left_to_fit
from askwhen.config.compile_queries import compile_responder
from askwhen.config.document import Document, read_document
from askwhen.config.fields import refuse_unknown_keys
from askwhen.config.messages import located, problems_of
from askwhen.config.problems import Problem, suggest, under
from askwhen.config.settings import ENV_PREFIX, Settings
from askwhen.config.sources_compile import Source, compile_sources
from askwhen.errors import InputError
from askwhen.specs.model import ModelSpec, SiteSpec

__all__ = ["Config", "Outline", "config_from_document", "load_config"]

_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(frozen=True, eq=False)
class Config:
    settings: Settings
    outlines: dict[str, Outline]
    complete: SiteSpec  # only the models that have all their numbers
    path: Path | None
    zone: ZoneInfo
    parsed: Document
    sources: tuple[Source, ...]

    @property
    def document(self) -> dict[str, Any]:
        """The file as plain data, without the environment or the secrets folder."""
        return self.parsed.data

    @property
    def site(self) -> SiteSpec:
        for name in self.outlines:
            self.model(name)
        return self.complete

    def model(self, name: str) -> ModelSpec:
        """One model's spec, even if others still wait for `fit`."""
        if name not in self.complete.models:
            missing = ", ".join(left_to_fit(self.settings.models[name]))
            fix = f"write them in, or run `askwhen fit {self.path or 'CONFIG'} HISTORY -o FITTED` and use FITTED"
            raise self.error(f"no numbers for {missing:.200}; {fix}", "models", name)
        return self.complete.models[name]

    def error(self, text: str, *keys: str | int) -> InputError:
        """An error that names the file and the line of these keys."""
        return located([Problem(text, *keys)], self.parsed, self.path)


def load_config(path: str | os.PathLike[str]) -> Config:
    return _build(read_document(Path(path)), Path(path))


def config_from_document(document: dict[str, Any], path: Path | None = None) -> Config:
    return _build(Document(document), path)


def _build(document: Document, path: Path | None) -> Config:
    with _locating(document, path):
        refuse_unknown_keys(Settings, document.data)
        settings = Settings(**{key: value for key, value in document.data.items() if value is not None})
        folder = path.absolute().parent if path else Path.cwd()
        settings = _with_paths_from(folder, settings)
        zone = ZoneInfo(settings.timezone)
        outlines, models = {}, {}
        for name, model in settings.models.items():
            with under("models", name):
                outlines[name] = compile_outline(name, model, zone)
                _check_responders(outlines[name], settings)
                if spec := compile_model(outlines[name], model, zone):
                    models[name] = spec
        site = SiteSpec(
            models=models,
            responders={name: compile_responder(name, limits, zone) for name, limits in settings.responders.items()},
            overall=compile_responder("overall", settings.overall, zone),
            max_entities=settings.limits.entities,
            evict_after_s=settings.limits.evict_after,
        )
        sources = compile_sources(settings, {name: outline.sensors for name, outline in outlines.items()}, folder)
        return Config(settings, outlines, site, path, zone, document, sources)


@contextmanager
def _locating(document: Document, path: Path | None) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise located(problems_of(error), document, path) from None
    except Problem as problem:
        raise located([problem], document, path) from None
    except SettingsError as error:
        fix = f"write a whole section as JSON, or set one key, as in {ENV_PREFIX}MQTT__URL"
        raise InputError(f"an {ENV_PREFIX} environment variable: {error}; {fix}") from None


def _check_responders(outline: Outline, settings: Settings) -> None:
    for query in outline.queries:
        if query.responder is not None and query.responder not in settings.responders:
            hint = f"add it under `responders:`; {suggest(query.responder, settings.responders)}"
            raise Problem(f"unknown responder {query.responder}; {hint}", "queries", query.name, "responder")


def _with_paths_from(folder: Path, section: _Model) -> _Model:
    changes: dict[str, Any] = {}
    for key, value in section:
        if isinstance(value, Path):
            changes[key] = folder / os.path.expanduser(value)  # noqa: PTH111 (Path's raises for an unknown user)
        elif isinstance(value, BaseModel) and (resolved := _with_paths_from(folder, value)) is not value:
            changes[key] = resolved
    return section.model_copy(update=changes) if changes else section
