"""Decides when the pipeline runs, and on what."""

import asyncio
import time
from dataclasses import dataclass

import structlog

from askwhen.config.load import Config
from askwhen.engine.effects import Effects, Outcome, Rejection, State
from askwhen.engine.events import Answer, Command
from askwhen.errors import Rejected
from askwhen.service.clock import Clock
from askwhen.service.logs import Throttle
from askwhen.service.metrics import Metrics
from askwhen.service.notify import Notifier
from askwhen.service.pipeline import Pipeline, Work
from askwhen.service.session import Session
from askwhen.store.database import CommitFailed

_IDLE_S = 1.0
_RETRY_S = 0.5
_BUSY_MESSAGES = 21  # above the smallest in-flight window in use: such a broker sends no more until acknowledged
_FULL_MESSAGES = 900
_LINGER_S, _LONGEST_LINGER_S = 0.001, 0.02
_OUTBOX_LIMIT = 50_000  # beyond this, readings wait until the broker has taken some
_PLANNING_SHARE = 0.2  # of the time, while messages are waiting
_PLANNING_SLICE_S = 0.01
_SOURCES_CHECKED_AFTER_S = 3600.0

log = structlog.get_logger()


@dataclass(slots=True)
class _Caller:
    """An HTTP request that waits for its input to be committed."""

    event: Answer | Command
    done: asyncio.Future[tuple[Outcome, State | None] | None]


