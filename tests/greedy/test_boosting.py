import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit

from sacomp.greedy import bases, hdic
from sacomp.greedy.bases import BASES, Dictionary
from sacomp.greedy.boosting import Booster, gradient_boost
from sacomp.greedy.losses import KINDS, Loss, best_constant, line_search, loss_values
from sacomp.greedy.refit import Refit, _extend

FORMULAS = {
    "squared_error": lambda y, f: (y - f) ** 2 / 2,
    "huber": lambda y, f: np.where(abs(y - f) < 1, (y - f) ** 2 / 2, abs(y - f) - 0.5),
    "log_loss": lambda y, f: -y * np.log(expit(f)) - (1 - y) * np.log(expit(-f)),
    "exponential": lambda y, f: np.exp(-y * f),
}


def correlated(rng, n, p):
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    return X, X[:, :4] @ [3, -2, 2, 1] + rng.standard_normal(n)


def booster(X, y, basis="linear", loss="squared_error"):
    return Booster(Dictionary(X, BASES[basis]), y, *best_constant(loss, y), 0.5)


def first_steps(booster, count):
    steps = booster.stage_one()
    return [next(steps) for _ in range(count)]


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_line_search_matches_scipy(name, seed):
    e, f, phi = np.random.default_rng(seed).standard_normal((3, 50))
    y = {"log_loss": 1.0 * (e > 0), "exponential": np.sign(e)}.get(name, 20 * e)
    loss = Loss(KINDS[name], 1.0 if name == "huber" else np.inf)
    best = optimize.minimize_scalar(lambda b: FORMULAS[name](y, f + b * phi).sum())
    assert line_search(loss, y, f, phi) == pytest.approx(best.x, abs=1e-5)
    np.testing.assert_allclose(loss_values(loss, y, f), FORMULAS[name](y, f))


def test_pga_is_matching_pursuit():
    X, y = correlated(np.random.default_rng(0), 30, 12)
    path, r = gradient_boost(X, y, 25), y.copy()
    for term, beta, loss in zip(*path, strict=True):
        slopes = r @ X / (X**2).sum(axis=0)
        assert term == ((r[:, None] - slopes * X) ** 2).sum(axis=0).argmin()
        r -= slopes[term] * X[:, term]
        assert (beta, loss) == pytest.approx((slopes[term], np.mean(r**2) / 2))


def test_a_perfect_stump_gives_finite_steps():
    y = np.array([1, -1, 1, 1])
    path = gradient_boost(np.column_stack([y, 0 * y]), y, 20, "exponential")
    assert np.isfinite(path.betas).all()
    assert path.losses[-1] < 1e-12


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1.0]], [1], 1, "hinge"), "loss must be"),
        (([[1.0]], [0], 1, "exponential"), "needs every y"),
        (([[1.0]], [1, 2], 1), "expected shapes"),
        (([[np.nan]], [1], 1), "finite"),
        (([[1.0]], [1], 0), "n_steps"),
    ],
)
def test_gradient_boost_names_bad_input(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        gradient_boost(*arguments)


def test_mgb_steps_match_a_naive_loop():
    X, y = correlated(np.random.default_rng(1), 60, 15)
    fit, uses, r = booster(X, y), np.zeros(15), y - y.mean()
    for term in first_steps(fit, 60):
        c = np.corrcoef(r, X.T)[0, 1:] ** 2
        eligible = np.flatnonzero(c >= c.max() / 2)
        assert term == min(eligible, key=lambda j: (uses[j], -c[j]))
        uses[term] += 1
        r = r - np.polyval(np.polyfit(X[:, term], r, 1), X[:, term])
    np.testing.assert_allclose(fit.f, y - r, atol=1e-10)


@pytest.mark.parametrize("loss", ["squared_error", "huber"])
@pytest.mark.parametrize(("basis", "p"), [("linear", 2000), ("sigmoid", 40)])
def test_guessing_and_pieces_keep_the_plain_path(monkeypatch, basis, p, loss):
    X, y = correlated(np.random.default_rng(2), 100, p)
    plain = first_steps(booster(X, y, basis, loss), 60)
    monkeypatch.setattr(bases, "DEAR", 2**9)
    monkeypatch.setattr(bases, "KEPT", 2**17)
    monkeypatch.setattr(bases, "PIECE", 2**13)
    fast, passes = booster(X, y, basis, loss), []
    scan = fast.dictionary.correlations
    fast.dictionary.correlations = lambda U: passes.append(1) or scan(U)
    assert first_steps(fast, 60) == plain
    assert len(passes) < 60


def test_bases_follow_their_formulas():
    X = np.random.default_rng(3).exponential(size=(500, 1))
    b = BASES["sigmoid"].grid(X[:, 0])
    centres = np.quantile(X, (np.arange(16) + 0.5) / 16)
    np.testing.assert_allclose(np.unique(b[:, 0]), centres)
    z, variables = (X - b[:, 0]) / b[:, 1], np.zeros(len(b), int)
    for name, expected in ("sigmoid", expit(z)), ("gaussian", np.exp(-(z**2) / 8)):
        values = BASES[name].values(X, variables, b)
        np.testing.assert_allclose(values, expected, atol=1e-15)


@pytest.mark.parametrize("seed", range(5))
def test_refit_agrees_with_least_squares_and_stepwise_trim(seed):
    X, y = correlated(np.random.default_rng(seed), 40, 12)
    Z = Dictionary(X, BASES["linear"]).take(np.arange(12))
    fit, centred = Refit(y, *best_constant("squared_error", y)), y - y.mean()
    for j in [*range(12), 3]:
        fit.add(j, Z[:, j].copy())
    rss = [np.linalg.lstsq(Z[:, :k], centred)[1][0] for k in range(1, 13)]
    expected = 40 * np.log(np.array(rss) / (centred @ centred))
    np.testing.assert_allclose(fit.misfits[1:], expected)
    kept = np.flatnonzero(hdic.trim_stepwise(Z, centred, 2.0))
    assert fit.trimmed(2.0).terms == kept.tolist()


def test_a_new_term_borders_the_factors():
    rng = np.random.default_rng(4)
    Z, w = rng.normal(size=(30, 4)), rng.random(30)
    rows, R = np.full((4, 30), 30**-0.5), np.ones((1, 1))
    Z[:, 0], hessian = rows[0], np.array([[w.mean()]])
    for column in Z.T[1:].copy():
        R, hessian = _extend(rows, R, hessian, w, column)
    np.testing.assert_allclose(rows.T @ R, Z)
    np.testing.assert_allclose(rows @ rows.T, np.eye(4), atol=1e-14)
    np.testing.assert_allclose(hessian, (rows * w) @ rows.T)
