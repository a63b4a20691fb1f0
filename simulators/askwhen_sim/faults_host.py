"""A machine that runs the production pipeline and store, and that can be made to fail at each step of a commit."""

import sqlite3
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import cast

from askwhen.config.load import Config
from askwhen.engine.effects import Effects
from askwhen.engine.engine import Engine
from askwhen.engine.events import Command
from askwhen.service.pipeline import Pipeline, Work
from askwhen.store.errors import CommitFailed
from askwhen_sim.faults_checks import Record, Recovery, Sent
from askwhen_sim.faults_parts import Broker, Crash, Disk, Link
from askwhen_sim.faults_site import ACCOUNTS, site_config
from askwhen_sim.faults_state import Snapshot

DISK_STEPS = ("begin", "write", "commit")
CRASH_STEPS = ("decode", *DISK_STEPS, "committed", "publish", "acknowledge")
_START_S = 1_800_000_000.0


class Host:
    def __init__(self, folder: Path, random: Random, record: Record) -> None:
        self.folder, self._random, self._record = folder, random, record
        self.broker = Broker()
        self.link: Link | None = None
        self.true_s, self._clock_error_s = 0.0, _START_S
        self._config = self._variant("plain")
        self._fault: tuple[str, BaseException] | None = None
        self._start()
        self.cycle()

    @property
    def now(self) -> float:
        return self.true_s + self._clock_error_s

    def connect(self) -> None:
        self.link = Link(self.broker, self._random, self._at_step)
        self.pipeline.store.outbox.rewind()
        self._publish()

    def disconnect(self) -> None:
        """Some of what was on its way arrives, but no confirmation of it comes back."""
        if self.link:
            self.link.carry(self._random.choice([0, self._random.random(), 1]))
        self.link = None

    def carry(self) -> None:
        for number in self.link.carry() if self.link else ():
            self.pipeline.store.outbox.confirm(number)

    def cycle(self, commands: list[Command] | None = None, most: int = 1000, shuffled: bool = False) -> Effects:
        link = self.link
        work = Work(commands=commands or [], live=link is not None and link.caught_up, tidy=True)
        work.deliveries = [(link, link.deliver(most, shuffled))] if link else []
        self._at_step("decode")
        effects = self.pipeline.cycle(work, self.now)
        self._record.happened.update(rejection.reason for rejection in effects.rejected)
        self._record.happened.update(evicted=len(effects.forgotten), answered=len(effects.outcomes))
        return effects

    def crash(self, step: str, downtime_s: float, variant: str | None) -> None:
        """Die at this step of a cycle, or after a cycle that does not reach it. Start again, perhaps reconfigured."""
        self._fault = (step, Crash())
        try:
            self.cycle()
        except Crash:
            self._record.happened[f"crash at {step}"] += 1
        self._restart(downtime_s, variant)

    def fail_disk(self, step: str, attempts: int, pause_s: float, then_crash: bool) -> None:
        for attempt in range(attempts + 1):
            self._fault = (step, sqlite3.OperationalError("disk I/O error")) if attempt < attempts else None
            try:
                self.pipeline.finish() if attempt else self.cycle()
                break
            except CommitFailed:
                self._record.happened["disk error"] += 1
                self.true_s += pause_s
                self.carry()
                if then_crash:
                    self._restart(0.0, None)
                    break
        self._fault = None

    def jump_clock(self, seconds: float) -> None:
        self._clock_error_s += seconds
        self.pipeline.shift_clock(seconds)
        self._record.happened["clock jump"] += 1
        self.cycle()

    def reload(self, variant: str) -> None:
        self._config = config = self._variant(variant)
        self.pipeline.reload(config, Engine(config.site, self.pipeline.store.secret, durable=True))
        self._record.happened["reload"] += 1

    def stop(self) -> None:
        """Close the files without a commit, and note what a start would find in them."""
        self._fault = None
        self.disconnect()
        self.pipeline.store.database.close()
        found = Pipeline(self._committed_config, self._committed.now, self._publish)
        found.store.database.close()
        table = found.engine.fleets["login"].table
        counts = {name: int(table.marks["observations"][table.index[name]]) for name in ACCOUNTS if name in table.index}
        differences = self._committed.differences(Snapshot(found.engine))
        self._record.recoveries.append(Recovery(differences, Counter(counts), self.broker.acknowledged.copy()))

    def _restart(self, downtime_s: float, variant: str | None) -> None:
        self.stop()
        self.true_s += downtime_s
        self._config = self._variant(variant) if variant else self._config
        self._start()

    def _start(self) -> None:
        self.pipeline = Pipeline(self._config, self.now, self._publish)
        database = self.pipeline.store.database
        database.connection = cast(sqlite3.Connection, Disk(database.connection, self._at_step, self._note_commit))

    def _variant(self, variant: str) -> Config:
        config = site_config(variant)
        return replace(config, settings=config.settings.model_copy(update={"state_dir": self.folder}))

    def _at_step(self, step: str) -> None:
        # A step that repeats within a cycle fails at any one of its turns.
        repeats = step in ("write", "publish", "acknowledge")
        if self._fault and self._fault[0] == step and not (repeats and self._random.random() < 0.6):
            raise self._fault[1]

    def _note_commit(self) -> None:
        engine = self.pipeline.engine
        self._committed, self._committed_config = Snapshot(engine), self._config
        for id, request in engine.ledger.open.items():
            self._record.asked.setdefault(id, (request.asked - self._clock_error_s, request))

    def _publish(self) -> None:
        while self.link and (numbered := self.pipeline.next_message(self.now)):
            self._at_step("publish")
            self.link.outgoing.append(numbered)
            id, stored = numbered[1].request, self._committed.maps
            on_disk = id in stored["tickets"] and ("/login/" not in numbered[1].topic or id in stored["charges"])
            self._record.sent.append(Sent(self.true_s, numbered[1], on_disk))
