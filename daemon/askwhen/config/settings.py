"""The root of the config. The environment wins over the secrets folder, which wins over the file."""

import os
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from askwhen.config.fields import Name
from askwhen.config.model_settings import ModelSettings
from askwhen.config.problems import Problem, suggest
from askwhen.config.query_settings import ResponderSettings
from askwhen.config.service import HttpSettings, LimitSettings, LogSettings, MetricsSettings, MqttSettings
from askwhen.config.sources import HomeAssistantSettings, SourceSettings
from askwhen.errors import InputError

ENV_PREFIX = "ASKWHEN_"
ENV_SEPARATOR = "__"
_CONTAINER_SECRETS = Path("/run/secrets")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX,
        env_nested_delimiter=ENV_SEPARATOR,
        env_ignore_empty=True,
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
    )

    mqtt: MqttSettings = MqttSettings()
    http: HttpSettings = HttpSettings()
    limits: LimitSettings = LimitSettings()
    metrics: MetricsSettings = MetricsSettings()
    log: LogSettings = LogSettings()
    instance: Name | None = None
    state_dir: Path = Path("state")
    timezone: str = "UTC"
    clock: Literal["wall", "data"] = "wall"
    responders: dict[Name, ResponderSettings] = Field(default_factory=dict)
    overall: ResponderSettings = ResponderSettings()
    models: dict[Name, ModelSettings] = Field(min_length=1)
    sources: list[SourceSettings] = Field(default_factory=list)
    home_assistant: HomeAssistantSettings = HomeAssistantSettings()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            hint = suggest(name, sorted(available_timezones()))
            hint = hint if hint.endswith("?") else "write a name such as Europe/Berlin or UTC"
            raise Problem(f"unknown time zone {name!r:.60}; {hint}") from None
        return name

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        _refuse_misspelt_variables()
        return env_settings, InitSettingsSource(settings_cls, _read_secrets()), init_settings


def _refuse_misspelt_variables() -> None:
    """Other variables with the prefix are left alone: Kubernetes sets some for any service called askwhen."""
    nested = {
        f"{name}_{key}": f"{name}{ENV_SEPARATOR}{key}"
        for name, field in Settings.model_fields.items()
        for key in getattr(field.annotation, "model_fields", ())
    }
    for variable in os.environ:
        if variable.upper().startswith(ENV_PREFIX):
            section, separator, _ = variable[len(ENV_PREFIX) :].lower().partition(ENV_SEPARATOR)
            if separator and section not in Settings.model_fields:
                raise InputError(
                    f"environment variable {variable}: unknown key; {suggest(section, Settings.model_fields)}"
                )
            if section in nested:
                raise InputError(f"environment variable {variable}: write it {ENV_PREFIX}{nested[section].upper()}")


def secret_files() -> dict[tuple[str, ...], Path]:
    """The files of the secrets folder that are named after a setting, by that setting's keys."""
    named = os.environ.get(ENV_PREFIX + "SECRETS_DIR") or os.environ.get("CREDENTIALS_DIRECTORY")
    if not named and not os.access(_CONTAINER_SECRETS, os.R_OK | os.X_OK):
        return {}
    folder = Path(named or _CONTAINER_SECRETS)
    if not folder.is_dir():
        raise InputError(f"{folder}: the secrets folder does not exist; create it, or unset {ENV_PREFIX}SECRETS_DIR")
    files = {}
    for path in sorted(folder.iterdir()):
        keys = tuple(path.name.lower().removeprefix(ENV_PREFIX.lower()).split(ENV_SEPARATOR))
        # The folder may be shared with other programs, whose files can have any plain name.
        ours = len(keys) > 1 or path.name.upper().startswith(ENV_PREFIX)
        if ours and keys[0] in Settings.model_fields and path.is_file():
            files[keys] = path
    return files


def _read_secrets() -> dict[str, Any]:
    secrets: dict[str, Any] = {}
    # Deepest first, so that a file for a whole section cannot be indexed into.
    for keys, path in sorted(secret_files().items(), reverse=True):
        section = secrets
        for key in keys[:-1]:
            section = section.setdefault(key, {})
        try:
            section[keys[-1]] = path.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise InputError(f"{path}: not text; save the secret as UTF-8") from None
    return secrets
