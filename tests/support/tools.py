"""Outside programs, and the files that are shipped for them."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def need(program):
    """The program's path; skips the test without it."""
    return shutil.which(program) or pytest.skip(f"needs {program}")


def run_tool(program, *arguments, **options):
    """All that it prints. It must succeed."""
    command = [need(program), *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout
