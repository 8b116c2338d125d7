"""Recursive least squares as a scikit-learn estimator."""

import warnings
from numbers import Real

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from sacomp._compile import Floats, kernel
from sacomp.filters.least_squares import add_row, gain, new_triangle, solve
from sacomp.filters.online import RowRegressor, usable
from sacomp.simulation.progress import stretches

MAX_FEATURES = 5000

# The rows of the table that watches each column of z = (1, x, y).
ORIGIN, FLOOR, PEAK, HELD, WORK = range(5)
# The sums of the rows' weights and of their squares, and the degrees of freedom.
TOTAL, SQUARES, FREEDOM = range(3)


class ExcitationWarning(RuntimeWarning):
    """A regressor has stopped varying, so forgetting would wind the fit up."""


@kernel
def learn_row(
    x: Floats,
    y: float,
    triangle: Floats,
    table: Floats,
    weights: Floats,
    forgetting: float,
    hold: float,
) -> bool:
    """Rotate one row in, and say whether a column has just lost its excitation."""
    p = len(triangle) - 1
    first = p - len(x)  # 1 if there is an intercept
    z = table[WORK]
    z[0], z[p] = 1.0, y
    for j in range(len(x)):
        z[np.uint64(first + j)] = x[j]
    if first and weights[TOTAL] == 0.0:
        for j in range(1, p + 1):
            table[ORIGIN, j] = z[j]  # so that a large offset costs no digits
    for j in range(p + 1):
        z[j] -= table[ORIGIN, j]
        if triangle[j, j] == 0.0:
            # What rounding could leave of a redundant column must not open a pivot.
            rounding = 1e-11 * abs(z[j]) + 1e-15 * abs(table[ORIGIN, j]) + 1e-140
            table[FLOOR, j] = max(table[FLOOR, j], rounding**2)
        elif forgetting < 1.0:
            # The peak rises slowly, and only as far as this row would sustain it,
            # so that a few wild rows cannot lift the floor above ordinary ones.
            peak = table[PEAK, j] or triangle[j, j]
            level = min(triangle[j, j], z[j] ** 2 / (1.0 - forgetting), 1.1 * peak)
            table[PEAK, j] = max(peak, level)
            table[FLOOR, j] = hold * table[PEAK, j]

    w = add_row(triangle, z, forgetting, table[FLOOR])
    weights[TOTAL] = forgetting * weights[TOTAL] + 1.0
    weights[SQUARES] = forgetting * forgetting * weights[SQUARES] + 1.0
    # What the row is expected to add to the residual sum, per unit of variance.
    # One that opens a pivot has w = 0 and adds nothing; an `if` here halves the speed.
    spread = forgetting * weights[SQUARES] / weights[TOTAL]
    expected = (w > 0.0) * (spread + w * (1.0 - spread))
    weights[FREEDOM] = forgetting * weights[FREEDOM] + expected

    lost = False
    if forgetting < 1.0:
        for j in range(first, p):
            held = (
                table[PEAK, j] > 0.0 and forgetting * triangle[j, j] <= table[FLOOR, j]
            )
            lost |= held and not table[HELD, j]
            table[HELD, j] = held
    return lost


@kernel
def learn_rows(X: Floats, y: Floats, path: Floats, state: tuple) -> bool:
    lost = False
    for t in range(len(y)):
        lost |= learn_row(X[t], y[t], *state)
        if len(path):
            solve(state[0], path[t])
    return lost


@kernel
def try_row(
    x: Floats,
    y: float,
    triangle: Floats,
    table: Floats,
    weights: Floats,
    forgetting: float,
    hold: float,
) -> tuple[bool, bool]:
    fine = usable(x, y)
    return fine, fine and learn_row(x, y, triangle, table, weights, forgetting, hold)


