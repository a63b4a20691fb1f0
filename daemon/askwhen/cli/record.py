"""`askwhen record`: save live traffic and answers as a history. It publishes nothing."""

import argparse
import asyncio
import sys
import time
from collections import Counter
from pathlib import Path

import aiomqtt

from askwhen.backtest.history_capture import Capture
from askwhen.backtest.history_recording import open_recording
from askwhen.backtest.history_write import history_frame
from askwhen.cli.connection import run_until_stopped, stay_connected
from askwhen.cli.history_options import choose_model
from askwhen.config.fields import parse_duration
from askwhen.config.load import load_config
from askwhen.service.connect import subscribe
from askwhen.text import printable

_FLUSH_S = 0.5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, help="a config; it may leave the numbers out")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="a CSV file to start or add to"
    )
    parser.add_argument("--for", dest="duration", help="stop after this long, such as 14d (default: at Ctrl-C)")
    parser.add_argument("--model", help="the model to record, where the config has several")


def run(options: argparse.Namespace) -> None:
    seconds = parse_duration(options.duration) if options.duration else None
    config = load_config(options.config)
    outline = config.outlines[choose_model(config, options.model)]
    capture = Capture(config, outline.name)
    rejected: Counter[str] = Counter()

    def save() -> None:
        if len(history := capture.take()):
            recording.append(history_frame(history, outline, recording=True))
        for reason, detail, _ in capture.rejections:
            if not rejected[reason]:
                print(f"askwhen: not recorded ({reason}; more are only counted): {printable(detail)}", file=sys.stderr)
            rejected[reason] += 1
        capture.rejections.clear()

    async def listen(client: aiomqtt.Client) -> None:
        await subscribe(client, capture.subscriptions)
        print(f"Recording {outline.name} to {options.output}. Ctrl-C stops.", flush=True)
        async for message in client.messages:
            capture.receive(message.topic.value, message.payload, message.retain, time.time())

    async def record() -> None:
        listening = asyncio.create_task(stay_connected(config.settings.mqtt, "record", listen))
        try:
            while not listening.done():
                await asyncio.wait([listening], timeout=_FLUSH_S)
                save()
            listening.result()
        finally:
            listening.cancel()

    with open_recording(options.output, history_frame(capture.take(), outline, recording=True)) as recording:
        run_until_stopped(record(), seconds)
        save()
    counts = ", ".join(f"{name}: {capture.counts[name]:,}" for name in ("observations", "answers", "labels"))
    print(f"Recorded {counts}.")
    if rejected:
        print("Rejected " + ", ".join(f"{reason}: {count:,}" for reason, count in rejected.most_common()) + ".")
    if not capture.counts["observations"]:
        print(f"No reading came. `askwhen check {options.config} --live 30s` shows what arrives and why it is ignored.")
