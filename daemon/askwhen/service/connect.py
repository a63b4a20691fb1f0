"""How to reach the broker, and what to say when that fails."""

import socket
import ssl
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import aiomqtt
from paho.mqtt.reasoncodes import ReasonCode

from askwhen.config.service import DEFAULT_PORTS, MqttSettings, TlsSettings
from askwhen.errors import InputError

_BAD_CREDENTIALS = (4, 5, 134, 135)
_BAD_PROTOCOL = (1, 132)


class SubscriptionRefused(aiomqtt.MqttError):
    pass


def broker_address(mqtt: MqttSettings) -> str:
    """The URL without its credentials, fit for logs."""
    url = urlsplit(mqtt.url.get_secret_value())
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"


def client_options(mqtt: MqttSettings) -> dict[str, Any]:
    url = urlsplit(mqtt.url.get_secret_value())
    options: dict[str, Any] = {
        "hostname": url.hostname,
        "port": url.port or DEFAULT_PORTS[url.scheme],
        "username": mqtt.username or (url.username and unquote(url.username)),
        "password": mqtt.password.get_secret_value() if mqtt.password else url.password and unquote(url.password),
        "protocol": aiomqtt.ProtocolVersion.V5 if mqtt.protocol == "5" else aiomqtt.ProtocolVersion.V311,
        "keepalive": min(max(1, round(mqtt.keepalive)), 65535),
        "socket_options": [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
    }
    if url.scheme in ("ws", "wss"):
        options |= {"transport": "websockets", "websocket_path": url.path or "/mqtt"}
    if url.scheme in ("mqtts", "wss"):
        options["tls_context"] = _tls_context(mqtt.tls)
    elif mqtt.tls != TlsSettings():
        raise InputError("mqtt.tls is set, but mqtt.url is not encrypted; start the URL with mqtts:// or wss://")
    return options


def make_client(mqtt: MqttSettings, client_id: str | None = None) -> aiomqtt.Client:
    """A client with a clean session, for the tools. The daemon uses a `Link`."""
    return aiomqtt.Client(identifier=client_id, **client_options(mqtt))


async def subscribe(
    client: aiomqtt.Client, filters: Sequence[str], patience_s: float | None = None, qos: int = 1
) -> None:
    """Raises SubscriptionRefused, which aiomqtt would leave in the result."""
    granted = await client.subscribe([(topic, qos) for topic in filters], timeout=patience_s)
    codes = [code.value if isinstance(code, ReasonCode) else code for code in granted]
    if refused := [topic for topic, code in zip(filters, codes, strict=True) if code >= 0x80]:
        raise SubscriptionRefused(", ".join(refused))


def explain_failure(error: BaseException, mqtt: MqttSettings) -> str:
    address, cause = broker_address(mqtt), error.__context__
    code = getattr(error, "rc", None)
    code = code.value if isinstance(code, ReasonCode) else code
    if isinstance(error, SubscriptionRefused):
        return f"{address} refused the subscription to {error}; let this account read it in the broker's ACL"
    if isinstance(error, aiomqtt.exceptions.MqttConnectError) and code in _BAD_CREDENTIALS:
        return f"{address} refused the user name or password; check mqtt.username and mqtt.password"
    if isinstance(error, aiomqtt.exceptions.MqttConnectError) and code in _BAD_PROTOCOL:
        return f"{address} does not speak MQTT {mqtt.protocol}; change mqtt.protocol"
    if isinstance(cause, socket.gaierror):
        return f"the host of {address} was not found; check the name in mqtt.url"
    if isinstance(cause, ConnectionRefusedError):
        return f"nothing is listening at {address}; start the broker, or check the host and port in mqtt.url"
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"the certificate of {address} is not trusted ({cause.verify_message}); check mqtt.tls.ca_file and the host"
        )
    if isinstance(cause, ssl.SSLError):
        return f"TLS with {address} failed ({cause.reason}); check the port, and mqtt.tls.cert_file if it wants one"
    return (
        f"the connection to {address} failed ({error}); check mqtt.url, and whether the port wants TLS or a certificate"
    )


def _tls_context(tls: TlsSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        files = ", ".join(str(path) for _, path in tls if path)
        raise InputError(f"mqtt.tls: cannot load {files} ({error}); they must be PEM, the key unencrypted") from None
    return context
