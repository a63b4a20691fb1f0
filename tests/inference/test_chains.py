"""The filter, the smoother and the most likely path, against published values, enumeration and hmmlearn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tests.support.enumeration import OBJECTIVES, Enumerated, sparse_rows, umbrella

from askwhen.errors import InputError
from askwhen.inference.filter import OnlineFilter, forward_filter
from askwhen.inference.objectives import named_objective
from askwhen.inference.path import most_likely_path
from askwhen.inference.smoother import condition, smooth
from askwhen.inference.tables import hmm_tables


def assert_close(actual, expected, tolerance=1e-9):
    assert_allclose(actual, expected, rtol=0, atol=tolerance)


def test_umbrella():
    prior, transitions, likelihoods = umbrella()
    tables = hmm_tables(transitions, likelihoods)
    filtered = forward_filter(prior, tables)
    assert_close(filtered.beliefs[:, 0], [0.8181818182, 0.8833570413, 0.1906679397, 0.7307940046, 0.8673388896])
    assert_close(filtered.log_likelihood, -3.3725020443)
    rain = smooth(prior, tables).marginals[:, 0]
    assert_close(rain, [0.8673388896, 0.8204190536, 0.3074835760, 0.8204190536, 0.8673388896])
    path = most_likely_path(prior, tables)
    assert path.states.tolist() == [0, 0, 1, 0, 0]
    assert_close(path.log_probability, -4.4590282910)


def test_rainy_and_sunny():
    tables = hmm_tables([[0.7, 0.3], [0.4, 0.6]], np.transpose([[0.1, 0.4, 0.5], [0.6, 0.3, 0.1]]))
    path = most_likely_path([0.6, 0.4], tables)
    assert path.states.tolist() == [1, 0, 0]
    assert_close(np.exp(path.log_probability), 0.01344)
    rainy = smooth([0.6, 0.4], tables).marginals[:, 0]
    assert_close(rainy, np.array([7788, 20976, 29040]) / 33612)
    # The published figures are right only to single precision.
    assert_close(rainy, [0.23170303, 0.62406281, 0.86397706], 1e-7)


def test_evidence_that_would_underflow():
    online = OnlineFilter([1, 0])
    assert online.update(np.eye(2), [-800, 0]).tolist() == [1, 0]
    assert online.log_likelihood == -800


@pytest.mark.parametrize("seed", range(12))
def test_against_enumeration(seed):
    every = Enumerated(seed, steps=1 + seed % 6, states=2 + seed % 3)
    assert_close(forward_filter(every.prior, every.tables).log_likelihood, np.log(every.weights.sum()))
    chain = smooth(every.prior, every.tables)
    assert_close(chain.marginals, [every.joint(every.chances, step) for step in range(every.steps)])
    for step in range(every.steps - 1):
        pair = every.joint(every.chances, step, step + 1)
        assert_close(chain.marginals[step, :, None] * chain.forward[step], pair)
        assert_close(chain.marginals[step + 1, :, None] * chain.backward[step], pair.T)
    assert_close(np.concatenate([chain.forward, chain.backward]).sum(axis=2), 1)
    path = most_likely_path(every.prior, every.tables)
    assert path.states.tolist() == every.paths[every.weights.argmax()].tolist()
    assert_close(path.log_probability, np.log(every.weights.max()))
    for name in OBJECTIVES:
        loss = named_objective(name, every.action_costs, every.confusion).step_losses(chain).sum()
        assert_close(loss, every.weighted_loss(name, [], filtering=False))
    answer = (every.steps // 2, np.linspace(0.1, 0.9, every.states))
    after = every.given([answer])[1]
    assert_close(condition(chain, *answer).marginals, [every.joint(after, step) for step in range(every.steps)])


@pytest.mark.parametrize("seed", range(3))
def test_against_hmmlearn(seed):
    model = pytest.importorskip("hmmlearn.hmm").CategoricalHMM(n_components=5, n_features=4)
    rng = np.random.default_rng(seed)
    model.startprob_, model.transmat_ = sparse_rows(rng, 1, 5)[0], sparse_rows(rng, 5, 5)
    model.emissionprob_ = sparse_rows(rng, 5, 4)
    seen = model.sample(2000, random_state=seed)[0]
    tables = hmm_tables(model.transmat_, model.emissionprob_.T[seen[:, 0]])
    filtered = forward_filter(model.startprob_, tables)
    assert_close(filtered.log_likelihood, model.score(seen))
    for step in (0, 7, 500):
        assert_close(filtered.beliefs[step], model.predict_proba(seen[: step + 1])[-1])
    assert_close(smooth(model.startprob_, tables).marginals, model.predict_proba(seen))
    path, (log_probability, _) = most_likely_path(model.startprob_, tables), model.decode(seen)
    assert_close(path.log_probability, log_probability)
    # Paths can tie, so ours is scored rather than compared.
    moves = tables[np.arange(len(seen)), np.append(path.states[0], path.states[:-1]), path.states]
    assert_close(np.log(model.startprob_[path.states[0]]) + np.log(moves).sum(), log_probability)


def test_online_filter_matches_the_batch():
    prior, transitions, likelihoods = umbrella()
    online = OnlineFilter(prior)
    beliefs = [online.update(transitions if step else None, np.log(seen)) for step, seen in enumerate(likelihoods)]
    filtered = forward_filter(prior, hmm_tables(transitions, likelihoods))
    assert_close(beliefs, filtered.beliefs)
    assert_close(online.log_likelihood, filtered.log_likelihood)
    assert_close(online.update(transitions), beliefs[-1] @ transitions)


@pytest.mark.parametrize("scale", [1e-290, 1e290])
def test_tables_may_have_any_scale(scale):
    every = Enumerated(1, steps=5, states=3)
    assert_close(smooth(every.prior, every.tables * scale).marginals, smooth(every.prior, every.tables).marginals)


def test_impossible_evidence_cuts_the_chain():
    tables = hmm_tables(np.eye(2), [[1, 0], [1, 1], [0, 1], [1, 1]])
    assert forward_filter([0.5, 0.5], tables).log_likelihood == -np.inf
    assert smooth([0.5, 0.5], tables).marginals.tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]
    with pytest.raises(InputError, match="no path"):
        most_likely_path([0.5, 0.5], tables)
    online = OnlineFilter([1, 0])
    assert online.update(log_likelihoods=[-np.inf, 0]).tolist() == [0, 1]
    assert online.impossible_steps == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: smooth([0.5, 0.5], np.ones((3, 2, 3))), "shape"),
        (lambda: smooth([0.5, 0.5], np.ones((0, 2, 2))), "shape"),
        (lambda: smooth([0.5, 0.5], np.full((3, 2, 2), np.nan)), "finite"),
        (lambda: OnlineFilter([0, 0]), "0 throughout"),
        (lambda: OnlineFilter([1, -1]), "below 0"),
        (lambda: OnlineFilter([1, 1]).update(None, [np.nan, 0]), "NaN"),
        (lambda: condition(smooth([1, 0], [np.eye(2)]), 0, [0, 1]), "impossible"),
        (lambda: condition(smooth([1, 0], [np.eye(2)]), 1, [1, 1]), "outside"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
