"""Checks on the series that the filters read. The last axis of y is time."""

import numpy as np
from numpy.typing import ArrayLike

from sacomp._compile import Floats
from sacomp._inputs import as_finite


def as_series(values: ArrayLike, name: str) -> Floats:
    """One finite series, from a number, a list or a single column."""
    series = as_finite(values, name)
    if series.ndim > 1 and series.shape[1:] != (1,):
        raise ValueError(f"{name} must be one series, got shape {series.shape}")
    return series.reshape(-1)


def as_paths(values: ArrayLike, name: str) -> Floats:
    """Finite series as (paths, n). A vector, or a single column, is one path.

    The result may be the caller's own array.
    """
    paths = as_finite(values, name, copy=None)
    if paths.ndim not in (1, 2) or paths.size == 0:
        raise ValueError(
            f"{name} must have shape (n,) or (paths, n), got {paths.shape}"
        )
    return paths.reshape(1, -1) if paths.shape[1:] in ((), (1,)) else paths


def as_regression(X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats, bool]:
    """Rows (paths, n, p), responses (paths, n), and whether y came as one series.

    One X may serve every path.
    """
    one_path = np.shape(y)[1:] in ((), (1,))
    X, y = as_finite(X, "X"), as_paths(y, "y").copy()
    if X.shape[:-1] not in (y.shape, y.shape[1:]) or X.size == 0:
        raise ValueError(
            f"X must have shape (n, p) or (paths, n, p), with (paths, n) = {y.shape} "
            f"as in y, got {X.shape}"
        )
    return np.broadcast_to(X, (*y.shape, X.shape[-1])), y, one_path