class RLSRegressor(RowRegressor):
    """Recursive least squares, with an exact start and optional forgetting.

    After n rows the estimate minimises the sum of
    ``forgetting**(n - t) * (y[t] - intercept - x[t] @ coef)**2``. There is no prior
    and no tuning, and the columns may have any units. A row costs about p²
    operations for p columns, however many came before.

    Parameters
    ----------
    forgetting : float in (0, 1]
        1 gives ordinary least squares. Below 1, the fit remembers about
        ``1 / (1 - forgetting)`` rows, and follows coefficients that drift.
    fit_intercept : bool
    keep_path : bool
        Keep the estimate after every row. Memory then grows with the rows.
    hold : float in (0, 1)
        With forgetting, a column that stops varying would let noise carry its
        coefficient anywhere. So once the information on it has fallen to this share
        of its peak, what is known of it is kept until the column varies again, and
        an ``ExcitationWarning`` is given. A lasting fall in a column's amplitude
        beyond ``1 / sqrt(hold)`` counts as a stop, even if the noise falls too. So
        does the fall from a wild value in the first ``n_features + 1`` rows.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        A column that is so far a combination of earlier ones gets 0.
    intercept_ : float
    standard_errors_ : ndarray of shape (n_features + fit_intercept,)
        Intercept first; NaN for a redundant column, or if no residual is left. They
        assume uncorrelated noise of one variance. With forgetting they also assume
        that coefficients and regressors are steady over the rows remembered.
    noise_variance_ : float
        The residual sum of squares over its degrees of freedom. With forgetting it
        is too low if the memory is shorter than the number of columns.
    held_ : ndarray of bool, shape (n_features,)
        The columns that are being held now.
    coef_path_, intercept_path_ : ndarray of shape (n_rows, n_features), (n_rows,)
        With `keep_path`, the estimate after each row since the last ``fit``.

    Examples
    --------
    >>> model = RLSRegressor().fit([[0], [1], [2]], [1.0, 3.5, 5.0])
    >>> model = model.update([3], 7.5)
    >>> print(f"{model.intercept_:.2f} + {model.coef_[0]:.2f} x")
    1.10 + 2.10 x
    >>> model.standard_errors_.round(2).tolist()
    [0.26, 0.14]
    """

    def __init__(
        self,
        forgetting: float = 1.0,
        fit_intercept: bool = True,
        *,
        keep_path: bool = False,
        hold: float = 1e-6,
    ) -> None:
        self.forgetting = forgetting
        self.fit_intercept = fit_intercept
        self.keep_path = keep_path
        self.hold = hold

    def _check_settings(self, n_features: int) -> None:
        forgetting, hold = self.forgetting, self.hold
        if not (isinstance(forgetting, float | Real) and 0 < forgetting <= 1):
            raise ValueError(f"forgetting must lie in (0, 1], got {forgetting!r}")
        if not (isinstance(hold, float | Real) and 0 < hold < 1):
            raise ValueError(f"hold must lie in (0, 1), got {hold!r}")
        if n_features > MAX_FEATURES:
            raise ValueError(f"at most {MAX_FEATURES} columns fit, got {n_features}")

    def _start(self, n_features: int) -> None:
        self._first = int(bool(self.fit_intercept))
        p = self._first + n_features
        self._triangle = new_triangle(p, 0.0)
        self._table = np.zeros((WORK + 1, p + 1))
        self._weights = np.zeros(3)
        self._path: list[Floats] | None = [] if self.keep_path else None

    def _state(self) -> tuple:
        settings = float(self.forgetting), float(self.hold)
        return self._triangle, self._table, self._weights, *settings

    def _learn(self, X: Floats, y: Floats) -> None:
        lost, done = False, 0
        path = np.empty((0 if self._path is None else len(y), len(self._triangle) - 1))
        try:
            for steps in stretches(len(y)):
                rows = slice(done, done + len(steps))
                done = rows.stop
                lost |= learn_rows(X[rows], y[rows], path[rows], self._state())
        finally:  # after Ctrl-C too, the path matches the rows that were learnt
            if self._path is not None:
                self._path.append(path[:done])
        if lost:
            self._warn()

    def _learn_row(self, x: Floats, y: float) -> bool:
        self._check_settings(len(x))
        fine, lost = try_row(x, y, *self._state())
        if fine and self._path is not None:
            self._path.append(self._solution()[None])
        if lost:
            self._warn()
        return fine

    def _warn(self) -> None:
        warnings.warn(
            "a column stopped varying independently of the others, so what was known "
            "of its coefficient is held until it varies again; see held_",
            ExcitationWarning,
            stacklevel=4,
        )

    def _solution(self) -> Floats:
        """The estimate for the shifted rows, with their intercept first."""
        if not hasattr(self, "_triangle"):
            check_is_fitted(self)
        solution = np.empty(len(self._triangle) - 1)
        solve(self._triangle, solution)
        return solution

    def _intercepts(self, solutions: Floats) -> Floats:
        """Undo the shift. Without an intercept there was none, and this gives 0."""
        origin = self._table[ORIGIN]
        return self._first * solutions[..., 0] + origin[-1] - solutions @ origin[:-1]

    def _whole_path(self) -> Floats:
        check_is_fitted(self)
        if self._path is None:
            raise AttributeError(
                "the path is kept only after a fit with keep_path=True"
            )
        return self._path[0] if len(self._path) == 1 else np.concatenate(self._path)

    @property
    def coef_(self) -> Floats:
        return self._solution()[self._first :]

    @property
    def intercept_(self) -> float:
        return float(self._intercepts(self._solution()))

    @property
    def coef_path_(self) -> Floats:
        return self._whole_path()[:, self._first :]

    @property
    def intercept_path_(self) -> Floats:
        return self._intercepts(self._whole_path())

    @property
    def held_(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self._table[HELD, self._first : -1] > 0

    @property
    def noise_variance_(self) -> float:
        check_is_fitted(self)
        freedom = self._weights[FREEDOM]
        return float(self._triangle[-1, -1] / freedom) if freedom > 0 else np.nan

    @property
    def standard_errors_(self) -> Floats:
        variance = self.noise_variance_ * self._weights[SQUARES] / self._weights[TOTAL]
        pivots = np.diag(self._triangle)[:-1]
        contrasts = np.eye(len(pivots))
        contrasts[0] -= self._table[ORIGIN, :-1]  # the intercept is the fit at x = 0
        work = np.empty(len(pivots))
        leverages = [gain(self._triangle, contrast, work) for contrast in contrasts]
        return np.where(pivots > 0, np.sqrt(variance) * np.sqrt(leverages), np.nan)
