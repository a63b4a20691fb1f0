from contextlib import ExitStack

import pytest
from tests.support.bench import Bench


@pytest.fixture
def start(tmp_path):
    """Starts a pipeline on the test's state folder, after stopping the last one and at its time."""
    with ExitStack() as stack:
        started = []

        def start(document):
            stack.close()
            started.append(Bench(tmp_path, document, *(last.now for last in started[-1:])))
            stack.callback(started[-1].close)
            return started[-1]

        yield start
