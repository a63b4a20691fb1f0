"""A broker, a process under test, and a load generator that costs almost nothing."""

import json
import os
import socket
import statistics
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import psutil
from tests.support.broker import Mosquitto, free_port

ZONE = {
    "step": "1m",
    "states": ["empty", "staff", "visitor", "intruder"],
    "transitions": [[0.975, 0.02, 0.004, 0.001], [0.05, 0.949, 0, 0.001], [0.1, 0, 0.899, 0.001], [0.04, 0, 0, 0.96]],
    "sensors": {
        "signal": {
            "kind": "sample",
            "values": ["quiet", "motion", "badge", "door"],
            "likelihood": [
                [0.93, 0.05, 0.01, 0.01],
                [0.3, 0.5, 0.15, 0.05],
                [0.2, 0.6, 0.05, 0.15],
                [0.4, 0.45, 0.01, 0.14],
            ],
        }
    },
    "actions": {"stand_down": [0, 0, 0, 40], "alarm": [4, 4, 4, 0]},
    "queries": {"guard": {"cost": 6}},
}


def _packet(kind, body):
    header, length = bytearray([kind]), len(body)
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + body


def _text(text):
    return len(text).to_bytes(2) + text.encode()


def encode(messages):
    """QoS 1 PUBLISH packets for (topic, document) pairs, made in advance so that sending is one system call."""
    return [
        _packet(0x32, _text(topic) + (number % 65535 + 1).to_bytes(2) + json.dumps(document).encode())
        for number, (topic, document) in enumerate(messages)
    ]


class RawClient:
    def __init__(self, port, subscription=None):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._file = self.socket.makefile("rb")
        self.socket.sendall(_packet(0x10, _text("MQTT") + b"\x04\x02\x00\x00" + _text("")))
        self.read()
        if subscription:
            self.socket.sendall(_packet(0x82, b"\x00\x01" + _text(subscription) + b"\x00"))
            self.read()

    def read(self):
        """The next packet's body."""
        self._file.read(1)
        length = shift = 0
        while True:
            byte = self._file.read(1)[0]
            length, shift = length | (byte & 127) << shift, shift + 7
            if byte < 128:
                return self._file.read(length)

    def discard_replies(self):
        def drain():
            while self._file.read1(1 << 16):
                pass

        threading.Thread(target=drain, daemon=True).start()
        return self


class Rig:
    def __init__(self, folder, broker, document):
        self.port, self.http_port, self.config = broker.port, free_port(), folder / "config.json"
        self.config.write_text(
            json.dumps(document | {"mqtt": {"url": broker.url}, "http": {"listen": f"127.0.0.1:{self.http_port}"}})
        )
        self.sender = RawClient(self.port).discard_replies()
        self._ends = RawClient(self.port, "askwhen/verdict/zone/last")
        self._status = RawClient(self.port, "askwhen/status")
        self.process = None

    def start(self, subject="daemon"):
        """Returns once it says that it is online."""
        arguments = {
            "daemon": ["askwhen", "run", self.config],
            "script": ["benchmarks.script", self.config, str(self.port)],
            "receive-only": ["benchmarks.script", self.config, str(self.port), "--receive-only"],
        }[subject]
        self.process = psutil.Popen(
            [sys.executable, "-m", *arguments], env=os.environ | {"ASKWHEN_LOG__LEVEL": "warning"}
        )
        while not self._status.read().endswith(b"online"):
            pass

    def feed(self, packets):
        """Returns the CPU-seconds that the subject took to handle them all."""
        before = self.cpu_seconds()
        self.sender.socket.sendall(
            b"".join([*packets, *encode([("askwhen/obs/zone/last", {"signal": "quiet", "reply": True})])])
        )
        self._ends.read()
        return self.cpu_seconds() - before

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            self.process.wait()


@contextmanager
def rig(document):
    with tempfile.TemporaryDirectory() as name, Mosquitto(Path(name) / "broker") as broker:
        made = Rig(Path(name), broker, document)
        try:
            yield made
        finally:
            made.stop()


def spread(values, form=",.0f"):
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
