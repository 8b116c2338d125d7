import numpy as np
import pytest

from sacomp.learning.rules import epsilon_greedy, greedy, leaders, upper_confidence

GRID = (np.arange(1200) + 0.5) / 1200


def shares(choose):
    return np.bincount([choose(u) for u in GRID], minlength=4) / len(GRID)


def test_greedy_shares_ties_equally():
    rng = np.random.default_rng(0)
    for scores in rng.choice([-np.inf, 0.0, 1.0, np.inf], size=(30, 4)):
        best = scores == scores.max()
        found = shares(lambda u, scores=scores: greedy(scores, u))
        np.testing.assert_allclose(found, best / best.sum())


@pytest.mark.parametrize("epsilon", [0.0, 0.2, 1.0])
def test_epsilon_greedy_has_the_stated_probabilities(epsilon):
    scores = np.array([0.0, 3.0, 1.0, 3.0])
    expected = epsilon / 4 + (1 - epsilon) * (scores == 3) / 2
    found = shares(lambda u: epsilon_greedy(scores, epsilon, u))
    np.testing.assert_allclose(found, expected)


def test_upper_confidence_favours_the_uncertain():
    means, errors = np.array([[1.0], [0.5]]), np.array([[0.25], [1.0]])
    bounds = np.empty((2, 1))
    upper_confidence(means, errors, 2.0, bounds)
    assert bounds.tolist() == [[1.5], [2.5]]


def test_leaders_are_the_argmax_unless_it_is_shared():
    scores = np.random.default_rng(0).choice([0.0, 1.0, 2.0, np.inf], size=(4, 200))
    best = np.empty(200, np.int64)
    leaders(scores, np.empty(200), best)
    tied = np.sum(scores == scores.max(axis=0), axis=0) > 1
    assert np.array_equal(best, np.where(tied, -1, scores.argmax(axis=0)))
