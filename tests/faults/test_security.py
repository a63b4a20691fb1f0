"""Encrypted connections, secrets, the token, file modes and hostile names."""

import shutil
import stat
import subprocess
from urllib.parse import quote

import pytest
from aiohttp.test_utils import make_mocked_request
from structlog.testing import capture_logs
from tests.support.broker import MOSQUITTO, Mosquitto, free_port
from tests.support.daemon import running, spawned, until, watching, with_port, write_config
from tests.support.models import login_site

from askwhen.cli.main import main
from askwhen.config.service import HttpSettings
from askwhen.service.access import is_local

SECRET = "correct-horse-battery"
HOSTILE_NAMES = [
    "bob/x",
    "bob%2Fx",
    "+",
    "#",
    "a\x00b",
    "line\nbreak",
    "\x1b[2J",
    "\uffff",
    "../bob",
    "%62ob",
    "é" * 256,
]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    if not MOSQUITTO or not shutil.which("openssl"):
        pytest.skip("needs mosquitto and openssl")
    folder = tmp_path_factory.mktemp("keys")
    leaf = "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for name, options in {"ca": "-addext keyUsage=keyCertSign", "broker": leaf, "client": leaf}.items():
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        command += f" -subj /CN={name} -keyout {name}.key -out {name}.crt {options}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def secured(keys):
    """A broker with a listener of each kind in `.ports`."""
    tls = f"cafile {keys}/ca.crt\ncertfile {keys}/broker.crt\nkeyfile {keys}/broker.key\n"
    sockets = "protocol websockets\nsocket_domain ipv4\n"
    kinds = {"tls": tls, "mutual": f"{tls}require_certificate true\n", "ws": sockets, "wss": tls + sockets}

    def start(*wanted):
        ports = {kind: free_port() for kind in wanted}
        listeners = "".join(f"listener {port} 127.0.0.1\n{kinds[kind]}" for kind, port in ports.items())
        broker = Mosquitto(keys / "broker", f"allow_anonymous true\n{listeners}")
        broker.ports = ports
        return broker

    try:
        broker = start(*kinds)
    except RuntimeError:
        broker = start("tls", "mutual")
    with broker:
        yield broker


def secured_config(folder, broker, keys, kind, files, host="127.0.0.1"):
    if kind not in broker.ports:
        pytest.skip("needs a mosquitto that is built with websockets")
    paths = {"ca_file": "ca.crt", "cert_file": "client.crt", "key_file": "client.key"}
    url = f"{kind if 'ws' in kind else 'mqtts'}://{host}:{broker.ports[kind]}"
    tls = {key: str(keys / name) for key, name in list(paths.items())[:files]}
    return write_config(folder, broker, login_site(mqtt={"url": url, "tls": tls}, instance=folder.name[-20:]))


@pytest.mark.parametrize(("kind", "files"), [("tls", 1), ("mutual", 3), ("ws", 0), ("wss", 1)])
async def test_it_works_over_tls_mutual_tls_and_websockets(secured, keys, tmp_path, kind, files):
    async with running(secured_config(tmp_path, secured, keys, kind, files)) as http, watching(secured) as bus:
        await bus.publish("askwhen/obs/login", [{"entity": "bob", "risk": "low"}] * 5000)
        await bus.publish(f"askwhen/obs/login/{kind}", {"risk": "high"})
        await bus.wait_for(f"askwhen/query/login/{kind}")
        assert (await http.entity("login", "bob"))["observations"] == 5000


@pytest.mark.parametrize(
    ("kind", "files", "host", "advice"),
    [
        ("tls", 0, "127.0.0.1", "is not trusted"),
        ("wss", 0, "127.0.0.1", "is not trusted"),
        ("tls", 1, "localhost", "Hostname mismatch"),
        ("mutual", 1, "127.0.0.1", "cert"),
    ],
)
async def test_a_certificate_that_does_not_verify_is_refused(secured, keys, tmp_path, kind, files, host, advice):
    with capture_logs() as logs:
        async with running(secured_config(tmp_path, secured, keys, kind, files, host), wait=False) as http:
            warning = await until(lambda: next((entry for entry in logs if entry["log_level"] == "warning"), None))
            assert advice in warning["event"]
            assert await http.status("/readyz") == 503


async def test_a_certificate_file_that_is_missing_for_a_while_does_not_stop_it(secured, keys, tmp_path, monkeypatch):
    monkeypatch.setattr("askwhen.service.connection._LONGEST_RETRY_S", 0.1)
    authority = shutil.copy(keys / "ca.crt", tmp_path)
    with capture_logs() as logs:
        async with running(secured_config(tmp_path, secured, tmp_path, "tls", 1)) as http:
            (tmp_path / "ca.crt").unlink()
            secured.restart()
            await until(lambda: any("cannot load" in entry["event"] for entry in logs))
            shutil.copy(keys / "ca.crt", authority)
            await until(http.is_ready)


