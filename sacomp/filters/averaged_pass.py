"""One pass of whitened, averaged SGD over blocks of rows, with its standard errors.

A row is ``(1, x, y)``, centred and scaled by the first block, with the response last.
Without an intercept there is no 1, and no centring.
"""

from copy import copy
from dataclasses import dataclass

import numpy as np

from sacomp._compile import Floats, kernel, simd_kernel

_LONGEST_BLOCK = 2048  # so that a block stays in the processor's cache
_REDUNDANT = 1e-11  # the share of a column's square that rounding may leave unexplained


@simd_kernel
def averaged_sgd_steps(
    theta: Floats, total: Floats, Z: Floats, D: Floats, lengths: Floats, gain: float
) -> None:
    k = len(theta)
    for t in range(len(Z)):
        error = Z[t, k]  # the response
        for j in range(k):
            error -= Z[t, j] * theta[j]
        step = min(gain, 1 / lengths[t]) * error  # never overshoot this row
        for j in range(k):
            theta[j] += step * D[t, j]
            total[j] += theta[j]


@kernel
def sweep(gram: Floats, n_rows: int) -> tuple[Floats, Floats, Floats]:
    """Solve the normal equations by Gauss-Jordan, skipping redundant columns.

    Returns the inverse, with zeros for those columns; the least-squares coefficients;
    and `fold`, which moves the weight of each redundant column to the others.
    """
    A, k = gram.copy(), len(gram)
    kept, row = np.zeros(k, np.bool_), np.empty(k + 1)
    for j in range(k):
        pivot = A[j, j]
        if pivot > _REDUNDANT * gram[j, j] and kept.sum() < n_rows:
            kept[j], A[j, j] = True, 1.0
            for m in range(k + 1):
                row[m], A[j, m] = A[j, m] / pivot, 0.0
            A[j, j] = -1.0  # so that row j becomes `row`
            for i in range(k):
                factor, A[i, j] = A[i, j], 0.0
                for m in range(k + 1):
                    A[i, m] -= factor * row[m]
    inverse, coef, fold = np.zeros((k, k)), np.zeros(k), np.zeros((k, k))
    for i in range(k):
        if kept[i]:
            coef[i], fold[i, i] = A[i, k], 1.0
            for j in range(k):
                (inverse if kept[j] else fold)[i, j] = A[i, j]
    return inverse, coef, fold


@simd_kernel
def _standardise(X: Floats, y: Floats, shift: Floats, unit: Floats, Z: Floats) -> None:
    p = X.shape[1]
    for t in range(len(X)):
        Z[t, 0] = 1.0
        z = Z[t, -p - 1 :]
        for j in range(p):
            z[j] = (X[t, j] - shift[j]) * unit[j]
        z[p] = (y[t] - shift[p]) * unit[p]


@simd_kernel
def _measure_rows(
    Z: Floats, D: Floats, coef: Floats, sizes: Floats, powers: Floats
) -> tuple[Floats, Floats]:
    """Each row's z'd and residual. Also adds up d**2 / sizes, and its square."""
    lengths, residuals, k = np.empty(len(Z)), np.empty(len(Z)), len(coef)
    weights = 1 / np.maximum(sizes, 1e-300)
    for t in range(len(Z)):
        length, fitted = 0.0, 0.0
        for j in range(k):
            length += Z[t, j] * D[t, j]
            fitted += Z[t, j] * coef[j]
        lengths[t], residuals[t] = length, Z[t, k] - fitted
        for j in range(k + 1):
            square = D[t, j] ** 2 * weights[j]
            powers[0, j] += square
            powers[1, j] += square**2
    return lengths, residuals


@kernel
def weigh_rows(
    out: Floats, Z: Floats, residuals: Floats, leverages: Floats, variance: float
) -> None:
    """Multiply each row by its squared residual from a fit without that row.

    A row that alone fixes a coefficient has none, and takes the typical size instead.
    """
    for t in range(len(Z)):
        left = 1 - leverages[t]
        square = (residuals[t] / left) ** 2 if left > 1e-6 else variance
        for j in range(Z.shape[1]):
            out[t, j] = square * Z[t, j]


@dataclass(frozen=True)
class Fit:
    """The estimates in the data's own units, with any intercept first."""

    params: Floats
    errors: Floats
    freedom: Floats
    gap: float
    averaged: bool


