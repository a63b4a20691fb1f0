from collections import Counter

import pytest

from askwhen_sim.faults import run_seed
from askwhen_sim.faults_checks import CHECKS, judge
from askwhen_sim.faults_host import CRASH_STEPS
from askwhen_sim.faults_planted import PLANTS, first_seed_to_catch


def test_every_promise_holds_through_crashes_at_each_step_and_other_faults():
    happened = Counter()
    for seed in range(6):
        record = run_seed(seed)
        assert judge(record) == {}, f"seed {seed}"
        happened += record.happened
    wanted = {"disk error", "clock jump", "reload", "duplicate", "evicted", "erased", "answered"}
    assert happened.keys() >= wanted | {f"crash at {step}" for step in CRASH_STEPS}


def test_a_seed_gives_the_same_run():
    assert run_seed(7, turns=30) == run_seed(7, turns=30)


@pytest.mark.parametrize("bug", PLANTS)
def test_a_planted_bug_is_caught(bug):
    assert first_seed_to_catch(bug, range(200)) is not None


def test_every_check_has_a_planted_bug():
    assert {plant.check for plant in PLANTS.values()} == {check.__name__ for check in CHECKS}
