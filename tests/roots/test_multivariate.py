import numpy as np
import pytest

from sacomp import PowerGain, Ruppert, Venter, Wei, simulate
from sacomp.roots.multivariate import solve

A = np.array([[0.0, 2.0, 0.5], [1.5, -1.0, 0.0], [0.3, 0.0, 1.0]])
START = [1.0, -1.0, 0.5]


def oracle():
    rng = np.random.default_rng(0)
    return lambda x, _=None: A @ x + 0.2 * np.sin(x) + 0.3 * rng.standard_normal(3)


def differences(f, x, c):
    """The difference Jacobian, and the mean of the responses that gave it."""
    y = np.array([[f(x + c * u), f(x - c * u)] for u in np.eye(len(x))])
    return (y[:, 0] - y[:, 1]).T / (2 * c), y.mean(axis=(0, 1))


def test_solve_matches_lapack():
    rng = np.random.default_rng(0)
    for p in range(1, 7):
        matrices, v = rng.standard_normal((9, p, p)), rng.standard_normal((9, p, 1))
        matrices[0, 0, 0] *= p == 1
        system = np.concatenate([matrices, v], axis=2).transpose(1, 2, 0).copy()
        solve(system, determinant := np.empty(9))
        np.testing.assert_allclose(determinant, abs(np.linalg.det(matrices)))
        np.testing.assert_allclose(
            system[:, -1].T, np.linalg.solve(matrices, v)[..., 0]
        )
    solve(np.ones((3, 4, 9)), determinant)
    assert not determinant.any()


@pytest.mark.parametrize("min_det", [1.0, 12.0])
def test_wei_matches_a_naive_loop(min_det):
    f, x, seen = oracle(), np.array(START), []
    for n in range(1, 31):
        jacobian, response = differences(f, x, n ** (-1 / 3))
        if seen and abs(np.linalg.det(np.mean(seen, axis=0))) > min_det / n**0.5:
            x = x - np.linalg.solve(np.mean(seen, axis=0), response) / n
        seen.append(jacobian)
    paths = simulate(Wei(min_det=min_det), oracle(), START, 30)
    np.testing.assert_allclose(paths.final[0], x)


def test_ruppert_matches_a_naive_loop():
    f, x = oracle(), np.array(START)
    for n in range(1, 31):
        jacobian, _ = differences(f, x, n ** (-1 / 3))
        response = np.mean([f(x) for _ in range(int(n**0.7))], axis=0)
        x = x - jacobian.T @ response / (n + 5)
    paths = simulate(Ruppert(PowerGain(offset=5)), oracle(), START, 30)
    np.testing.assert_allclose(paths.final[0], x)


def test_venter_waits_one_stage_then_takes_newton_steps():
    paths = simulate(Venter(), lambda x, _: 6 - 3 * x, 0.0, 5, record="all")
    np.testing.assert_allclose(paths.x[0], [0, 0, 1, 2 - 2 / 3, 2 - 2 / 4])


def test_a_missing_response_is_reported_as_divergence():
    paths = simulate(Venter(), lambda x, _: np.nan, 0.0, 5, may_diverge=True)
    assert paths.diverged.all()


@pytest.mark.parametrize(
    ("rule", "cause"),
    [(Venter(), "use Wei"), (Wei(min_det=-1), "min_det"), (Ruppert(gamma=2), "gamma")],
)
def test_bad_settings_are_named(rule, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(rule, oracle(), START, 5)
