"""A site whose devices a test plays, through the real decoder and engine but with no broker."""

import json
from functools import cached_property

import msgspec
import numpy as np
from ruamel.yaml import YAML

from askwhen.config.load import config_from_document
from askwhen.engine.engine import Engine
from askwhen.wire.decode import Decoder
from askwhen.wire.sources import new_memory

START = 1_767_607_210.0  # 2026-01-05T10:00:10Z
OFFLINE = "offline"


class DeviceSite:
    def __init__(self, text, path=None):
        self.config = config_from_document(YAML(typ="safe", pure=True).load(text), path)
        (self.model,) = self.config.outlines
        self.now = START
        self.memory = new_memory()
        self.decoder = Decoder(self.config, self.memory)
        self.times, self.rejected, self.requests, self.states = [], [], [], []
        self.accepted = 0
        self._saved = {}

    @cached_property
    def engine(self):
        return Engine(self.config.site)

    def read(self, topic, payload, retained=False):
        """The observations that a message gives, as (entity, readings). The engine does not hear of them."""
        return self._observations(self._decode(topic, payload, retained))

    def send(self, topic, payload, retained=False):
        batch = self._decode(topic, payload, retained)
        observations = self._observations(batch)
        self._process(batch)
        return observations

    def wait(self, seconds):
        """Lets time pass a step at a time, deciding for every entity."""
        end = self.now + seconds
        while self.now < end:
            self.now = min(end, self.now + self.config.outlines[self.model].step_s)
            for _ in range(1000):
                batch = self.decoder.inbox.take()
                batch.sweep = True
                self._process(batch)
                if not self.engine.sweeping():
                    break

    def restart(self):
        """A new decoder, on only what a store would have been told to write."""
        for key in self.memory.changed:
            self._saved.pop(key, None)
            if key in self.memory:
                self._saved[key] = msgspec.msgpack.encode(self.memory[key])
        self.memory = new_memory()
        for key, saved in self._saved.items():
            self.memory[key] = msgspec.msgpack.decode(saved, type=self.memory.value_type)
        self.decoder = Decoder(self.config, self.memory)

    def belief(self, entity):
        fleet = self.engine.fleets[self.model]
        beliefs = fleet.beliefs(fleet.rows([entity]))[0]
        return dict(zip(self.config.outlines[self.model].states, beliefs.tolist(), strict=True))

    def _decode(self, topic, payload, retained):
        if not isinstance(payload, bytes):
            payload = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        self.decoder.decode(topic, payload, retained, self.now)
        self.rejected += [rejection.reason for rejection in self.decoder.inbox.rejections]
        self.decoder.inbox.rejections.clear()
        return self.decoder.inbox.take()

    def _process(self, batch):
        effects = self.engine.process(batch, self.now)
        self.rejected += [rejection.reason for rejection in effects.rejected]
        self.accepted += sum(count for _, count in effects.accepted)
        self.requests += effects.requests
        self.states += effects.states

    def _observations(self, batch):
        observations = batch.observations.get(self.model)
        if observations is None:
            return []
        self.times += observations.times.tolist()
        sensors = self.config.outlines[self.model].sensors
        return [
            (entity, {s.name: _word(s, code) for s, code in zip(sensors, row, strict=True) if not np.isnan(code)})
            for entity, row in zip(observations.entities, observations.readings.tolist(), strict=True)
        ]


def _word(sensor, code):
    if code == -np.inf:
        return OFFLINE
    return sensor.values[int(code)] if sensor.values else round(code, 4)


def room(*sources, model="", top=""):
    """The room preset (motion and presence levels, door events, co2 samples), fed by these sources."""
    listed = "".join(f"  - {source}\n" for source in sources)
    return DeviceSite(f"{top}\nmodels:\n  room: {{preset: room_occupancy, {model}}}\nsources:\n{listed}")
