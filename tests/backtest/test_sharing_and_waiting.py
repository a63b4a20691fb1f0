"""Small versions of the benchmarks for shared responders and for late answers."""

from benchmarks import late_answers, shared_responders
from tests.support.backtests import room_config


def test_the_engine_shares_a_responder_about_as_well_as_can_be():
    rows, _, price = shared_responders.compare(room_config(), zones=100, capacity=3, steps=400)
    cost, visits = rows["askwhen"]
    assert price > 0
    assert visits <= 3 / 100
    assert cost < 1.04 * rows["Lagrangian bound"][0]
    assert cost < min(rows["First come, first served"][0], rows["Fixed rounds"][0])


def test_planning_for_late_answers_beats_planning_for_instant_ones():
    aware, naive = late_answers.compare(room_config(), entities=100, steps=300)
    assert aware.queries_per_step < naive.queries_per_step
    assert aware.cost < naive.cost
