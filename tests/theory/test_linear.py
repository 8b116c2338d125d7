import numpy as np
import pytest

from sacomp.theory import linear, rates


@pytest.mark.parametrize("seed", range(5))
def test_moments_match_the_iterates_written_as_sums_of_noise(seed):
    rng = np.random.default_rng(seed)
    a, (x1, beta, sigma), first = rng.random(12), 2 * rng.random(3), seed + 1
    weights = np.zeros((12, 13))  # of the constant, then of each unit error
    weights[0, 0] = x1
    for n in range(11):
        weights[n + 1] = (1 - a[n] * beta) * weights[n]
        weights[n + 1, n + 1] = -a[n] * sigma
    np.testing.assert_allclose(linear.mean(a, x1, beta), weights[:, 0])
    v = linear.mean_square(a, x1, beta, sigma)
    np.testing.assert_allclose(v, np.sum(weights**2, axis=1))
    averaged = linear.average_mean_square(a, x1, beta, sigma, first)
    assert averaged[-1] == pytest.approx(np.sum(weights[first - 1 :].mean(axis=0) ** 2))
    assert np.isnan(averaged[: first - 1]).all()


def test_the_exact_recursion_reaches_the_limit():
    n = np.arange(1, 10**5 + 1)
    v = linear.mean_square(0.8 / n, 1.0, beta=2.0, sigma=3.0)
    assert n[-1] * v[-1] == pytest.approx(linear.limit_variance(0.8, 2, 3), rel=1e-4)
    assert linear.limit_variance(0.25, 2) == np.inf


@pytest.mark.parametrize(("eps", "lam"), [(0.2, 0.1), (0.03, 0.5), (1.0, 0.001)])
def test_each_rate_is_the_first_step_at_which_its_bound_suffices(eps, lam):
    n = rates.phi_gaussian(eps, lam, sigma=2) - 1
    assert 2 * np.exp(-n * eps**2 / 8) < lam <= 2 * np.exp(-(n - 1) * eps**2 / 8)
    m = rates.phi(eps, lam, mu=0.5, L=1, sigma=1.1, x1=1, n0=9) + 9
    assert m - 2 < 2 * (4 * 1.1**2 / 0.25) / (lam * eps**2) <= m - 1 + 1e-6


def test_a_rate_is_refused_where_its_proof_does_not_apply():
    with pytest.raises(ValueError, match="n0"):
        rates.phi(0.1, 0.1, mu=1, L=2, sigma=1, x1=1, n0=0)
