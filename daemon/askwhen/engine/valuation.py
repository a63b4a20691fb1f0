"""What each of a model's queries about now is worth, at its own cost and at a raised one."""

import numpy as np

from askwhen.arrays import Bools, Floats
from askwhen.evidence.base import Outcomes
from askwhen.planning.lookahead import Ask, Policy, solve
from askwhen.specs.model import ModelSpec

_RUNGS = np.array([0.0, 1.0, 3.0, 9.0])  # prices at which to solve, in units of a typical query's cost
_FULL_TRUST, _NO_TRUST = 0.85, 0.4  # between these, values pass from the usual plan to the fallback


class Valuation:
    def __init__(self, spec: ModelSpec, scarce: set[int]) -> None:
        """`scarce` holds the queries whose responder has limits."""
        self._spec = spec
        self.queries = np.array([index for index, query in enumerate(spec.queries) if query.about == "now"], np.int16)
        self.costs = np.array([spec.queries[index].cost for index in self.queries])
        raised = np.array([index in scarce for index in self.queries], bool)
        self._prices = np.zeros(1)
        if raised.any():
            self._prices = _RUNGS * (self.costs[raised].mean() or spec.regimes[0].action_costs.mean() or 1.0)
        regimes = range(len(spec.regimes) if len(self.queries) else 0)
        self._policies = [self._solve(spec.evidence.outcomes(each), each, raised, self._prices) for each in regimes]
        self._fallbacks = [
            self._solve(outcomes, regime, raised, self._prices[:1])[0]
            for regime in regimes
            if (outcomes := spec.evidence.fallback(regime))
        ]
        self.heeds_trust = bool(self._fallbacks)

    def policy(self, regime: int) -> Policy:
        """The policy at the queries' own costs."""
        return self._policies[regime][0]

    def values(self, beliefs: Floats, regime: int, price: float = 0.0, memory: Floats | None = None) -> Floats:
        """[entity, query about now]. Where later queries will be dear, the value of asking now is higher.

        With the evidence's `memory`, an entity whose sensors have lost trust does not count on them to settle a doubt.
        """
        policies = self._policies[regime]
        if not price:
            values = policies[0].values(beliefs)
        else:
            rung, share = divmod(float(np.interp(price, self._prices, np.arange(len(self._prices)))), 1)
            values = policies[int(rung)].values(beliefs)
            if share:
                values = (1 - share) * values + share * policies[int(rung) + 1].values(beliefs)
        trust = self._trust(memory) if self.heeds_trust and memory is not None else None
        if trust is not None and len(doubted := (trust < _FULL_TRUST).nonzero()[0]):
            shares = np.minimum((_FULL_TRUST - trust[doubted, None]) / (_FULL_TRUST - _NO_TRUST), 1.0)
            values[doubted] += shares * (self._fallbacks[regime].values(beliefs[doubted]) - values[doubted])
        return values if self._spec.price_factor == 1 else values / self._spec.price_factor

    def _trust(self, memory: Floats) -> Floats | None:
        """None is left where every sensor has failed, whatever the answers have said."""
        trust, health = self._spec.evidence.trust(memory), self._spec.evidence.health(memory)
        return trust if trust is None or health is None else trust * ~health.all(axis=1)

    def _solve(self, outcomes: Outcomes, regime: int, raised: Bools, prices: Floats) -> list[Policy]:
        spec = self._spec
        policies: list[Policy] = []
        for price in prices:
            asks = [
                Ask(
                    cost=(query.cost + price * is_raised) * spec.price_factor,
                    likelihood=query.likelihood,
                    delay_steps=round(query.takes_s / spec.step_s),
                    answer_chance=query.answer_chance,
                    effects=query.effects,
                    only_observed=query.when == "observed",
                    gap_steps=max(1, round(max(query.fresh_after_s, query.cooldown_s) / spec.step_s)),
                    expires_steps=max(1, round(query.expires_s / spec.step_s)),
                )
                for query, is_raised in zip((spec.queries[index] for index in self.queries), raised, strict=True)
            ]
            costs = spec.regimes[regime].action_costs
            warm = policies[-1] if policies else None
            policies.append(solve(outcomes.tables, outcomes.observed, costs, asks, start=spec.initial, warm=warm))
        return policies
