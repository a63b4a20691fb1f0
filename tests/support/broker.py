"""Real brokers on loopback."""

import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin:/usr/local/sbin")
_EMBEDDED = """
import asyncio, sys
from askwhen_sim.broker import embedded_broker
async def main():
    async with embedded_broker() as port:
        print(port, flush=True)
        await asyncio.Future()
asyncio.run(main())
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Broker:
    port: int
    process: subprocess.Popen

    @property
    def url(self):
        return f"mqtt://127.0.0.1:{self.port}"

    def stop(self):
        self.process.terminate()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()


class Embedded(Broker):
    def __init__(self):
        self.process = subprocess.Popen([sys.executable, "-c", _EMBEDDED], stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())


class Mosquitto(Broker):
    """Persistent, with the queue settings that are shipped. `extra` lines come last, after the first listener."""

    def __init__(self, folder: Path, extra="allow_anonymous true", program=MOSQUITTO):
        self.port, self._program, self._config = free_port(), program, folder / "mosquitto.conf"
        folder.mkdir(parents=True, exist_ok=True)
        # Started by root, it would otherwise become a user who cannot read the folder.
        self._config.write_text(
            f"user root\nlog_dest none\npersistence true\npersistence_location {folder}/\nset_tcp_nodelay true\n"
            f"max_inflight_messages 1000\nmax_queued_messages 10000000\nlistener {self.port} 127.0.0.1\n{extra}\n"
        )
        self.start()

    def start(self):
        self.process = subprocess.Popen([self._program, "-c", self._config], stderr=subprocess.DEVNULL)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.005)
        raise RuntimeError("Mosquitto did not start")

    def restart(self):
        self.stop()
        self.start()
