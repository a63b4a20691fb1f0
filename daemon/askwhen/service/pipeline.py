"""The commit path. One synchronous method owns the order; the daemon and the fault simulator both call it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from askwhen.config.load import Config
from askwhen.engine.durable import DurableMap
from askwhen.engine.effects import Effects
from askwhen.engine.engine import Engine
from askwhen.engine.events import Answer, Command
from askwhen.engine.ordering import DataClock, process_at
from askwhen.store.database import Statement
from askwhen.store.store import Store
from askwhen.wire.decode import Decoder
from askwhen.wire.encode import Encoder
from askwhen.wire.messages import Message
from askwhen.wire.sources import new_memory

Delivery = tuple[str, bytes, bool, int]  # topic, payload, retained, packet id (0 at QoS 0)
_CLOCK_SET_BACK_S = 2.0


class Receiver(Protocol):
    def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        """Does nothing once its connection has ended: a packet id means nothing on a later one."""


@dataclass(slots=True)
class Work:
    """The input of one cycle."""

    deliveries: list[tuple[Receiver, list[Delivery]]] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)  # from HTTP
    commands: list[Command] = field(default_factory=list)
    live: bool = True  # connected, and with no backlog
    plans: int | None = None
    tidy: bool = False


@dataclass(slots=True)
class _Decided:
    work: Work
    effects: Effects
    messages: list[Message]
    statements: list[Statement]


def state_folder(config: Config, shadow: bool) -> Path:
    return config.settings.state_dir / "shadow" if shadow else config.settings.state_dir


class Pipeline:
    def __init__(self, config: Config, now: float, publish: Callable[[], None], shadow: bool = False) -> None:
        """`publish` sends what it can from `next_message`."""
        self._publish, self._shadow = publish, shadow
        self._decided: _Decided | None = None
        self._carried = Effects()  # from a start or a reload, for the next commit
        self._devices, self._data_clock = new_memory(), DataClock()
        self.subscriptions: DurableMap[bool] = DurableMap(bool)  # those that the broker's session holds
        self.sync_topics: list[str] = []  # the links' own messages: acknowledged, and otherwise passed over
        site = config.site
        self.store = Store(state_folder(config, shadow), config.settings.clock)
        try:
            engine = Engine(site, self.store.secret, durable=True)
            maps: dict[str, DurableMap[Any]] = {"devices": self._devices, "subscriptions": self.subscriptions}
            self.losses = self.store.load(engine, maps, config.settings.limits, self._carried)
        except BaseException:
            self.store.database.close()
            raise
        self._use(config, engine)
        if now < engine.now - _CLOCK_SET_BACK_S:
            self.shift_clock(now - engine.now)

    @property
    def stuck(self) -> bool:
        """The last commit failed. Nothing new is taken until it has been made."""
        return self._decided is not None

    def cycle(self, work: Work, now: float) -> Effects:
        """Raises CommitFailed, having published and acknowledged nothing; then call `finish` until that returns."""
        assert self._decided is None
        # 1. Decode.
        inbox, decode, birth_topic = self.decoder.inbox, self.decoder.decode, self.encoder.discovery.birth_topic
        own_topics = {birth_topic, *self.sync_topics}
        inbox.answers += work.answers
        inbox.commands += work.commands
        for _, deliveries in work.deliveries:
            for topic, payload, retained, _ in deliveries:
                if topic not in own_topics:
                    decode(topic, payload, retained, now)
                elif topic == birth_topic and self.encoder.discovery.is_birth(payload):
                    self.encoder.announce_again()
        batch = inbox.take()
        effects, self._carried = self._carried, Effects()
        effects.rejected += inbox.rejections
        inbox.rejections.clear()
        # 2. Decide.
        batch.ask = batch.sweep = work.live
        batch.plans = work.plans
        if self.by_data_time:
            self._data_clock.process(self.engine, batch, effects)
        else:
            process_at(self.engine, batch, now, effects)
        for model, entity, _ in effects.forgotten:
            self.decoder.router.forget(model, entity)
        messages = self.encoder.encode(effects)
        self._decided = _Decided(work, effects, messages, self.store.prepare(effects, messages, work.tidy))
        return self.finish()

    def finish(self) -> Effects:
        decided = self._decided
        assert decided is not None
        # 3. Commit the evidence, the queries, their charges and the messages together.
        if decided.statements:
            self.store.database.commit(decided.statements)
            decided.statements = []
        if decided.effects.erased:
            self.store.database.scrub()
        self._decided = None
        # 4. Publish.
        if decided.messages:
            self.store.outbox.release(decided.messages)
            self._publish()
        # 5. Acknowledge, in order, rejected messages too.
        for receiver, deliveries in decided.work.deliveries:
            receiver.acknowledge(deliveries)
        return decided.effects

    def next_message(self, now: float) -> tuple[int, Message] | None:
        """The next that is still worth sending, with the number by which to confirm it to the outbox."""
        outbox, now = self.store.outbox, self.engine.now if self.by_data_time else now
        while numbered := outbox.next_unsent():
            number, message = numbered
            # The ledger's copy of a request has followed any jump of the clock.
            request = self.engine.ledger.open.get(message.request) if message.request else message
            # A replay's caller waits in real time, however fast the data's time passes.
            if request is not None and (request.expires > now or (self.by_data_time and not message.request)):
                return numbered
            outbox.confirm(number)
        return None

    def shift_clock(self, seconds: float) -> None:
        if not self.by_data_time:
            self.engine.shift_clock(seconds)
            self.store.note_clock_shift()

    def reload(self, config: Config, engine: Engine) -> None:
        """Go on with a new config, and a new engine made from it."""
        assert self._decided is None
        self.losses = self.store.switch(engine, config.settings.limits, self._carried)
        self._use(config, engine)
        engine.decide_again()

    def _use(self, config: Config, engine: Engine) -> None:
        self.config, self.engine = config, engine
        self.by_data_time = config.settings.clock == "data"
        self.decoder = Decoder(config, self._devices)
        self.encoder = Encoder(config, engine, self._shadow)
