"""One connection with a persistent session. Everything private to aiomqtt and paho is in this file.

aiomqtt acknowledges a message before it has been handled, and makes three system calls to read one. A Link
acknowledges only when told to, and gives paho's parser the socket's bytes in bulk.
"""

import asyncio
import io
import secrets
from collections.abc import Callable, Sequence
from typing import Any

import aiomqtt
import numpy as np
import paho.mqtt.client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from askwhen.config.service import MqttSettings
from askwhen.service.connect import client_options
from askwhen.service.pipeline import Delivery
from askwhen.wire.messages import Message

MAX_WAITING_MESSAGES = 20_000
MAX_WAITING_BYTES = 4 << 20  # a lost link's messages come again, so they must fit in what the fingerprints remember
_WINDOW = 1000  # messages in flight, each way
_PACKETS_A_WAKE = 4000
_READ_BYTES = 1 << 16
_SESSION_LASTS_S = 30 * 86400
_PUBACK_HEADER = 0x4002_0000  # the packet's type and length, before the two bytes of its id


class Link(aiomqtt.Client):
    def __init__(
        self, mqtt: MqttSettings, client_id: str, sync_topic: str, wake: Callable[[], None], will: aiomqtt.Will | None
    ) -> None:
        session: dict[str, Any] = {"clean_session": False}
        if mqtt.protocol == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval, properties.ReceiveMaximum = _SESSION_LASTS_S, _WINDOW
            session = {"clean_start": False, "properties": properties}
        super().__init__(identifier=client_id, will=will, max_inflight_messages=0, **session, **client_options(mqtt))
        self.waiting: list[Delivery] = []
        self.has_session = False  # the broker remembered this client
        self.received_count = 0
        self.dropped_count = 0  # whoever counts them resets this
        self.synced = False  # a message sent to `sync_topic` has come back, so the broker's backlog has been read
        self.on_confirmed: Callable[[int, bool], None] = lambda number, accepted: None
        self._sync_topic, self._wake = sync_topic, wake
        self._sync_payload = secrets.token_hex(8).encode()
        self._waiting_bytes = 0
        self._paused = self._drained = False
        self._unconfirmed: dict[int, int] = {}  # outbox numbers, by packet id
        self._send_window = _WINDOW
        self._buffer = io.BytesIO()
        client: Any = self._client
        client.manual_ack_set(True)
        client.disable_logger()
        self._paho_confirmation, client._handle_pubackcomp = client._handle_pubackcomp, self._take_confirmation
        self._read_socket, self._read_packet = client._sock_recv, client.loop_read
        client._sock_recv, client.loop_read, client._handle_on_message = (
            self._read_bytes,
            self._read_packets,
            self._take,
        )

    @property
    def lost(self) -> asyncio.Future[None]:
        return self._disconnected

    @property
    def can_send(self) -> bool:
        return len(self._unconfirmed) < self._send_window and self._client.is_connected()

    def take(self, most: int, most_bytes: int) -> list[Delivery]:
        taken = self.waiting[:most]
        size = self._waiting_bytes
        if len(taken) < len(self.waiting) or size > most_bytes:
            sizes = np.cumsum([len(delivery[1]) for delivery in taken])
            taken = taken[: int(np.searchsorted(sizes, most_bytes)) + 1]
            size = int(sizes[len(taken) - 1])
        del self.waiting[: len(taken)]
        self._waiting_bytes -= size
        if self._paused and (socket := self._client.socket()):
            self._paused = False
            self._loop.add_reader(socket.fileno(), self._resume)
            self._loop.call_soon(self._resume)
        return taken

    def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        ids = np.array([delivery[3] for delivery in deliveries if delivery[3]], np.uint32)
        if len(ids) and self._client.is_connected():
            self._client._packet_queue(paho.PUBACK, (ids | _PUBACK_HEADER).astype(">u4").tobytes(), 0, 1)

    def send(self, number: int, message: Message) -> None:
        """Past paho's own record of messages in flight, since the outbox keeps that."""
        self._unconfirmed[packet_id := self._client._mid_generate()] = number
        self._client._send_publish(packet_id, message.topic.encode(), message.payload, 1, message.retain)

    def say(self, topic: str, payload: bytes) -> None:
        """Publish a retained message that need not outlive this connection."""
        self._client.publish(topic, payload, 1, retain=True)

    def sync(self) -> None:
        self._client.publish(self._sync_topic, self._sync_payload, 1)

    def abandon(self) -> None:
        """Close the socket without a goodbye, so that the broker sends the will."""
        self._client._sock_close()
        if self.lost.done() and not self.lost.cancelled():
            self.lost.exception()

    def _read_bytes(self, count: int) -> bytes:
        if data := self._buffer.read(count):
            return data
        try:
            self._buffer = io.BytesIO(self._read_socket(_READ_BYTES))
        except BlockingIOError:
            self._drained = True
            raise
        return self._buffer.read(count)

    def _read_packets(self) -> int:
        self._drained = False
        before = len(self.waiting)
        result = 0
        for _ in range(_PACKETS_A_WAKE):
            if self._drained or self._paused or (result := self._read_packet()):
                break
        else:
            self._loop.call_soon(self._resume)
        if len(self.waiting) > before:
            self.received_count += len(self.waiting) - before
            self._wake()
        return result

    def _resume(self) -> None:
        try:
            self._read_packets()
        except Exception as error:
            if not self.lost.done():
                self.lost.set_exception(error)

    def _take(self, message: paho.MQTTMessage) -> None:
        topic, payload = message._topic.decode(errors="replace"), bytes(message.payload)
        if topic == self._sync_topic:
            self.synced |= payload == self._sync_payload
        elif len(self.waiting) >= MAX_WAITING_MESSAGES or self._waiting_bytes >= MAX_WAITING_BYTES:
            if not message.qos:
                self.dropped_count += 1
                return
            # Some brokers overrun the in-flight window. An unread socket holds those back too.
            if socket := self._client.socket():
                self._paused = True
                self._loop.remove_reader(socket.fileno())
        self.waiting.append((topic, payload, message.retain, message.mid))
        self._waiting_bytes += len(payload)

    def _on_connect(self, client: Any, userdata: Any, flags: Any, reason_code: Any, properties: Any = None) -> None:
        self.has_session = flags.session_present
        self._send_window = min(_WINDOW, max(1, getattr(properties, "ReceiveMaximum", _WINDOW) - 2))
        super()._on_connect(client, userdata, flags, reason_code, properties)

    def _on_disconnect(self, client: Any, userdata: Any, flags: Any, reason_code: Any, properties: Any = None) -> None:
        # aiomqtt would wait out its time-out for a broker that hangs up before it answers.
        if not self._connected.done():
            self._connected.set_exception(aiomqtt.MqttError("the broker hung up"))
        super()._on_disconnect(client, userdata, flags, reason_code, properties)

    def _take_confirmation(self, kind: str) -> Any:
        """A PUBACK is a packet id and, on MQTT 5, perhaps a reason code."""
        packet = self._client._in_packet["packet"]
        if (number := self._unconfirmed.pop(int.from_bytes(packet[:2]), None)) is None:
            return self._paho_confirmation(kind)
        self.on_confirmed(number, packet[2:3] < b"\x80")
        return paho.MQTT_ERR_SUCCESS
