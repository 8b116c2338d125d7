"""Bounds for boosting, and the exact error of recursive MGB between selections."""

import numpy as np
from numpy.typing import ArrayLike

from sacomp._compile import Floats
from sacomp.theory.linear import affine_sequence


def weak_pga_bound(m: ArrayLike, xi: float = 1.0) -> Floats:
    """The bound on the squared residual after m steps of weak PGA, for B = 1."""
    return (1 + np.asarray(m) * xi**2) ** (-xi / (2 + xi))


def least_squares_cpe(n: ArrayLike, k: int) -> Floats:
    """The mean CPE of least squares with an intercept and k normal columns.

    The noise has unit variance.
    """
    n = np.asarray(n, dtype=float)
    return (1 + 1 / n) * (n - 2) / (n - k - 2) - 1


def recursive_cpe(gains: ArrayLike, m: int, k: int) -> tuple[Floats, Floats]:
    """The mean CPE of the iterate and of its average, for t = m, m + 1, ...

    The rows are z = (1, x) with x standard normal in k dimensions, and the noise has
    unit variance. The recursion starts from least squares on m rows, which counts m
    times in the average. `gains` are those of rows m + 1, m + 2, ...
    """
    a = np.append(np.asarray(gains, dtype=float), 0.0)
    t = m + np.arange(len(a))
    # E |z|^2 (z.e)^2 is (k + 1) e_0^2 for the intercept and (k + 3) e_j^2 for a slope.
    slopes = k / (m - k - 2)
    parts = [(k + 1, 1, float(least_squares_cpe(m, k)) - slopes), (k + 3, k, slopes)]
    v = np.sum(
        [
            affine_sequence(start, 1 - 2 * a + fourth * a**2, size * a**2)
            for fourth, size, start in parts
        ],
        axis=0,
    )
    # S_t = t times the average's error, and cross_t = E S_t . e_t.
    cross = affine_sequence(m * v[0], 1 - a, np.append(v[1:], 0.0))
    square = m**2 * v[0] + np.append(0.0, np.cumsum(2 * cross[1:] - v[1:]))
    return v, square / t**2