async def test_secrets_reach_no_log_or_metric_and_the_state_is_private(tmp_path):
    if not MOSQUITTO or not shutil.which("mosquitto_passwd"):
        pytest.skip("needs mosquitto and mosquitto_passwd")

    def set_password(password):
        subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "passwords", "ada", password], check=True)

    set_password("another")
    with Mosquitto(tmp_path / "broker", f"password_file {tmp_path}/passwords") as broker:
        document = with_port(login_site(mqtt={"url": broker.url.replace("//", f"//ada:{SECRET}@")}))
        document["http"]["token"], document["log"] = f"{SECRET}-token", {"level": "debug"}
        async with spawned(write_config(tmp_path, broker, document), wait=False, umask=0) as http:
            await until(lambda: "refused the user name or password" in http.log.read_text())
            set_password(SECRET)
            broker.restart()
            await until(http.is_ready)
            http.token = f"{SECRET}-token"
            shown = [await http.call("GET", path) for path in ("/metrics", "/readyz", "/api/site", "/api/health")]
            state = [tmp_path / "state", *(tmp_path / "state").iterdir()]
            assert len(state) > 3 and {stat.S_IMODE(path.stat().st_mode) for path in state} == {0o700, 0o600}
            assert not any(SECRET.encode() in path.read_bytes() for path in state[1:])
    assert SECRET not in f"{shown} {http.log.read_text()}"


@pytest.mark.parametrize(
    "text",
    [
        f"mqtt: {{url: 'smtp://ada:{SECRET}@127.0.0.1'}}",
        f"mqtt: {{url: 'mqtt://ada:{SECRET}@127.0.0.1:port'}}",
        f"mqtt: mqtt://ada:{SECRET}@127.0.0.1",
        f"mqtt: {{password: [{SECRET}]}}",
        f"mqtt: {{pasword: {SECRET}}}",
        f"mqtt: {{password: '{SECRET}}}",
        f"mqtt: {{password: {SECRET}, password: {SECRET}}}",
        f"mqtt: {{password: *{SECRET} }}",
        f"mqtt: {{password: !{SECRET} }}",
        f"http: {{token: {SECRET[:13]}}}",
    ],
)
def test_secrets_reach_no_error(tmp_path, capsys, text):
    (tmp_path / "askwhen.yaml").write_text(f"models: {{login: {{preset: account_takeover}}}}\n{text}\n")
    assert main(["check", "--quick", str(tmp_path / "askwhen.yaml")]) == 2
    assert SECRET[:13] not in "".join(capsys.readouterr())


async def test_changing_anything_over_http_needs_the_token(broker, tmp_path):
    changes = [
        ("DELETE", "/api/entities/login/ada"),
        ("DELETE", "/api/learned/login"),
        ("DELETE", "/api/silences/any"),
        ("POST", "/api/silences"),
        ("POST", "/api/answers"),
    ]
    async with running(write_config(tmp_path, broker, login_site())) as http, watching(broker) as bus:
        await bus.publish("askwhen/obs/login/ada", {"risk": "low"})
        await http.observed("login", "ada", 1)
        for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {http.token[:-1]}"}):
            assert {(await http.call(method, path, {}, headers))[0] for method, path in changes} == {401}
            assert (await http.call("GET", "/api/entities/login/ada", headers=headers))[0] == 200
        assert (await http.call(*changes[0]))[0] == 200
        assert await http.entity("login", "ada") is None
    assert stat.S_IMODE((tmp_path / "state/token").stat().st_mode) == 0o600


def test_http_is_on_loopback_and_off_it_no_reader_counts_as_local():
    request = make_mocked_request("GET", "/api/entities/login/ada", {"Host": "127.0.0.1:9464"})
    assert is_local(request, HttpSettings())
    assert not is_local(request, HttpSettings(listen="0.0.0.0:9464"))


async def test_a_hostile_name_reaches_no_other_entitys_topic(mosquitto, tmp_path):
    async with running(write_config(tmp_path, mosquitto, login_site())) as http, watching(mosquitto) as bus:
        await bus.publish("askwhen/obs/login", [{"entity": name, "risk": "high"} for name in HOSTILE_NAMES])
        await bus.wait_for("askwhen/state/", len(HOSTILE_NAMES))
        assert sorted(request["entity"] for request in bus.all("askwhen/query/")) == sorted(HOSTILE_NAMES)
        levels = {topic.removeprefix("askwhen/state/login/") for topic, _ in bus.seen if "/state/" in topic}
        assert len(levels) == len(HOSTILE_NAMES) and not any("/" in level or level == "bob" for level in levels)
        for name in HOSTILE_NAMES:
            assert (await http.call("GET", f"/api/entities/login/{quote(name, safe='')}"))[1]["entity"] == name
        assert await http.metric("askwhen_disconnects_total") == 0
