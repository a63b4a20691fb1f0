"""The settings of the running daemon: its broker, its HTTP port and its limits."""

import ipaddress
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from askwhen.config.fields import Duration, Section

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}


class TlsSettings(Section):
    ca_file: Path | None = None  # default: the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None


class MqttSettings(Section):
    url: SecretStr = SecretStr("mqtt://localhost:1883")  # may hold a password
    prefix: str = Field(default="askwhen", max_length=200)
    protocol: Literal["3.1.1", "5"] = "3.1.1"
    username: str | None = None
    password: SecretStr | None = None
    keepalive: Duration = 30.0
    tls: TlsSettings = TlsSettings()

    @field_validator("protocol", "password", "username", mode="before")
    @classmethod
    def _number_as_text(cls, value: object) -> object:
        return str(value) if isinstance(value, int) else value

    @field_validator("prefix")
    @classmethod
    def _usable_prefix(cls, prefix: str) -> str:
        if not prefix.isprintable() or "" in prefix.split("/") or prefix[0] == "$" or {"+", "#"} & set(prefix):
            raise ValueError("write topic levels with no + or #, such as askwhen or site/askwhen")
        return prefix

    @field_validator("url")
    @classmethod
    def _usable_url(cls, url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            usable = parts.scheme in DEFAULT_PORTS and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise ValueError("write it as mqtt://host:1883, or with mqtts://, ws:// or wss://")
        return url


class HttpSettings(Section):
    listen: str = "127.0.0.1:9464"
    token: SecretStr | None = Field(default=None, min_length=16)  # default: made at the first start, in state_dir/token

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, listen: str) -> str:
        host, _, port = listen.rpartition(":")
        if not host or not port.isdecimal() or int(port) > 65535:
            raise ValueError("write it as host:port, such as 127.0.0.1:9464")
        return listen

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class LimitSettings(Section):
    payload_bytes: int = Field(default=1 << 20, ge=256)
    batch_length: int = Field(default=10_000, ge=1)
    entities: int = Field(default=2_000_000, ge=1)  # per model
    evict_after: Duration = 30 * 86400.0
    audit_retention: Duration = 30 * 86400.0
    audit_megabytes: int = Field(default=512, ge=1)


class MetricsSettings(Section):
    entities: list[str] = Field(default=[], max_length=100)  # "model/entity": these get series of their own


class LogSettings(Section):
    level: Literal["debug", "info", "warning", "error"] = "info"
