"""systemd's notification protocol."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self.watchdog_every_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 / 3 or float("inf")
        self._watchdog_at = 0.0

    def send(self, *lines: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, self._address)

    def reloading(self) -> None:
        self.send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def note_progress(self) -> None:
        """Called by the loop that drives the engine, so that a hung engine is restarted."""
        if time.monotonic() >= self._watchdog_at + self.watchdog_every_s / 2:
            self._watchdog_at = time.monotonic()
            self.send("WATCHDOG=1")
