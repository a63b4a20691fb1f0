"""`kill -9` and clean restarts of a persistent Mosquitto, under load."""

import argparse
import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.broker import MOSQUITTO, Mosquitto
from tests.support.daemon import with_port, write_config
from tests.support.load import ride_out_kills
from tests.support.models import login_site


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--restarts", type=int, default=5)
    parser.add_argument("--mosquitto", default=MOSQUITTO, help="the broker's program")
    parser.add_argument("--protocol", choices=["3.1.1", "5"], default="3.1.1")
    options = parser.parse_args()
    with TemporaryDirectory() as folder, Mosquitto(Path(folder, "broker"), program=options.mosquitto) as broker:
        config = write_config(Path(folder), broker, with_port(login_site(mqtt={"protocol": options.protocol})))
        sent, counted = asyncio.run(ride_out_kills(config, broker, options.kills, options.restarts))
    print(f"{options.kills} kills, {options.restarts} broker restarts, {sent.total():,} observations")
    print(f"lost {(sent - counted).total()}, counted twice {(counted - sent).total()}")
    sys.exit(sent != counted)


if __name__ == "__main__":
    main()
