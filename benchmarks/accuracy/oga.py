"""How often OGARegressor finds the true columns, and how it predicts real data."""

import warnings
from collections.abc import Iterator

import numpy as np
import statsmodels.api as sm
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.linear_model import OrthogonalMatchingPursuitCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from sacomp import OGARegressor
from sacomp._compile import Floats
from sacomp.greedy.oga_path import oga


def recovery(n: int = 400, p: int = 4000, runs: int = 100) -> None:
    rng = np.random.default_rng(0)
    found = dict.fromkeys([0, 5, 30, 40, 50, 60], 0)
    for _ in range(runs):
        X = rng.standard_normal((n, p))
        for q in found:
            fit = oga(X, X[:, :q].sum(axis=1) + rng.standard_normal(n))
            found[q] += np.array_equal(fit.support, np.arange(q))
    print(f"exact in {runs} runs, by number of unit coefficients: {found}")


def real_data() -> Iterator[tuple[str, Floats, Floats]]:
    X, y = load_diabetes(return_X_y=True)
    yield "diabetes", X, y
    cubic = PolynomialFeatures(3, include_bias=False).fit_transform(X)
    yield "diabetes, cubic terms", cubic, y
    yield "the same, first 100 rows", cubic[:100], y[:100]
    for name, load in ("wine", load_wine), ("breast cancer", load_breast_cancer):
        table = load().data
        yield f"{name}, first column on the rest", table[:, 1:], table[:, 0]
    tiny = "longley", "stackloss", "scotland", "cpunish", "committee", "copper"
    for name in *tiny, "statecrime", "ccard", "fair", "randhie":
        data = getattr(sm.datasets, name).load_pandas()
        yield name, data.exog.to_numpy(), data.endog.to_numpy()


def prediction() -> None:
    peer = make_pipeline(StandardScaler(), OrthogonalMatchingPursuitCV())
    for name, X, y in real_data():
        splits = max(1, 1000 // len(y))  # on few rows, one split says little
        errors = np.zeros(2)
        for seed in range(splits):
            folds = KFold(10, shuffle=True, random_state=seed)
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                errors += [
                    np.mean((y - cross_val_predict(model, X, y, cv=folds)) ** 2)
                    for model in (OGARegressor(), peer)
                ]
        ratio = errors[0] / errors[1]
        print(f"{name}, {X.shape}: {ratio:.2f} times the error of OMP-CV")


if __name__ == "__main__":
    recovery()
    prediction()
