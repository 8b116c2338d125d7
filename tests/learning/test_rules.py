import numpy as np
import pytest

from sacomp.learning.rules import epsilon_greedy, greedy, upper_confidence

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


def test_upper_confidence_adds_the_bonus_and_tries_new_actions_first():
    means, counts, bounds = np.array([1.0, 0.5]), np.array([16.0, 1.0]), np.empty(2)
    assert upper_confidence(means, counts, 4.0, bounds, 0.0) == 1
    assert bounds.tolist() == [1.5, 2.5]
    assert upper_confidence(means, counts, 0.0, bounds, 0.0) == 0
    assert upper_confidence(means, np.array([5.0, 0.0]), 0.0, bounds, 0.0) == 1
