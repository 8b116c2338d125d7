import numpy as np
import pytest

from sacomp.theory import bandits, differences, linear, markov

MODEL = np.random.default_rng(0)
MOVES, REWARDS = MODEL.dirichlet(np.ones(4), (4, 3)), MODEL.normal(size=(4, 3))


def test_optimal_q_is_the_limit_of_value_iteration():
    Q = np.zeros((4, 3))
    for _ in range(400):
        Q = REWARDS + 0.9 * MOVES @ Q.max(axis=1)
    np.testing.assert_allclose(markov.optimal_q(MOVES, REWARDS, 0.9), Q)


def test_tabular_td_has_the_values_as_its_root():
    P, r = MOVES[:, 0], REWARDS[:, 0]
    root = np.linalg.solve(*markov.td_mean_field(P, r, 0.9))
    np.testing.assert_allclose(root, r + 0.9 * P @ root)


def test_poisson_covariance_is_the_sum_of_the_autocovariances():
    P, r, phi = MOVES[:, 0], REWARDS[:, 0], REWARDS[:, 1:]
    pi = np.linalg.matrix_power(P, 200)[0]
    value = phi @ np.linalg.solve(*markov.td_mean_field(P, r, 0.9, phi))
    pairs = [(s, t) for s in range(4) for t in range(4)]
    g = np.array([phi[s] * (r[s] + 0.9 * value[t] - value[s]) for s, t in pairs])
    chain = np.array([[(t == u) * P[u, v] for u, v in pairs] for _, t in pairs])
    weighted = g.T * [pi[s] * P[s, t] for s, t in pairs]
    lags = sum(weighted @ np.linalg.matrix_power(chain, k) @ g for k in range(1, 100))
    found = markov.td_noise_covariance(P, r, 0.9, phi)
    np.testing.assert_allclose(found, weighted @ g + lags + lags.T)
    found = markov.td_noise_covariance(P, r, 0.9, phi, independent=True)
    np.testing.assert_allclose(found, weighted @ g)


def test_two_stationary_laws_are_refused():
    with pytest.raises(ValueError, match="more than one"):
        markov.stationary_law(np.eye(2))


def test_lai_robbins_for_coins():
    divergence = 0.25 * np.log(0.25 / 0.5) + 0.75 * np.log(0.75 / 0.5)
    found = bandits.lai_robbins_regret([0.5, 0.25, 0.5], bernoulli=True)
    assert found == pytest.approx(0.25 / divergence)


def test_greedy_lock_probability():
    assert bandits.greedy_lock_probability(0) == pytest.approx(0.5, abs=1e-3)
    walks = np.random.default_rng(0).normal(size=(2, 10_000, 150)).cumsum(axis=2)
    lowest = np.min(walks / np.arange(1, 151), axis=2)
    share = np.mean(lowest[0] + 0.5 < lowest[1])
    assert bandits.greedy_lock_probability(0.5) == pytest.approx(share, abs=0.017)


def test_error_moments_match_the_linearised_recursion():
    n = np.arange(1.0, 100_001)
    gain, width = 1.5 / n, 0.8 / n**0.2
    mean = linear.affine_sequence(0, 1 - 2 * gain, -gain * 3 * width**2 / 6)
    variance = linear.mean_square(gain, 0, 2, 0.5 / (np.sqrt(2) * width))
    found = differences.error_moments(n[-1], 1.5, 0.8, 0.2, 2, 3, 0.5)
    np.testing.assert_allclose(found, [mean[-1], variance[-1]], rtol=1e-3)
