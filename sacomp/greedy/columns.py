"""The columns of X as if centred and scaled to unit length, without copying X."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import norm

from sacomp._compile import Floats, simd_kernel

TIE = 1e-10  # scores this close, relatively, are equal but for rounding


@simd_kernel
def shifted_sums(X: Floats, sums: Floats, squares: Floats) -> None:
    """Add up each column less its first entry, and the squares, in memory order."""
    n, p = X.shape
    if X.flags.f_contiguous:
        for j in range(p):
            total = square = 0.0
            for t in range(n):
                d = X[t, j] - X[0, j]
                total += d
                square += d * d
            sums[j], squares[j] = total, square
    else:
        for t in range(n):
            for j in range(p):
                d = X[t, j] - X[0, j]
                sums[j] += d
                squares[j] += d * d


def first_best(scores: Floats) -> int:
    """The position of the largest score; ties go to the lowest."""
    return int((scores >= scores.max() * (1 - TIE)).argmax())


class Columns:
    """A view of X (n, p) in which column j is (X[:, j] - means[j]) / norms[j].

    A constant column has norm 0 and reads as zeros. NaN and infinity are refused.
    A contiguous float64 array, in either order, is neither copied nor changed.
    """

    def __init__(self, X: ArrayLike, name: str = "X") -> None:
        X = np.asarray(X, dtype=float)
        self.X = X = X if X.flags.forc else np.ascontiguousarray(X)
        self.n, self.p = n, p = X.shape
        sums, squares = np.zeros((2, p))
        shifted_sums(X, sums, squares)
        with np.errstate(invalid="ignore", over="ignore"):
            self._shifts = sums / n
            self.norms = np.sqrt(squares - sums * self._shifts)
        # Only a column whose squares left the range of a float needs a second look.
        for j in np.flatnonzero(~((squares > 1e-280) & (squares < 1e280))):
            if not np.isfinite(X[:, j]).all():
                raise ValueError(f"{name} contains NaN or infinity in column {j}")
            self.norms[j] = norm(X[:, j] - X[0, j] - self._shifts[j])
        self.means = X[0] + self._shifts
        varies = self.norms > 1e-15 * np.sqrt(n) * np.abs(self.means)
        self.norms[~varies] = 0.0
        self.scales = np.divide(1.0, self.norms, out=np.zeros(p), where=varies)

    def take(self, j: ArrayLike) -> Floats:
        """Column j, of shape (n,), or several columns as an (n, k) array."""
        j = np.asarray(j, dtype=np.intp)
        return (self.X[:, j] - self.X[0, j] - self._shifts[j]) * self.scales[j]

    def scan(self, u: Floats) -> Floats:
        """The inner product of u with every column, in one pass over X.

        One vector u (n,) gives (p,); several, as the rows of (m, n), give (m, p).
        """
        products = u @ self.X
        products -= u.sum(axis=-1, keepdims=True) * self.means
        products *= self.scales
        return products
