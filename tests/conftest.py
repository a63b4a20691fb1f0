import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from tests.support.broker import MOSQUITTO, Embedded, Mosquitto


@pytest.fixture
def mosquitto(tmp_path):
    if not MOSQUITTO:
        pytest.skip("needs mosquitto")
    with Mosquitto(tmp_path / "broker") as broker:
        yield broker


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path / "broker") if MOSQUITTO else Embedded() as broker:
        yield broker


def pytest_sessionfinish(session):
    """CI installs every outside tool, so there a skip is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("ASKWHEN_TESTS_MUST_NOT_SKIP") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
