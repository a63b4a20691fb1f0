"""Finds the price at which a model keeps to a budget of queries."""

import math
from collections.abc import Callable

from askwhen.backtest.run import Backtest
from askwhen.errors import InputError

_MOST_TRIALS = 12
_CLOSE_ENOUGH = 0.95  # of the budget
_MOSTLY_SPENT = 0.8


def meet_budget(run_at: Callable[[float], Backtest], queries_a_day: float) -> Backtest:
    """The backtest at about the lowest price factor, from 1 up, that stays within the budget.

    A budget is a ceiling: below a factor of 1 the engine would buy answers that are not worth their cost.
    """
    within: Backtest | None = None
    too_low = factor = 1.0
    for _ in range(_MOST_TRIALS):
        trial = run_at(factor)
        rate = trial.queries_a_day(trial.engine)
        if rate > queries_a_day:
            too_low = factor
        else:
            within = trial
            if rate >= _CLOSE_ENOUGH * queries_a_day:
                break
        if within is None:
            factor *= min(max(1.5, (rate / max(queries_a_day, 1e-9)) ** 1.5), 16)
        elif within.spec.price_factor < 1.02 * too_low:
            break
        else:
            factor = math.sqrt(too_low * within.spec.price_factor)
        # Rounded, so that the factor which is printed is the one that was tried.
        factor = float(f"{factor:.3g}")
    if within is None:
        raise InputError(
            f"--budget {queries_a_day:g}: no price gets below {rate:.3g} queries a day. Must-ask rules, audits and "
            "queries that cost 0 ignore the price; relax those, or give the responder a `per_day` limit"
        )
    return within


def budget_advice(result: Backtest, queries_a_day: float) -> str:
    rate, factor = result.queries_a_day(result.engine), result.spec.price_factor
    if factor == 1:
        return f"At their own cost the queries come to {rate:,.1f} a day, within the budget of {queries_a_day:g}."
    advice = f"To keep to {queries_a_day:g} queries a day, set `price_factor: {factor:g}` in the model."
    advice += f" That asks {rate:,.1f}."
    if rate < _MOSTLY_SPENT * queries_a_day:
        advice += (
            " A slightly lower price asks too many. To spend the whole budget, give the responder a `per_day` limit."
        )
    return advice