class Worker:
    def __init__(self, config: Config, shadow: bool, notifier: Notifier) -> None:
        self.clock, self.metrics, self._notifier = Clock(), Metrics(), notifier
        self._woken = asyncio.Event()
        self.pipeline = Pipeline(config, self.clock.now(), lambda: self.session.publish(), shadow)
        self.session = Session(self.pipeline, self.metrics, self.clock.now, self.wake, shadow)
        self.ready = asyncio.Event()
        self._throttle = Throttle()
        self._callers: list[_Caller] = []
        self._stopping = self._was_live = False
        self._plans, self._plan_at = 1, 0.0
        self._check_sources_at = time.monotonic() + _SOURCES_CHECKED_AFTER_S

    @property
    def is_ready(self) -> bool:
        return self.session.live and not self.pipeline.stuck and not self._stopping

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping = True
        self.wake()

    async def submit(self, event: Answer | Command) -> tuple[Outcome, State | None] | None:
        """Returns once committed, with an answer's outcome. Raises Rejected for a refused command."""
        caller = _Caller(event, asyncio.get_running_loop().create_future())
        self._callers.append(caller)
        self.wake()
        return await caller.done

    async def run(self) -> None:
        taken = 0
        while not self._stopping:
            idle = await self._wait(linger=taken >= _BUSY_MESSAGES)
            taken = await self.cycle(tidy=idle)

    async def cycle(self, tidy: bool = False, closing: bool = False) -> int:
        """Returns how many messages it took."""
        started, pipeline, session = time.monotonic(), self.pipeline, self.session
        if jump := self.clock.take_jump():
            log.warning("the system clock jumped; beliefs, queries and limits go on as before", seconds=round(jump, 3))
            self.metrics.clock_jumps.inc()
            pipeline.shift_clock(jump)
        if session.live and not self._was_live:
            pipeline.engine.decide_again()
            pipeline.encoder.announce_again()
            if session.take_broker_forgot():
                pipeline.engine.publish_states_again()
        self._was_live = session.live
        callers, self._callers = self._callers, []
        has_room = len(pipeline.store.outbox) < _OUTBOX_LIMIT
        work = Work(
            [] if closing else session.take(has_room), live=session.live and has_room and not closing, tidy=tidy
        )
        work.live |= pipeline.by_data_time and has_room and not closing
        work.answers = [caller.event for caller in callers if isinstance(caller.event, Answer)]
        work.commands = [caller.event for caller in callers if not isinstance(caller.event, Answer)]
        taken = sum(len(deliveries) for _, deliveries in work.deliveries)
        planning = work.live and pipeline.engine.planning() and (started >= self._plan_at or not taken)
        work.plans = self._plans if planning else 0
        try:
            effects = pipeline.cycle(work, self.clock.now())
        except CommitFailed as error:
            if (recovered := await self._retry(error)) is None:
                return 0
            effects = recovered
        spent = time.monotonic() - started
        if planning:
            self._plans = max(1, min(2 * self._plans, int(self._plans * _PLANNING_SLICE_S / spent), 256))
            self._plan_at = started + min(spent, 1.0) / _PLANNING_SHARE
        if taken:
            self.metrics.messages.inc(taken)
            self.metrics.cycle_seconds.observe(spent)
        self._report(effects)
        self._answer(callers, effects)
        session.publish()
        if self.is_ready:
            session.announce()
            self.ready.set()
        self._notifier.note_progress()
        return taken

    async def _wait(self, linger: bool) -> bool:
        """Until there is something to do. Returns whether it was only time that passed."""
        engine, session, loop = self.pipeline.engine, self.session, asyncio.get_running_loop()
        has_room = len(self.pipeline.store.outbox) < _OUTBOX_LIMIT
        if has_room and (session.waiting_count or (session.live and (engine.sweeping() or engine.planning()))):
            # One pass of the loop polls the sockets, and the next runs what that has woken.
            await asyncio.sleep(0)
            await asyncio.sleep(0)
        elif not self._woken.is_set():
            due = engine.next_due() - self.clock.now() if session.live and not self.pipeline.by_data_time else _IDLE_S
            timer = loop.call_later(
                min(max(due, 0.0) + 0.0005, _IDLE_S if has_room else 0.01, self._notifier.watchdog_every_s), self.wake
            )
            await self._woken.wait()
            timer.cancel()
        else:
            await asyncio.sleep(0)
        # Under load, a commit waits for the input to pause: each has a fixed cost that many messages can share.
        seen, deadline = 0, loop.time() + _LONGEST_LINGER_S
        while linger and seen < session.waiting_count < _FULL_MESSAGES and loop.time() < deadline:
            seen = session.waiting_count
            await asyncio.sleep(_LINGER_S)
        self._woken.clear()
        return not session.waiting_count

    async def _retry(self, error: CommitFailed) -> Effects | None:
        """None if the daemon was stopped first. Nothing of the batch has been acknowledged, so none of it is lost."""
        while not self._stopping:
            self.metrics.commit_failures.inc()
            self._report(Effects())
            if self._throttle.allows("commit"):
                log.error(
                    "cannot commit; nothing is acknowledged or published until the disk takes it", error=str(error)
                )
            self._notifier.note_progress()
            await asyncio.sleep(_RETRY_S)
            try:
                effects = self.pipeline.finish()
            except CommitFailed as again:
                error = again
            else:
                log.info("the disk takes commits again")
                # What piled up meanwhile is a backlog like any other.
                self.session.catch_up_again()
                return effects
        return None

    def _report(self, effects: Effects) -> None:
        decoder = self.pipeline.decoder
        if dropped := self.session.take_dropped():
            effects.rejected.append(
                Rejection("overload", "QoS 0 messages came faster than they could be handled", dropped)
            )
        if time.monotonic() > self._check_sources_at:
            self._check_sources_at = float("inf")
            effects.rejected += [Rejection("source_never_matched", problem) for problem in decoder.router.unmatched()]
        self.metrics.count(effects, self.pipeline.engine)
        while decoder.ignored:
            reason, amount = decoder.ignored.popitem()
            self.metrics.ignored.labels(reason).inc(amount)
        for reason, detail, amount in effects.rejected:
            if count := self._throttle.allows(reason, amount):
                log.warning("rejected", reason=reason, detail=detail, count=count)
        for request in effects.requests:
            if count := self._throttle.allows("asked", burst=20):
                log.info("asked", model=request.model, entity=request.entity, reason=request.reason, count=count)

    @staticmethod
    def _answer(callers: list[_Caller], effects: Effects) -> None:
        place = 0
        for caller in callers:
            result: tuple[Outcome, State | None] | Rejected | None
            if isinstance(caller.event, Answer):
                result = next(each for each in effects.outcomes if each[0].told is caller.event)
            else:
                result, place = effects.refused_commands.get(place), place + 1
            if caller.done.cancelled():
                continue
            if isinstance(result, Rejected):
                caller.done.set_exception(result)
            else:
                caller.done.set_result(result)
