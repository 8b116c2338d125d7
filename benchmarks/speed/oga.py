"""OGA with HDIC and Trim on raw data, beside the bare path from scikit-learn."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import orthogonal_mp

from benchmarks.timing import Job
from sacomp import OGARegressor
from sacomp._compile import Floats


def job(n: int, p: int, target: float | None, correlation: float = 0.0) -> Job:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    X += np.sqrt(correlation / (1 - correlation)) * rng.standard_normal((n, 1))
    y = X[:, :5] @ [3, -3.5, 4, -2.8, 3.2] + rng.standard_normal(n)
    steps = len(OGARegressor().fit(X, y).path_)

    def peer() -> Floats:
        Z = X - X.mean(axis=0)
        Z /= np.sqrt(np.einsum("tj,tj->j", Z, Z))
        return orthogonal_mp(Z, y - y.mean(), n_nonzero_coefs=steps, copy_X=False)

    return Job(
        "OGA+HDIC" + (f", correlation {correlation}" if correlation else ""),
        f"{n:,} x {p:,}",
        "orthogonal_mp",
        lambda: OGARegressor().fit(X, y),
        peer,
        lambda model, coef: set(model.path_) == set(np.flatnonzero(coef)),
        target,
    )


def jobs() -> Iterator[Job]:
    yield job(400, 4000, 2.0)
    yield job(2000, 20_000, 2.5)
    yield job(700, 9000, None, correlation=0.5)
    yield job(100, 1000, None)
