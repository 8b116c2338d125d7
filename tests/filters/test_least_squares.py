import numpy as np
import pytest
from numpy.testing import assert_allclose

from sacomp.filters.least_squares import (
    add_row,
    gain,
    new_triangle,
    set_estimate,
    solve,
)


@pytest.mark.parametrize("p", [1, 3, 20])
@pytest.mark.parametrize("forgetting", [1.0, 0.9])
def test_every_step_matches_the_covariance_recursion(p, forgetting):
    rng = np.random.default_rng(p)
    beta, Gamma = rng.normal(size=p), np.eye(p) / 2.0
    triangle, coef, out = new_triangle(p, 2.0), np.empty(p), np.empty(p)
    set_estimate(triangle, beta)
    for row in rng.normal(size=(40, p + 1)):
        x, error = row[:p], row[p] - row[:p] @ beta
        Gamma = np.linalg.inv(forgetting * np.linalg.inv(Gamma) + np.outer(x, x))
        beta = beta + Gamma @ x * error

        z = row.copy()
        w = add_row(triangle, z, forgetting)
        solve(triangle, coef)
        leverage = gain(triangle, x, out)
        assert_allclose(coef, beta, atol=1e-10)
        assert_allclose(out, Gamma @ x, atol=1e-10)
        assert_allclose([leverage, 1 - w], x @ Gamma @ x)
        assert_allclose([z[p], w * z[p]], [error, row[p] - x @ beta], atol=1e-10)
    assert_allclose(np.diag(triangle)[:p].prod(), 1 / np.linalg.det(Gamma))


def test_a_start_from_zero_is_batch_least_squares():
    rows = np.random.default_rng(0).normal(size=(30, 5))
    rows[:, 1] = 0.0
    triangle, coef = new_triangle(4, 0.0), np.empty(4)
    for row in rows:
        add_row(triangle, row.copy(), 1.0)
    solve(triangle, coef)
    X, y = rows[:, :4], rows[:, 4]
    assert_allclose(coef, np.linalg.lstsq(X, y)[0], atol=1e-12)
    assert_allclose(triangle[4, 4], np.sum((y - X @ coef) ** 2))


def test_a_pivot_under_its_floor_is_left_as_it_was():
    triangle = new_triangle(2, 1.0)
    set_estimate(triangle, np.array([3.0, 4.0]))
    before, z = triangle.copy(), np.array([0.1, 1.0, 5.0])
    add_row(triangle, z, 0.5, np.array([0.9, 0.9]))
    assert_allclose(triangle[0], before[0])
    assert_allclose([triangle[1, 1], z[2]], [1.5, 5.0 - 0.3 - 4.0])
