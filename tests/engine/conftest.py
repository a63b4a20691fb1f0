import pytest
from tests.support.bench import Bench


@pytest.fixture
def bench(tmp_path):
    made = []

    def make(document, **options):
        made.append(Bench(tmp_path / str(len(made)), document, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()
