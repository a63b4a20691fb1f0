"""Plays a simulated site in wall time, as its devices and its people would."""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC

from askwhen.backtest.steps import runs
from askwhen.wire.times import parse_time
from askwhen_sim.link import Payload, SiteLink, observation
from askwhen_sim.script import Script

Report = Callable[[Payload, str], None]  # a request and its answer


async def play_live(link: SiteLink, script: Script, report: Report) -> None:
    """Plays what is left of a history whose times lie around the present, and returns at its end."""
    await link.follow("query")
    async with asyncio.TaskGroup() as tasks:
        listening = tasks.create_task(_answer_queries(link, script, report, tasks))
        await _send_readings(link, script)
        listening.cancel()


async def _send_readings(link: SiteLink, script: Script) -> None:
    steps, step_s = script.steps, script.model.step_s
    for first, stop in runs(steps.step):
        start_s = int(steps.step[first]) * step_s
        rows = steps.order[steps.bounds[first] : steps.bounds[stop]].tolist()
        for place, row in enumerate(rows):
            # Devices do not all speak at once. The step's end is left free, so that no reading slips into the next.
            await asyncio.sleep(start_s + 0.8 * step_s * place / len(rows) - time.time())
            if time.time() >= start_s + step_s:
                break
            await link.observe([observation(script.history, row)])


async def _answer_queries(link: SiteLink, script: Script, report: Report, tasks: asyncio.TaskGroup) -> None:
    async def answer_later(request: Payload, answer: str, takes_s: float) -> None:
        await asyncio.sleep(takes_s)
        await link.answer(request, answer)
        report(request, answer)

    while True:
        request = (await link.hear()).payload
        reply = script.reply_to(request["entity"], request["query"], parse_time(request["about"], UTC))
        if reply and reply.answer:
            tasks.create_task(answer_later(request, reply.answer, reply.takes_s))
