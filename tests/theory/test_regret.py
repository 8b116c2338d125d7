from itertools import product

import numpy as np
import pytest

from sacomp.theory import linear, regret


@pytest.mark.parametrize("t", [0.3, 1.0, 1.7, 2.0, 3.0])
def test_g_is_the_limit_variance(t):
    assert regret.g(t) == pytest.approx(linear.limit_variance(1 / t))


def test_regret_with_the_slope_known_is_harmonic():
    n = np.arange(1, 50)
    value = regret.expected_regret(1 / (2 * n), x1=3.0, beta=2.0, sigma=0.5)[-1]
    assert value == pytest.approx(36 + 0.25 * np.sum(1 / n[:-1]))


def test_the_posterior_mean_attains_the_bayes_regret():
    tau, beta, sigma = 0.7, 2.0, 3.0
    a = 1 / (beta * (np.arange(1, 30) + (sigma / (beta * tau)) ** 2))
    attained = regret.expected_regret(a, tau, beta, sigma)
    np.testing.assert_allclose(regret.bayes_regret(29, tau, beta, sigma), attained)


def test_skewness_agrees_with_enumerating_every_path():
    a, beta = np.array([0.9, 0.4, 0.3, 0.1]), 1.5
    errors = np.array(list(product([-1, -1, 2], repeat=3)))  # variance 2, cumulant 2
    x = np.zeros(len(errors))
    for a_n, e in zip(a, errors.T, strict=False):
        x -= a_n * (beta * x + e)
    assert regret.third_cumulant(a, 2.0, beta)[-1] == pytest.approx(np.mean(x**3))
    skewness = regret.skewness(a, 2 / 2**1.5, beta)
    assert skewness[-1] == pytest.approx(np.mean(x**3) / x.std() ** 3)
    assert np.isnan(skewness[0])
