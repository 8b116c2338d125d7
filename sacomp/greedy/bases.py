"""Basis functions phi(x_j; b), and the dictionary of all of them on a data set."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sacomp._compile import Floats, Ints
from sacomp._inputs import as_finite
from sacomp.greedy.columns import Columns

KEPT = 2**26  # entries of a dictionary held in memory, as float32: 268 MB
PIECE = 2**18  # entries computed at a time
DEAR = 2**16  # entries of X from which guessing steps saves time
LISTED = 96  # the fewest columns of X among which guesses are mostly right
_LEVELS = (np.arange(16) + 0.5) / 16
_REACHES = np.array([[1], [1 / 4], [1 / 16]])


class Basis:
    """The linear basis phi(x) = x, and the two methods that every basis has."""

    def grid(self, x: Floats) -> Floats:
        """The values of b to try for one variable, one in each row."""
        return np.empty((1, 0))

    def values(self, X: Floats, variables: Ints, b: Floats) -> Floats:
        """phi(X[:, variables[k]]; b[k]) in column k."""
        # A variable has many terms, and gathering from a row-major X is slow.
        distinct, which = np.unique(variables, return_inverse=True)
        return X.T[distinct][which].T


class Sigmoid(Basis):
    """Smooth steps. Each b is a centre and a width, both taken from quantiles."""

    def grid(self, x: Floats) -> Floats:
        x = np.sort(x)
        gaps = np.diff(x)
        if np.count_nonzero(gaps) <= 1:  # on two values every curve is a line
            return np.array([[x[0], gaps.sum() / 4 or 1.0]])
        levels = _LEVELS + np.array([0 * _REACHES, -_REACHES, _REACHES])
        centres, low, high = np.interp(levels * (len(x) - 1), np.arange(len(x)), x)
        widths = np.maximum(high - low, gaps[gaps > 0].min()) / 4
        pairs = np.unique(centres + 1j * widths)
        return np.column_stack([pairs.real, pairs.imag])

    def values(self, X: Floats, variables: Ints, b: Floats) -> Floats:
        z = super().values(X, variables, b)
        z -= b[:, 0]
        z /= b[:, 1]
        return self.shape(z)

    def shape(self, z: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(0.5 * z)  # 1 / (1 + exp(-z)), with no overflow


class Gaussian(Sigmoid):
    """Bumps, at the same centres and widths."""

    def shape(self, z: Floats) -> Floats:
        return np.exp(np.clip(z, -70, 70) ** 2 / -8)


@dataclass(frozen=True)
class UserBasis(Basis):
    """The columns of function(x), for each variable x. Here b is a column's number."""

    function: Callable[[Floats], ArrayLike]

    def _table(self, x: Floats) -> Floats:
        table = as_finite(self.function(x.copy()), "the output of basis(x)")
        if table.ndim not in (1, 2) or len(table) != len(x) or table.size == 0:
            raise ValueError(
                f"basis(x) must have shape ({len(x)}, n_terms), got {table.shape}"
            )
        return table.reshape(len(x), -1)

    def grid(self, x: Floats) -> Floats:
        table = self._table(x)
        # A basis that takes its knots from x would change between fit and predict.
        half = (len(x) + 1) // 2
        part, size = self._table(x[:half]), np.abs(table).max(axis=0)
        if part.shape != table[:half].shape or np.any(
            np.abs(part - table[:half]) > 1e-6 * size
        ):
            raise ValueError("each row of basis(x) must depend on that entry alone")
        return np.arange(table.shape[1], dtype=float)[:, None]

    def values(self, X: Floats, variables: Ints, b: Floats) -> Floats:
        values = np.empty((len(X), len(variables)), order="F")
        for j in np.unique(variables):
            own = variables == j
            values[:, own] = self._table(X[:, j])[:, b[own, 0].astype(int)]
        return values


BASES = {"linear": Basis(), "sigmoid": Sigmoid(), "gaussian": Gaussian()}


def as_basis(basis: str | Callable[[Floats], ArrayLike]) -> Basis:
    if callable(basis):
        return UserBasis(basis)
    if not (isinstance(basis, str) and basis in BASES):
        raise ValueError(
            f"basis must be one of {tuple(BASES)} or a function, got {basis!r}"
        )
    return BASES[basis]


class Dictionary:
    """Every term of a basis on the rows of X, centred and scaled to unit length.

    Term k is phi(X[:, variables[k]]; b[k]). A linear dictionary is a view of X. Of
    any other the first `KEPT` entries are stored, and each scan computes the rest
    afresh, a piece at a time.
    """

    def __init__(self, X: Floats, basis: Basis) -> None:
        self.X, self.basis, self.n = X, basis, len(X)
        self._linear = Columns(X) if type(basis) is Basis else None
        if self._linear:
            self.variables, self.b = np.arange(X.shape[1]), np.empty((X.shape[1], 0))
            self.n_distinct = self._linear.count_distinct()
            return
        grids = [basis.grid(x) for x in X.T]
        self.variables = np.repeat(np.arange(len(grids)), [len(b) for b in grids])
        self.b, self.n_distinct = np.concatenate(grids), len(self)
        self._kept = np.empty((min(len(self), KEPT // self.n), self.n), np.float32)
        for piece in self._pieces(0, len(self._kept)):
            self._kept[piece] = self.take(piece).T

    def __len__(self) -> int:
        return len(self.variables)

    @property
    def shortlist_size(self) -> int:
        """How many terms to guess among: 0 if a pass over all of them is cheap."""
        entries, size = self.n * len(self), len(self) // 24
        if self._linear:
            cheap, size = entries < DEAR or len(self) < 4 * LISTED, max(size, LISTED)
        else:  # computing a term costs far more than scanning a stored one
            cheap = entries < 256 * DEAR
        return 0 if cheap else min(size, KEPT // (16 * self.n))

    def _pieces(self, start: int, stop: int) -> list[Ints]:
        size = max(PIECE // self.n, 8)
        return [np.arange(k, min(k + size, stop)) for k in range(start, stop, size)]

    def columns(self, terms: Ints) -> Columns:
        """These terms, with the means and lengths of their raw values."""
        return Columns(self.basis.values(self.X, self.variables[terms], self.b[terms]))

    def take(self, terms: Ints) -> Floats:
        """These terms, as the columns of an (n, k) array."""
        if self._linear:
            return self._linear.take(terms)
        return self.columns(terms).take(np.arange(len(terms)))

    def correlations(self, U: Floats) -> Floats:
        """The correlation of each row of U, a centred unit vector, with every term."""
        if self._linear:
            return self._linear.scan(U)
        rest = self._pieces(len(self._kept), len(self))
        stored = U.astype(np.float32) @ self._kept.T
        return np.hstack(
            [stored, *(self.columns(k).scan(U) for k in rest)], dtype=float
        )
