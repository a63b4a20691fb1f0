"""The simulated sites. Each is a config and a story, and gives a labelled history."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from askwhen.backtest.history import History
from askwhen.backtest.history_write import format_times
from askwhen.config.load import Config, load_config
from askwhen.errors import InputError
from askwhen.specs.model import ModelSpec
from askwhen_sim.breakage import Breakage, break_sensor
from askwhen_sim.stories import activity, building, login, room
from askwhen_sim.world import Story, World

START_S = 1767571200.0  # Monday 2026-01-05, 00:00 UTC
MAX_ENTITY_STEPS = 20_000_000


@dataclass(frozen=True)
class Site:
    name: str
    tell: Callable[[World], Story]
    entity_stem: str
    entities: int  # by default
    days: float  # by default

    @property
    def config_path(self) -> Path:
        return Path(__file__).parent / "stories" / f"{self.name}.yaml"


SITES = {
    site.name: site
    for site in (
        Site("login", login.tell, "user", entities=200, days=7),
        Site("building", building.tell, "zone", entities=24, days=4),
        Site("activity", activity.tell, "person", entities=12, days=7),
        Site("room", room.tell, "room", entities=12, days=7),
    )
}


@dataclass(frozen=True)
class Simulation:
    config: Config
    model: ModelSpec
    history: History  # in order of time


def simulate(
    name: str,
    *,
    entities: int | None = None,
    days: float | None = None,
    seed: int = 0,
    rate_factor: float = 1.0,
    breakage: Breakage | None = None,
    config: Config | None = None,
    start_s: float = START_S,
) -> Simulation:
    """`config` stands in for the site's own. Its model may have another step and other numbers, or fewer sensors."""
    site = SITES[name]
    own = load_config(site.config_path)
    config = config or own
    model = _model_for(site, own, config)
    entities = entities or site.entities
    steps = max(1, round((days or site.days) * 86400 / model.step_s))
    if steps * entities > MAX_ENTITY_STEPS:
        raise InputError(f"that is over {MAX_ENTITY_STEPS:,} steps of all entities; ask for fewer entities or days")
    times = (start_s // model.step_s + np.arange(steps)) * model.step_s
    dice = np.random.default_rng(seed)
    story = site.tell(World(dice, times, model.step_s, entities, rate_factor))

    labels = np.zeros((steps, entities), dtype=np.int64)
    for state, holds in story.states.items():
        labels[holds] = model.states.index(state)
    # A row stands for a report. An idle account makes none, so its steps are neither asked about nor scored.
    step, entity = np.nonzero(np.any([~np.isnan(column) for column in story.readings.values()], axis=0))
    if not len(step):
        raise InputError("nothing happens at this site in so short a time; ask for more entities or days")
    readings = np.zeros((len(step), len(model.sensors)), dtype=np.float32)
    for place, sensor in enumerate(model.sensors):
        readings[:, place] = story.readings[sensor.name][step, entity]
    history = History(
        entities=tuple(f"{site.entity_stem}-{number:0{len(str(entities))}}" for number in range(1, entities + 1)),
        entity=entity,
        times=times[step],
        time_texts=np.array(format_times(times), dtype=object)[step].tolist(),
        readings=readings,
        labels=labels[step, entity],
        answers=np.full((len(step), len(model.queries)), -1),
        sensors=model.sensors,
    )
    return Simulation(config, model, break_sensor(history, breakage, dice) if breakage else history)


def _model_for(site: Site, own: Config, config: Config) -> ModelSpec:
    (told,) = own.outlines.values()
    vocabulary = {(sensor.name, sensor.kind, sensor.values) for sensor in told.sensors}
    for name, outline in config.outlines.items():
        sensors = {(sensor.name, sensor.kind, sensor.values) for sensor in outline.sensors}
        if set(outline.states) == set(told.states) and sensors <= vocabulary:
            return config.model(name)
    preset = own.document["models"][told.name]["preset"]
    raise config.error(f"no model has the states and sensors of the {site.name} site; use `preset: {preset}`", "models")
