import numpy as np
import pytest

from askwhen.config.load import config_from_document
from askwhen.errors import InputError
from askwhen_sim.breakage import Breakage
from askwhen_sim.sites import SITES, simulate


@pytest.mark.parametrize("site", SITES)
def test_a_seed_fixes_the_history_and_every_state_occurs(site):
    first, again, other = (simulate(site, days=2, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.history.readings, again.history.readings)
    assert not np.array_equal(first.history.labels, other.history.labels)
    assert set(first.history.labels) == set(range(len(first.model.states)))


def test_rooms_keep_office_hours():
    history = simulate("room", days=5).history
    hours = history.times % 86400 / 3600
    assert history.labels[(hours > 10) & (hours < 16)].mean() > 5 * history.labels[hours < 5].mean()


def test_sensor_errors_persist():
    history = simulate("room", entities=1, days=30).history
    wrong = history.readings[:, 1] != history.labels
    assert wrong.mean() < 0.15 and wrong[1:][wrong[:-1]].mean() > 0.8


def test_the_rate_factor_scales_events():
    def motion_in_use(factor):
        history = simulate("activity", days=3, rate_factor=factor).history
        return history.readings[history.labels == 3, 0].mean()

    assert motion_in_use(2) / motion_in_use(0.5) == pytest.approx(4, rel=0.3)


@pytest.mark.parametrize("how", ["shift", "die"])
@pytest.mark.parametrize(("place", "sensor"), [(0, "motion"), (2, "door"), (3, "co2")])
def test_a_breakage_changes_one_sensor_from_half_way(place, sensor, how):
    sound = simulate("room", days=2).history
    broken = simulate("room", days=2, breakage=Breakage(sensor, how)).history
    rows, columns = np.nonzero(np.nan_to_num(sound.readings) != np.nan_to_num(broken.readings))
    assert set(columns) == {place} and rows.min() >= len(sound) / 2
    assert np.array_equal(sound.labels, broken.labels)


def test_another_config_may_change_the_step_and_drop_a_sensor():
    model = {"preset": "room_occupancy", "step": "5m", "sensors": {"door": None}}
    config = config_from_document({"models": {"mine": model}})
    assert simulate("room", entities=1, days=1, config=config).history.readings.shape == (288, 3)
    with pytest.raises(InputError, match="preset: intruder_zone"):
        simulate("building", config=config)
