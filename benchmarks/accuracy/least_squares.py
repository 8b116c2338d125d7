"""RLSRegressor on hard data: digits, coverage, and the error after a quiet spell."""

import warnings
from fractions import Fraction

import numpy as np
import statsmodels.api as sm

from sacomp import RLSRegressor
from sacomp._compile import Floats
from sacomp.filters.rls import ExcitationWarning

BETA = np.array([1.0, -2.0])


def exact_fit(X: Floats, y: Floats) -> Floats:
    """Solve the normal equations in rational arithmetic."""
    rows = np.vectorize(Fraction)(
        np.column_stack([np.ones(len(y)), X, y]).astype(object)
    )
    system = rows[:, :-1].T @ rows
    for j in range(len(system)):
        pivot_row = system[j] / system[j, j]
        system -= np.outer(system[:, j], pivot_row)
        system[j] = pivot_row
    return system[:, -1].astype(float)


def digits(X: Floats, y: Floats) -> float:
    model = RLSRegressor()
    for x, response in zip(X, y, strict=True):
        model.update(x, response)
    relative = np.r_[model.intercept_, model.coef_] / exact_fit(X, y) - 1
    return float(-np.log10(abs(relative).max()))


def coverage(forgetting: float, rng: np.random.Generator) -> float:
    covered = []
    for _ in range(2000):
        X = rng.lognormal(size=(500, 2)) @ [[1, 0.5], [0, 1]]
        model = RLSRegressor(forgetting).fit(X, X @ BETA + rng.normal(size=500))
        errors = np.r_[model.intercept_, model.coef_ - BETA]
        covered.append(abs(errors) < 1.96 * model.standard_errors_)
    return float(np.mean(covered))


def quiet_error(forgetting: float, jitter: float, rng: np.random.Generator) -> float:
    """The worst error in a coefficient over a million rows of stuck regressors."""
    X = rng.normal(size=(1_001_000, 2))
    X[1000:] = 0.7 + jitter * X[1000:]
    y = X @ BETA + 0.1 * rng.normal(size=len(X))
    with warnings.catch_warnings(action="ignore", category=ExcitationWarning):
        model = RLSRegressor(forgetting, keep_path=True).fit(X, y)
    return float(abs(model.coef_path_[1000:] - BETA).max())


def main() -> None:
    rng = np.random.default_rng(0)
    longley = sm.datasets.longley.load_pandas()
    t = np.arange(40.0)
    powers = t[:, None] ** np.arange(1, 7)
    for name, X, y in (
        ("Longley", longley.exog.to_numpy(), longley.endog.to_numpy()),
        ("polynomial of degree 6", powers, np.sin(t / 5)),
        ("timestamps", 1.7e12 + t[:, None], np.sqrt(t)),
    ):
        print(f"{name}: {digits(X, y):.1f} digits")
    for forgetting in (1.0, 0.99, 0.9):
        print(f"forgetting {forgetting}: 95% covers {coverage(forgetting, rng):.3f}")
    for jitter in (0.0, 1e-9, 1e-4, 1e-2):
        worst = max(quiet_error(f, jitter, rng) for f in (0.9, 0.99, 0.9999))
        print(f"jitter {jitter:g}: worst error {worst:.2g}")


if __name__ == "__main__":
    main()
