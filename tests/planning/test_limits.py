import numpy as np
import pytest
from tests.support.enumeration import OBJECTIVES

from askwhen.planning.limits import Workload, is_exact


@pytest.mark.parametrize("planner", ["myopic", "subset", "conditional"])
@pytest.mark.parametrize("budget", [None, 1, 5])
def test_the_default_window_can_be_planned_live(planner, budget):
    for objective in OBJECTIVES:
        for states in range(2, 7):
            assert Workload(planner, objective, states, states, budget).refusal(64, live=True) is None


@pytest.mark.parametrize("live", [True, False])
def test_a_refusal_states_the_limit_and_a_planner_that_fits(live):
    work = Workload("conditional", "risk", 4, 4)
    limit = work.largest_window(live=live)
    assert work.refusal(limit, live=live) is None
    refusal = work.refusal(limit + 1, live=live)
    assert f"at most {limit} steps with 4 states" in refusal
    assert "use the subset planner" in refusal
    assert "subset" not in work.refusal(limit * 4, live=live)


def test_only_the_myopic_planner_takes_noisy_answers():
    assert is_exact(np.array([[0.5, 0.5, 0], [0, 0, 1]]))
    assert not is_exact(np.array([[1, 0], [0, 1], [0, 1]]))
    assert "use the myopic planner" in Workload("subset", "risk", 2, 2, exact=False).refusal(5, live=True)
    assert Workload("myopic", "risk", 2, 2, exact=False).refusal(5, live=True) is None
