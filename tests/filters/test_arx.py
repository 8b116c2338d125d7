import numpy as np
import pytest
from scipy import signal

from sacomp.filters.arx import fit_arx, transfer_error


def test_vector_fit_is_least_squares_in_any_units():
    rng = np.random.default_rng(0)
    y, u = rng.standard_normal((5000, 2)) + 7, rng.standard_normal(5000) - 3
    series = np.c_[y, u]
    X = np.c_[np.ones(4998), series[1:-1], series[:-2]]
    expected = np.linalg.lstsq(X, y[2:])[0]
    fit = fit_arx(y, u, order=2)
    found = np.concatenate([fit.A, fit.B], axis=2).transpose(0, 2, 1).reshape(6, 2)
    np.testing.assert_allclose(np.vstack([fit.constant, found]), expected, atol=1e-9)
    np.testing.assert_allclose(fit_arx(1e-9 * y, 1e9 * u, 2).B, 1e-18 * fit.B)


def test_order_grows_and_inputs_may_be_absent_or_constant():
    y = np.random.default_rng(0).standard_normal(1000)
    assert [len(fit_arx(y[:n]).A) for n in (9, 100, 1000)] == [3, 7, 11]
    flat = fit_arx(y, np.full(1000, 0.1))
    assert not flat.B.any()
    assert transfer_error((flat.A, flat.B[..., :0]), fit_arx(y)) < 1e-12
    with pytest.raises(ValueError, match="needs over"):
        fit_arx(y[:20], order=10)
    with pytest.raises(ValueError, match="as many rows"):
        fit_arx(y, y[1:])


def test_smooth_and_explosive_series_keep_their_coefficients():
    e = np.random.default_rng(0).standard_normal(30_000)
    smooth = fit_arx(e.cumsum().cumsum()).A.ravel()
    np.testing.assert_allclose(smooth[:4], [2, -1, 0, 0], atol=0.06)
    explosive = fit_arx(signal.lfilter([1], [1, -1.02], e[:1000])).A.ravel()
    np.testing.assert_allclose(explosive[:3], [1.02, 0, 0], atol=0.15)


def test_a_ridge_and_an_input_with_redundant_lags():
    y = np.random.default_rng(0).standard_normal(2000)
    before, now = y[:-1] - y[:-1].mean(), y[1:]
    expected = before @ now / (before @ before + 500 * y.var())
    assert fit_arx(y, order=1, ridge=500).A.item() == pytest.approx(expected)
    assert np.abs(fit_arx(y, np.sin(0.3 * np.arange(2000))).B).max() < 0.05


def test_transfer_error_against_a_fine_grid():
    rng = np.random.default_rng(0)
    A, B = rng.standard_normal((5, 2, 2)), rng.standard_normal((5, 2, 1))
    z = np.exp(1j * np.linspace(0, np.pi, 3000))[:, None] ** np.arange(3, 6)
    tail = np.einsum("fi,ijk->fjk", z, np.concatenate([A, B], axis=2)[2:])
    expected = np.linalg.svd(tail, compute_uv=False).max()
    assert transfer_error((A, B), (A[:2], B[:2])) == pytest.approx(expected, rel=2e-3)
    with pytest.raises(ValueError, match="same outputs"):
        transfer_error((A, B), (A, A))
