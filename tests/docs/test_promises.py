import re
from pathlib import Path

from askwhen_sim.faults_checks import CHECKS

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/operations.md").read_text()


def test_each_promise_names_tests_and_checks_that_exist():
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert set(re.findall(r"`(test_\w+)`", PAGE)) - set(re.findall(r"def (test_\w+)", sources)) == set()
    assert set(re.findall(r"\*(\w+_\w+)\*", PAGE)) == {check.__name__ for check in CHECKS}


def test_the_commit_steps_read_as_in_the_code():
    steps = re.findall(r"# (\d\. .*)", (ROOT / "daemon/askwhen/service/pipeline.py").read_text())
    assert steps and steps == re.findall(r"^\| (\d\. .*?) \|", PAGE, re.MULTILINE)
