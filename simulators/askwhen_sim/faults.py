"""A seeded day of traffic and failures against the production commit path. A seed always gives the same run."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from askwhen.engine.events import Erase, ResetLearning, Silence
from askwhen.engine.valuation import Valuation
from askwhen.specs.model import ModelSpec
from askwhen_sim.faults_checks import Record, Rest
from askwhen_sim.faults_host import CRASH_STEPS, DISK_STEPS, Host
from askwhen_sim.faults_site import ACCOUNTS, EVICT_AFTER_S, VARIANTS

_valuations: dict[str, Valuation] = {}


def _solved_once(spec: ModelSpec, scarce: set[int]) -> Valuation:
    if (key := f"{scarce} {spec.source}") not in _valuations:
        _valuations[key] = Valuation(spec, scarce)
    return _valuations[key]


@contextmanager
def scaled_down() -> Iterator[None]:
    """Tiny pages and a short journal, so that a brief run saves and trims them; and each policy solved only once."""
    with ExitStack() as stack:
        for target, value in {
            "askwhen.store.journal.PAGE_ROWS": 4,
            "askwhen.store.recovery.PAGE_ROWS": 4,
            "askwhen.store.journal._LEAST_LIMIT": 1000,
            "askwhen.engine.assess.Valuation": _solved_once,
            "secrets.token_bytes": bytes,
        }.items():
            stack.enter_context(patch(target, value))
        yield


class _Day:
    def __init__(self, folder: Path, seed: int) -> None:
        self.random, self.record = Random(seed), Record()
        self.host = Host(folder, self.random, self.record)
        self._erased: list[str] = []
        self._roll_call_at = 0.0

    def turn(self) -> None:
        random, host = self.random, self.host
        host.true_s += random.choice([0.01, 1, 20, 100, 400, 900]) * (0.5 + random.random())
        self._produce()
        if host.link is None and random.random() < 0.7:
            host.connect()
        if random.random() < 0.7:
            host.carry()
        happenings = {
            lambda: host.cycle(most=random.choice([2, 1000]), shuffled=random.random() < 0.3): 12,
            self._crash: 3,
            self._disk_error: 2,
            host.disconnect: 2,
            lambda: host.jump_clock(random.choice([-1, 1]) * random.choice([45, 3000, 400 * 86400])): 1,
            lambda: host.reload(random.choice(VARIANTS)): 1,
            self._command: 2,
            self.rest: 1,
        }
        random.choices(list(happenings), list(happenings.values()))[0]()

    def rest(self) -> None:
        host = self.host
        if host.link is None:
            host.connect()
        for _ in range(20):
            host.cycle()
            idle = not len(host.pipeline.store.outbox)
            host.carry()
            if idle and not host.broker.queued and not host.pipeline.engine.sweeping():
                break
        engine, actions = host.pipeline.engine, {}
        for model, fleet in engine.fleets.items():
            for entity, row in fleet.table.index.items():
                if (published := fleet.table.marks["published"][row]) >= 0:
                    actions[f"askwhen/state/{model}/{entity}"] = fleet.spec.actions[published]
        files = b"".join(path.read_bytes() for path in host.folder.iterdir()) if self._erased else b""
        left = [name for name in self._erased if name.encode() in files]
        self.record.rests.append(Rest(set(engine.ledger.open), actions, host.broker.received.copy(), left))

    def _crash(self) -> None:
        random = self.random
        variant = random.choice(VARIANTS) if random.random() < 0.2 else None
        self.host.crash(random.choice(CRASH_STEPS), random.choice([0, 5, 300, 2400]), variant)

    def _disk_error(self) -> None:
        random = self.random
        self.host.fail_disk(
            random.choice(DISK_STEPS), random.randint(1, 3), random.choice([1, 150]), random.random() < 0.3
        )

    def _command(self) -> None:
        random, host, kind = self.random, self.host, self.random.choice(["silence", "erase", "reset"])
        if kind == "silence":
            account = random.choice(ACCOUNTS)
            host.cycle([Silence(f"{host.true_s}", "operator", "a drill", host.now + 7200, "login", account)])
            self.record.silences.append((account, host.true_s, host.true_s + 7200))
        elif kind == "reset":
            host.cycle([ResetLearning("zone")])
        else:
            # A name that is used once, and that nothing can deliver again after its erasure.
            name = f"erased-{len(self._erased)}-here"
            self._send(f"askwhen/obs/zone/{name}", {"motion": 9})
            self.rest()
            if random.random() < 0.5:
                host.disconnect()
            if host.cycle([Erase("zone", name)]).erased:
                self._erased.append(name)
                self.record.happened["erased"] += 1

    def _produce(self) -> None:
        random, host = self.random, self.host
        accounts = random.choices(ACCOUNTS, k=random.randrange(4))
        if host.true_s >= self._roll_call_at:
            accounts, self._roll_call_at = list(ACCOUNTS), host.true_s + EVICT_AFTER_S / 8
        for account in accounts:
            key, value = random.choice([("id", len(self.record.produced)), ("time", host.now - 900 * random.random())])
            reading = {"risk": random.choice(["low", "high"]), "reply": random.random() < 0.1}
            self._send(f"askwhen/obs/login/{account}", reading | {key: value})
        items: list[dict[str, Any]] = []
        for _ in range(random.randrange(4)):
            zone = f"zone-{random.randrange(random.choice([3, 1000]))}"
            time = random.choice([None, host.now - 2400 * random.random() ** 3])
            items.append({"entity": zone, "motion": random.choice([0, 0, 1, 3, 9, None]), "time": time})
        self._send("askwhen/obs/zone", items if random.random() < 0.95 else "nonsense")
        for message in host.broker.received[-3:]:
            if "/query/" in message.topic and random.random() < 0.3:
                request = json.loads(message.payload)
                said = {"answer": random.choice(request["answers"])} if random.random() < 0.8 else {"declined": True}
                self._send("askwhen/answer", {"id": request["id"]} | said)

    def _send(self, topic: str, document: Any) -> None:
        message = (topic, json.dumps(document).encode())
        self.record.produced.append(message)
        self.host.broker.enqueue(*message)


def run_seed(seed: int, turns: int = 80) -> Record:
    with TemporaryDirectory() as folder, scaled_down():
        day = _Day(Path(folder), seed)
        try:
            for _ in range(turns):
                day.turn()
            day.rest()
        finally:
            day.host.stop()
    return day.record
