import asyncio
import json
import re
import sys
from pathlib import Path

import pytest
from tests.support.daemon import running, write_config
from tests.support.models import login_site
from tests.support.tools import DEPLOY, ROOT, run_tool

from askwhen.config.load import load_config

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


@pytest.fixture(scope="module")
def stack():
    arguments = ["-f", DEPLOY / "compose.yaml", "--profile", "simulate", "config", "--format", "json"]
    return json.loads(run_tool("docker-compose", *arguments))


def test_the_stack_listens_on_loopback_and_holds_no_password(stack):
    services = stack["services"]
    assert set(services) == {"mosquitto", "askwhen", "prometheus", "grafana", "site"}
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}
    assert "ports" not in services["prometheus"]
    assert not [name for each in services.values() for name in each.get("environment", ()) if name.endswith("PASSWORD")]


def test_every_mounted_file_is_shipped_or_made_by_the_script(stack, tmp_path):
    (tmp_path / "mosquitto").symlink_to(DEPLOY / "mosquitto")
    (tmp_path / "make-secrets.sh").symlink_to(DEPLOY / "make-secrets.sh")
    run_tool("sh", tmp_path / "make-secrets.sh")
    mounts = [mount for each in stack["services"].values() for mount in each["volumes"] if mount["type"] == "bind"]
    for source in [mount["source"] for mount in mounts] + [secret["file"] for secret in stack["secrets"].values()]:
        path = Path(source).relative_to(DEPLOY)
        assert ((tmp_path if path.parts[0] == "secrets" else DEPLOY) / path).exists()


def test_the_daemon_understands_its_variables_and_secrets(stack, tmp_path, monkeypatch):
    service = stack["services"]["askwhen"]
    for secret in service["secrets"]:
        (tmp_path / Path(secret["target"]).name).write_text(f"the secret {secret['source']}")
    variables = dict(re.findall(r"^ENV (ASKWHEN_\w+)=(\S+)", DOCKERFILE, re.MULTILINE)) | service["environment"]
    for name, value in (variables | {"ASKWHEN_SECRETS_DIR": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    settings = load_config(DEPLOY / "config/askwhen.yaml").settings
    assert (settings.mqtt.username, settings.http.listen) == ("askwhen", "0.0.0.0:9464")
    assert settings.mqtt.password.get_secret_value() == "the secret askwhen_password"
    assert settings.http.token.get_secret_value() == "the secret token"
    assert str(settings.state_dir) in [mount["target"] for mount in service["volumes"]]


def test_the_image_copies_only_what_exists_and_is_not_ignored():
    copied = {name for line in re.findall(r"^COPY (\w.*)", DOCKERFILE, re.MULTILINE) for name in line.split()[:-1]}
    assert copied == set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert [name for name in copied if not (ROOT / name).exists()] == []


async def test_the_health_check_follows_the_daemon(broker, tmp_path):
    _, *arguments = json.loads(re.search(r"HEALTHCHECK[^[]+(\[.*\])", DOCKERFILE)[1])

    async def check():
        command = [argument.replace("9464", str(http.port)) for argument in arguments]
        process = await asyncio.create_subprocess_exec(sys.executable, *command, stderr=asyncio.subprocess.DEVNULL)
        return await process.wait()

    async with running(write_config(tmp_path, broker, login_site())) as http:
        assert await check() == 0
    assert await check() == 1


@pytest.mark.parametrize("path", sorted(DEPLOY.glob("examples/*.yaml")), ids=lambda path: path.name)
def test_an_example_config_loads_and_holds_no_password(path):
    config = load_config(path)
    assert all(model.queries for model in config.site.models.values())
    assert config.settings.mqtt.password is None
