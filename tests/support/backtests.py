"""A small model in the exact form, for backtests."""

from ruamel.yaml import YAML

from askwhen.config.load import config_from_document

ROOM = """
models:
  room:
    step: 1m
    states: [empty, occupied]
    transitions: [[0.97, 0.03], [0.05, 0.95]]
    sensors:
      sound: {kind: sample, values: [quiet, loud], likelihood: [[0.65, 0.35], [0.35, 0.65]]}
    actions:
      setback: [0, 3]
      condition: [1, 0]
    queries:
      look: {cost: 0.5, answers: [dark, lit], likelihood: [[0.95, 0.05], [0.1, 0.9]]}
"""


def room_config(**changes):
    document = YAML(typ="safe", pure=True).load(ROOM)
    document["models"]["room"] |= changes
    return config_from_document(document)
