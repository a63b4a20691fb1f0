"""Risk values against pyAgrum, which solves the same choice as an influence diagram."""

import numpy as np
import pytest
from pytest import approx
from tests.support.enumeration import sparse_rows

from askwhen.inference.objectives import Risk
from askwhen.inference.smoother import smooth
from askwhen.inference.tables import hmm_tables
from askwhen.planning.myopic import myopic_values
from askwhen.planning.subset import plan_subset

STEPS, STATES = 4, 3


class Site:
    """A random HMM and one run of its sensor."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.prior = rng.dirichlet(np.ones(STATES))
        self.transitions = 0.5 * np.eye(STATES) + 0.5 * sparse_rows(rng, STATES, STATES)
        self.likelihoods = rng.uniform(0.2, 0.8, (STEPS, STATES))
        self.costs = (1 - np.eye(STATES)) * rng.uniform(1, 2, (STATES, STATES))
        self.noisy_query = 0.6 * np.eye(STATES) + 0.4 * sparse_rows(rng, STATES, STATES)
        self.chain = smooth(self.prior, hmm_tables(self.transitions, self.likelihoods))

    def risk(self, asked, query):
        """The least expected cost, where each step's action knows all the readings and the answers."""
        return -sum(self._utility(step, asked, query) for step in range(STEPS))

    def _utility(self, acting, asked, query):
        agrum = pytest.importorskip("pyagrum")
        diagram = agrum.InfluenceDiagram()

        def chance(name, table, *parents):
            diagram.addChanceNode(agrum.LabelizedVariable(name, "", table.shape[-1]))
            for parent in parents:
                diagram.addArc(parent, name)
            diagram.cpt(name).fillWith(table.ravel().tolist())

        chance("state0", self.prior)
        for step, seen in enumerate(self.likelihoods):
            if step:
                chance(f"state{step}", self.transitions, f"state{step - 1}")
            chance(f"reading{step}", np.column_stack([seen, 1 - seen]), f"state{step}")
        diagram.addDecisionNode(agrum.LabelizedVariable("action", "", STATES))
        for step in asked:
            chance(f"answer{step}", query, f"state{step}")
            diagram.addArc(f"answer{step}", "action")
        diagram.addUtilityNode(agrum.LabelizedVariable("utility", "", 1))
        diagram.addArc(f"state{acting}", "utility")
        diagram.addArc("action", "utility")
        diagram.utility("utility").fillWith((-self.costs).ravel().tolist())
        solver = agrum.ShaferShenoyLIMIDInference(diagram)
        for step in range(STEPS):
            solver.addEvidence(f"reading{step}", 0)
        solver.makeInference()
        return solver.MEU()["mean"]


@pytest.mark.parametrize("seed", range(3))
def test_risk_values(seed):
    site, exact = Site(seed), np.eye(STATES)
    before = site.risk([], exact)
    for query in (exact, site.noisy_query):
        expected = [before - site.risk([step], query) for step in range(STEPS)]
        assert max(expected) > 0.01
        assert myopic_values(site.chain, Risk(site.costs), query) == approx(expected, abs=1e-9, rel=0)
    plan = plan_subset(site.chain, Risk(site.costs), budget=2)
    assert plan.gain == approx(before - site.risk(plan.steps, exact), abs=1e-9, rel=0)
