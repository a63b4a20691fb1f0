"""Turns live observations, answers and labels into the rows of a history."""

from collections import Counter
from datetime import UTC

import msgspec
import numpy as np

from askwhen.arrays import Floats, Readings
from askwhen.backtest.history_data import History
from askwhen.backtest.history_write import format_times
from askwhen.config.load import Config
from askwhen.engine.effects import Rejection
from askwhen.engine.events import Batch, Label, Observations
from askwhen.engine.fingerprints import Fingerprints
from askwhen.engine.intake import CLOCK_AHEAD_S, CLOCK_BEHIND_S
from askwhen.errors import Rejected
from askwhen.specs.sensor import SensorSpec
from askwhen.wire.decode import Decoder, read_json
from askwhen.wire.inbox import MAX_NAME_LENGTH
from askwhen.wire.sources import new_memory
from askwhen.wire.times import parse_time

_REMEMBERED_REQUESTS = 100_000


class _Request(msgspec.Struct):
    id: str
    entity: str
    query: str
    about: str
    looked: float | None = None  # when the responder looked, if the answer says


class _Outcome(msgspec.Struct):
    id: str
    outcome: str
    answer: str | None = None


class Capture:
    """Keeps what the daemon would: a repeat counts once, and a time that cannot be right is the time of arrival."""

    def __init__(self, config: Config, model: str) -> None:
        self._outline = config.outlines[model]
        self._decoder = decoder = Decoder(config, new_memory())
        self._wall_clock = config.settings.clock == "wall"
        self._request_topics = decoder.topics.about("query", model, "")
        self._outcome_topics = decoder.topics.about("outcome", model, "")
        self._query_index = {query.name: index for index, query in enumerate(self._outline.queries)}
        self._fingerprints = Fingerprints()
        self._requests: dict[str, _Request] = {}
        self._no_readings = np.full((1, len(self._outline.sensors)), np.nan, np.float32)
        self._now = 0.0
        self._clear()
        self.subscriptions = [
            *decoder.reading_subscriptions,
            *decoder.control_subscriptions,
            self._request_topics + "+",
            self._outcome_topics + "+",
        ]
        self.counts: Counter[str] = Counter()  # of observations, answers and labels

    @property
    def rejections(self) -> list[Rejection]:
        """Whoever reports them empties this."""
        return self._decoder.inbox.rejections

    def receive(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        self._now = now if self._wall_clock or not self._now else self._now
        try:
            if topic.startswith(self._request_topics):
                self._remember(read_json(payload, _Request))
            elif topic.startswith(self._outcome_topics):
                self._answer(read_json(payload, _Outcome))
            else:
                self._decoder.decode(topic, payload, retained, now)
                self._take_batch(self._decoder.inbox.take())
        except Rejected as error:
            self._decoder.inbox.reject(error)

    def take(self) -> History:
        """The rows since the last call."""
        times = np.concatenate(self._times)
        index = {name: place for place, name in enumerate(dict.fromkeys(self._entities))}
        labels, answers = np.full(len(times), -1), np.full((len(times), len(self._query_index)), -1)
        for row, state in self._labels.items():
            labels[row] = state
        for place, code in self._answers.items():
            answers[place] = code
        entity = np.array([index[name] for name in self._entities], np.int64)
        readings, sensors = np.concatenate(self._readings), self._outline.sensors
        self._clear()
        return History(tuple(index), entity, times, format_times(times), readings, labels, answers, sensors)

    def _clear(self) -> None:
        self._entities: list[str] = []
        self._times: list[Floats] = [np.zeros(0)]
        self._readings: list[Readings] = [self._no_readings[:0]]
        self._labels: dict[int, int] = {}  # by row
        self._answers: dict[tuple[int, int], int] = {}  # by row and query
        self._fingerprints.unsaved.clear()

    def _take_batch(self, batch: Batch) -> None:
        if observations := batch.observations.get(self._outline.name):
            self._observe(observations)
        for answer in batch.answers:
            if request := self._requests.get(answer.id):
                request.looked = answer.time
        for label in batch.commands:
            if isinstance(label, Label) and label.model == self._outline.name:
                self._label(label)

    def _observe(self, observations: Observations) -> None:
        repeats = set(self._fingerprints.repeats(observations.fingerprints))
        kept = [place for place in range(len(observations.entities)) if place not in repeats]
        self._entities += [observations.entities[place] for place in kept]
        self._times.append(self._plausible(observations.times[kept]))
        self._readings.append(observations.readings[kept])
        self.counts["observations"] += len(kept)

    def _plausible(self, times: Floats) -> Floats:
        if self._wall_clock:
            right = (times >= self._now - CLOCK_BEHIND_S) & (times <= self._now + CLOCK_AHEAD_S)
        elif (right := ~np.isnan(times)).any():
            self._now = float(times[right][-1])
        return np.where(right, times, self._now)

    def _remember(self, request: _Request) -> None:
        if request.query in self._query_index and 0 < len(request.entity) <= MAX_NAME_LENGTH:
            self._requests[request.id] = request
        if len(self._requests) > _REMEMBERED_REQUESTS:
            del self._requests[next(iter(self._requests))]

    def _answer(self, outcome: _Outcome) -> None:
        """The daemon has checked the answer, whether it came by MQTT or by HTTP."""
        if outcome.outcome != "answered" or (request := self._requests.pop(outcome.id, None)) is None:
            return
        index = self._query_index[request.query]
        query, time_s = self._outline.queries[index], parse_time(request.about, UTC)
        if outcome.answer not in query.answers:
            raise Rejected("unknown_answer", f"the daemon's {query.name} has other answers; record with its config")
        if query.about == "now" and request.looked and time_s <= request.looked <= self._now + CLOCK_AHEAD_S:
            time_s = request.looked
        code = query.answers.index(outcome.answer)
        # An answer that only one state could have given is a label.
        states = np.flatnonzero(query.likelihood[:, code])
        row = self._add_row(request.entity, time_s, int(states[0]) if len(states) == 1 else -1)
        self._answers[row, index] = code
        self.counts["answers"] += 1

    def _label(self, label: Label) -> None:
        state = SensorSpec("state", "sample", self._outline.states).encode(label.state)
        if not 0 < len(label.entity) <= MAX_NAME_LENGTH:
            raise Rejected("bad_entity", "a label's topic ends with the entity's name")
        if state >= 0:
            self._add_row(label.entity, self._plausible(np.array([label.time or np.nan]))[0], int(state))

    def _add_row(self, entity: str, time_s: float, state: int) -> int:
        row = len(self._entities)
        self._entities.append(entity)
        self._times.append(np.array([time_s]))
        self._readings.append(self._no_readings)
        self._labels[row] = state
        self.counts["labels"] += state >= 0
        return row
