"""The sites as the demo shows them: larger, with longer steps, so that days pass in seconds."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from askwhen.config.load import Config, config_from_document, load_config
from askwhen.config.presets import overlay
from askwhen.config.service import HttpSettings, MqttSettings
from askwhen_sim.sites import SITES, Simulation, simulate

_STEP_S = 120
_STEPS_A_SECOND = 120
_MOST_STEPS = 15_000  # a long demo slows down, so that its baselines stay quick to work out


@dataclass(frozen=True)
class Show:
    entities: int
    story: str
    model_changes: dict[str, Any] = field(default_factory=dict)


SHOWS = {
    "login": Show(
        300,
        "300 people log in at work and on the road. Now and then an attacker has a password. An MFA challenge "
        "would tell, but each one is a nuisance. askwhen decides which logins get one.",
    ),
    "building": Show(
        60,
        "60 zones have motion, door and badge sensors, and share 2 guards. Movement with no badge may be an intruder, "
        "a draught, or staff who followed a colleague in. askwhen decides where a guard is worth sending.",
        {
            "schedule": [
                {"during": "21:00-06:00", "states": {"empty": {"lasts": "36h", "then": {"staff": 2, "intruder": 1}}}}
            ]
        },
    ),
    "activity": Show(
        20,
        "20 people have sensors at home and a phone, which they often leave on a table. A prompt would tell what "
        "they are doing, but each one interrupts. askwhen decides when to send one.",
    ),
}


def stage(name: str, seconds: float, seed: int) -> Simulation:
    """The site, with as much history as can be played in `seconds`."""
    show, document = SHOWS[name], load_config(SITES[name].config_path).document
    models = {model: {"step": _STEP_S, **show.model_changes} for model in document["models"]}
    config = config_from_document(overlay(document, {"models": models}))
    steps = min(max(seconds, 1) * _STEPS_A_SECOND, _MOST_STEPS)
    return simulate(name, entities=show.entities, days=steps * _STEP_S / 86400, seed=seed, config=config)


def isolated(config: Config, broker_port: int, http: HttpSettings, state_dir: Path) -> Config:
    """Set after loading, so that ASKWHEN_ variables meant for a real daemon cannot point the demo at its broker."""
    mqtt = MqttSettings.model_validate({"url": f"mqtt://127.0.0.1:{broker_port}"})
    own = {"mqtt": mqtt, "http": http, "state_dir": state_dir, "clock": "data", "instance": None}
    return replace(config, settings=config.settings.model_copy(update=own))
