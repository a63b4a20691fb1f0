import pytest

from askwhen.config.load import load_config
from askwhen.errors import InputError

MODELS = "models: {room: {preset: room_occupancy}}\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "secrets").mkdir()
    (tmp_path / "site.yaml").write_text(MODELS + "mqtt: {username: ann, password: 1.10}\n")
    return tmp_path / "site.yaml"


@pytest.mark.parametrize("variable", ["ASKWHEN_SECRETS_DIR", "CREDENTIALS_DIRECTORY"])
@pytest.mark.parametrize("name", ["mqtt__password", "ASKWHEN_MQTT__PASSWORD"])
def test_the_environment_beats_the_secrets_folder_which_beats_the_file(path, monkeypatch, variable, name):
    def password():
        config = load_config(path)
        assert config.settings.mqtt.username == "ann"
        assert config.document["mqtt"]["password"] == "1.10"
        return config.settings.mqtt.password.get_secret_value()

    assert password() == "1.10"
    (path.parent / "secrets" / name).write_text("from a file\n")
    (path.parent / "secrets" / "log").write_text("another program's")
    monkeypatch.setenv(variable, str(path.parent / "secrets"))
    assert password() == "from a file"
    monkeypatch.setenv("ASKWHEN_MQTT__PASSWORD", "0123")
    assert password() == "0123"


def test_the_environment_reaches_into_models(path, monkeypatch):
    monkeypatch.setenv("ASKWHEN_MODELS__ROOM__QUERIES__LOOK__COST", "7")
    monkeypatch.setenv("ASKWHEN_LIMITS__ENTITIES", "50")
    site = load_config(path).site
    assert (site.models["room"].queries[0].cost, site.max_entities) == (7, 50)


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("ASKWHEN_MQTT__PASWORD", "did you mean password"),
        ("ASKWHEN_MQTT", ""),
        ("ASKWHEN_MQT__PASSWORD", "did you mean mqtt"),
        ("ASKWHEN_MQTT_PASSWORD", "write it ASKWHEN_MQTT__PASSWORD"),
    ],
)
def test_a_wrong_variable_is_named(path, monkeypatch, variable, message):
    monkeypatch.setenv(variable, "hunter2")
    with pytest.raises(InputError, match=f"environment variable.*{message}") as raised:
        load_config(path)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "line",
    [
        "mqtt: {url: 'http://ann:hunter2@host'}",
        "mqtt: {url: 'mqtt://ann:hunter2'}",
        "mqtt: {pasword: hunter2}",
        "mqtt: {password:hunter2}",
        "mqtt: {password: a,hunter2}",
        "mqtt: {password: [hunter2]}",
        "mqtt: {password: *hunter2}",
        "mqtt: {password: !hunter2 }",
        "mqtt: {password: 'hunter2}",
        "mqtt: mqtt://ann:hunter2@host",
        "http: {token: hunter2}",
    ],
)
def test_errors_never_echo_a_secret(path, line):
    path.write_text(MODELS + line)
    with pytest.raises(InputError, match="line 2") as raised:
        load_config(path)
    assert "hunter2" not in str(raised.value)


def test_paths_are_relative_to_the_config(path):
    path.write_text(MODELS + "mqtt: {tls: {ca_file: ca.pem}}")
    settings = load_config(path).settings
    assert (settings.state_dir, settings.mqtt.tls.ca_file) == (path.parent / "state", path.parent / "ca.pem")
