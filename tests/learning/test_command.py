import contextlib
import io

import numpy as np
import pytest
from tests.support.configs import Follower

from askwhen.cli.main import main
from askwhen.config.load import load_config

CONFIG = """\
# The east wing
state_dir: kept/state  # on the fast disk
models:
  other: &other
    step: 1m
    states: {shut: {lasts: 1h}, open: {lasts: 5m}}
  desk:
    step: 1m
    states: [empty, occupied]
    sensors:
      sound: {kind: sample}
      beacon: {kind: level}  # taped over
      noise: {kind: sample}
      mode: {kind: level}
    actions:
      setback: {occupied: 120/h}  # people complain
      condition: [1, 0]
    queries:
      look: {cost: 2}
sources:
  - {topic: "wing/007", model: desk, entity: 007, sensors: {sound: db}}
"""


def write_history(path, steps=1200, labelled=lambda step: True, dwell_steps=40):
    dice, lines = np.random.default_rng(0), ["time,entity,sound,beacon,noise,mode,state"]
    for step in range(steps):
        occupied = step // dwell_steps % 2
        label = ("empty", "occupied")[occupied] if labelled(step) else ""
        sound, mode = dice.normal(40 + 8 * occupied, 3), dice.choice(["eco", "boost"])
        lines.append(f"{1767571200 + 60 * step},a,{sound:.2f},on,{dice.normal():.3f},{mode},{label}")
    path.write_text("\n".join(lines))


def run_fit(folder, output, config="config.yaml"):
    return main(["fit", str(folder / config), str(folder / "history.csv"), "--model", "desk", "-o", str(output)])


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The folder, the fitted file and the report."""
    folder = tmp_path_factory.mktemp("fit")
    (folder / "config.yaml").write_text(CONFIG)
    (folder / "config.yaml").chmod(0o600)
    (folder / "out").mkdir()
    write_history(folder / "history.csv")
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as printed:
        patch.setenv("ASKWHEN_MQTT__PASSWORD", "hunter2")
        assert run_fit(folder, folder / "out/fitted.yaml") == 0
    return folder, folder / "out/fitted.yaml", printed.getvalue()


def test_the_fitted_file_keeps_what_the_user_wrote_and_no_secret(fitted):
    folder, path, _ = fitted
    text, config = path.read_text(), load_config(path)
    for kept in ("# The east wing", "# on the fast disk", "# taped over", "120/h}  # people complain", "entity: 007"):
        assert kept in text
    assert "hunter2" not in text
    assert path.stat().st_mode & 0o777 == 0o600
    assert set(config.site.models) == {"other", "desk"}
    assert config.settings.state_dir.resolve() == (folder / "kept/state").resolve()
    assert config.outlines["desk"].sensors[3].values == ("boost", "eco")


def test_a_sensor_that_is_always_on_is_named_and_carries_no_weight(fitted):
    _, path, report = fitted
    assert "always on" in next(line for line in report.splitlines() if "beacon" in line)
    spec = load_config(path).model("desk")
    on, off = (Follower(spec).step(3, sound=44, beacon=beacon).belief for beacon in ("on", "off"))
    np.testing.assert_allclose(on, off, atol=1e-12)


def test_the_report_ranks_sensors_and_gives_calibration_and_queries(fitted):
    report = fitted[2]
    assert report.split("Sensors\n")[1].split()[:2] == ["sound", "matters:"]
    assert "Expected queries a day" in report
    assert "was right" in report


def test_a_fitted_file_can_be_fitted_again(fitted):
    folder, path, _ = fitted
    assert run_fit(folder, folder / "again.yaml", config="out/fitted.yaml") == 0
    follower = Follower(load_config(folder / "again.yaml").model("desk"))
    assert follower.step(10, sound=40).chance("occupied") < 0.5 < follower.step(5, sound=49).chance("occupied")
    assert (folder / "again.yaml").read_text().count("# Written by") == path.read_text().count("# Written by")


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ({"steps": 10}, "its rows fall in 10 of the model's steps"),
        ({"labelled": lambda step: False}, "0 steps have a label or an answer"),
        ({"dwell_steps": 700}, "change state once"),
    ],
)
def test_too_little_data_is_refused_with_the_cause(tmp_path, capsys, history, message):
    (tmp_path / "config.yaml").write_text(CONFIG)
    write_history(tmp_path / "history.csv", **history)
    assert run_fit(tmp_path, tmp_path / "fitted.yaml") == 2
    error = capsys.readouterr().err
    assert "history.csv: too little data" in error
    assert message in error
    assert not (tmp_path / "fitted.yaml").exists()


@pytest.mark.parametrize("output", ["history.csv", "missing/fitted.yaml", "out"])
def test_a_bad_output_path_is_refused(fitted, capsys, output):
    assert run_fit(fitted[0], fitted[0] / output) == 2
    assert "give -o" in capsys.readouterr().err
