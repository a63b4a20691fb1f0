import numpy as np
import pytest
from tests.support.configs import model_from_yaml

from askwhen.config.presets import PRESET_FILES
from askwhen.evidence.outcomes import MAX_OUTCOMES

TWO_STATES = "{step: 1m, states: [low, high], transitions: [[0.9, 0.1], [0.2, 0.8]]}"
GAUGE = {"values": ["a", "b"], "likelihood": [[0.7, 0.3], [0.4, 0.6]]}


@pytest.mark.parametrize("preset", PRESET_FILES)
def test_outcomes_add_up_to_the_transitions(preset):
    spec = model_from_yaml(f"preset: {preset}")
    assert spec.evidence.outcomes(0).tables.sum(axis=0) == pytest.approx(spec.regimes[0].transitions)


def test_every_sets_the_chance_of_no_reading():
    spec = model_from_yaml(TWO_STATES, sensors={"gauge": GAUGE | {"every": "5m"}})
    tables, observed = spec.evidence.outcomes(0)
    assert tables[~observed].sum(axis=0) == pytest.approx(0.8 * spec.regimes[0].transitions)
    assert tables[observed][0] == pytest.approx(0.2 * spec.regimes[0].transitions * [0.7, 0.4])


def test_a_paid_sensor_is_not_expected_to_arrive_free():
    spec = model_from_yaml(TWO_STATES, sensors={"gauge": GAUGE}, queries={"read": {"cost": 1, "reads": "gauge"}})
    assert not spec.evidence.outcomes(0).observed.any()


def test_many_sensors_give_few_tables_that_keep_their_information():
    spec = model_from_yaml(TWO_STATES, sensors={f"gauge{index}": GAUGE for index in range(20)})
    tables = spec.evidence.outcomes(0).tables
    assert len(tables) <= MAX_OUTCOMES
    chances = tables[:, 0] / spec.regimes[0].transitions[0]
    assert chances.sum(axis=0) == pytest.approx([1, 1])
    one_sensor = 0.7 * np.log(0.7 / 0.4) + 0.3 * np.log(0.3 / 0.6)
    assert chances[:, 0] @ np.log(chances[:, 0] / chances[:, 1]) == pytest.approx(20 * one_sensor, rel=0.01)