class AveragedPass:
    """The state of the pass. Its size does not depend on the number of rows."""

    def __init__(self, p: int, intercept: bool) -> None:
        k = p + intercept
        self.n, self.intercept, self.squared_error = 0, intercept, 0.0
        self.theta, self.total, self.least_squares = np.zeros((3, k))
        self.gram, self.meat = np.zeros((k, k + 1)), np.zeros((k, k))
        self.powers = np.zeros((2, k + 1))

    def copy(self) -> "AveragedPass":
        """A copy of whatever `add` changes in place."""
        twin = copy(self)
        for name in "theta", "total", "meat", "powers":
            setattr(twin, name, getattr(self, name).copy())
        return twin

    def block_size(self) -> int:
        """A warm-up of 20 rows a coefficient; then blocks that double the count."""
        return max(100, 20 * len(self.theta), min(self.n, _LONGEST_BLOCK))

    def _choose_units(self, X: Floats, y: Floats) -> None:
        rows = np.column_stack([X, y])
        # About the first row, so that a constant column centres to exactly zero.
        self.shift = (rows[0] + (rows - rows[0]).mean(axis=0)) * self.intercept
        spread = np.abs(rows - self.shift).max(axis=0)
        self.unit = 1 / np.where(spread > 0, spread, 1.0)
        # The reported coefficients are contrasts @ theta, up to their units.
        self.contrasts = np.eye(len(self.theta))
        if self.intercept:
            self.contrasts[0, 1:] = -(self.shift * self.unit)[:-1]

    def add(self, X: Floats, y: Floats) -> None:
        """Take the next block of rows."""
        if self.n == 0:
            self._choose_units(X, y)
        Z = np.empty((len(X), len(self.gram) + 1))
        _standardise(X, y, self.shift, self.unit, Z)
        regressors, before, self.n = Z[:, :-1], self.n, self.n + len(Z)
        old_gram, old_fit = self.gram[:, :-1], self.least_squares
        self.gram = self.gram + regressors.T @ Z
        self.inverse, self.least_squares, self.fold = sweep(self.gram, self.n)
        self.rank = self.fold.trace()

        # d is the whitened row. A last entry holds its pull on the first contrast.
        pull = self.inverse @ self.contrasts[0]
        D = regressors @ (self.n * np.column_stack([self.inverse, pull]))
        sizes = self.n * np.append(self.inverse.diagonal(), pull @ self.contrasts[0])
        lengths, residuals = _measure_rows(Z, D, self.least_squares, sizes, self.powers)
        if before == 0:
            self.theta += self.least_squares
            self.total += self.n * self.least_squares
        else:
            gain = ((before + self.n) / 2) ** (-2 / 3)
            averaged_sgd_steps(self.theta, self.total, Z, D, lengths, gain)

        # The fit has moved, so earlier residuals have grown: a lot, if rows are sorted.
        move = self.least_squares - old_fit
        push = old_gram @ move
        growth = move @ push
        self.squared_error += float(growth + residuals @ residuals)
        # Their share of the sandwich, as it would be for normal columns.
        self.meat += (growth * old_gram + 2 * push[:, None] * push) / max(before, 1)
        self.variance = self.squared_error / max(self.n - self.rank, 1)
        weigh_rows(D, Z, residuals, lengths / self.n, self.variance)
        self.meat += regressors.T @ D[:, :-1]

    def result(self) -> Fit:
        """The average, or least squares if they are over a standard error apart."""
        C, fold, least_squares = self.contrasts, self.fold, self.least_squares
        bread = C @ self.inverse
        variances = np.abs(np.sum((bread @ self.meat) * bread, axis=1))
        gap = fold @ self.total / self.n - least_squares
        largest = float(np.sqrt(np.fmax.reduce((C @ gap) ** 2 / variances, initial=0)))
        excess = gap @ self.gram[:, :-1] @ gap  # the added sum of squared residuals
        averaged = bool(largest <= 1 and excess <= self.rank * self.variance)
        if not averaged:
            gap[:] = 0.0

        units = np.append([1.0] * self.intercept, self.unit[:-1]) / self.unit[-1]
        params = units * (C @ (least_squares + gap))
        params[0] += self.shift[-1]
        errors = units * np.sqrt(variances + (C @ gap) ** 2)
        if not np.isfinite([*params, *errors, self.gram.sum()]).all():
            raise ValueError(
                "the values span too many orders of magnitude to be squared"
            )
        tangled = np.abs(C @ fold - C) > 1e-6 * np.abs(C).max(axis=1, keepdims=True)
        errors[tangled.any(axis=1) | (self.n <= self.rank)] = np.inf

        # Satterthwaite's count of the rows that bear on each coefficient.
        squares, fourths = self.powers[:, [-1, *range(1, len(C))]]
        freedom = np.fmax(np.minimum(squares**2 / fourths, self.n - self.rank), 1.0)
        return Fit(params, errors, freedom, largest, averaged)
