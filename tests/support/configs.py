"""Specs from a few lines of YAML, and beliefs from a list of readings."""

import numpy as np
from ruamel.yaml import YAML

from askwhen.config.load import config_from_document
from askwhen.engine.stepper import Stepper


def model_from_yaml(text, timezone="UTC", **changes):
    model = YAML(typ="safe", pure=True).load(text) | changes
    return config_from_document({"timezone": timezone, "models": {"main": model}}).site.models["main"]


class Follower:
    """One entity, moved a step at a time."""

    def __init__(self, spec):
        self.spec = spec
        self.stepper = Stepper(spec)
        self.carry = self.stepper.initial_carry[None]
        self.steps = 0

    def step(self, times=1, **readings):
        cells = np.full((1, self.stepper.column_count), np.nan, np.float32)
        for column, sensor in enumerate(self.spec.sensors):
            if sensor.name in readings:
                cells[0, column] = sensor.encode(readings[sensor.name])
        offline = np.isneginf(cells[:, : len(self.spec.sensors)])
        cells[np.isneginf(cells)] = np.nan
        for _ in range(times):
            first = None if self.steps else np.ones(1, bool)
            self.carry = self.stepper.step(self.carry, cells, offline, first, self.steps * self.spec.step_s).carry
            self.steps += 1
        return self

    def hold(self, minutes, **readings):
        return self.step(round(minutes * 60 / self.spec.step_s), **readings)

    @property
    def belief(self):
        return self.carry[0, : len(self.spec.states)]

    def chance(self, state):
        return self.belief[self.spec.states.index(state)]

    def health(self, sensor):
        names = [known.name for known in self.spec.sensors]
        return self.spec.evidence.health(self.carry[:, len(self.spec.states) :])[0, names.index(sensor)]
