"""The search over a large X: guess which columns OGA will pick, and check the guess."""

from math import isqrt

import numpy as np
from numpy.typing import NDArray

from sacomp._compile import Floats, Ints, kernel
from sacomp.greedy.columns import Columns, first_best

_COPY = 2**22  # the most entries of an X that is copied in single precision: 16 MB


@kernel
def _fill(Z: NDArray[np.float32], X: Floats, shifts: Floats, scales: Floats) -> None:
    """Write the unit columns into Z, in memory order."""
    n, p = X.shape
    if X.flags.f_contiguous:
        for j in range(p):
            for t in range(n):
                Z[t, j] = (X[t, j] - X[0, j] - shifts[j]) * scales[j]
    else:
        for t in range(n):
            for j in range(p):
                Z[t, j] = (X[t, j] - X[0, j] - shifts[j]) * scales[j]


class Shortlist:
    """`candidates` holds the best column for the residual, and likely successors."""

    def __init__(self, columns: Columns, y: Floats) -> None:
        self.columns, n, p = columns, columns.n, columns.p
        self.size = min(2 * isqrt(p), p // 8 + 1)
        self._single = None
        if n <= p and n * p <= _COPY:  # with more rows, rounding blurs the scores
            self._single = np.empty_like(columns.X, dtype=np.float32)
            _fill(self._single, columns.X, columns.shifts, columns.scales)
        scores, winners = self._search(y[None])
        self._renew(scores, winners[0])

    def verify(self, picks: Ints, residuals: Floats) -> int:
        """How many picks the full search would make, given the residual after each."""
        scores, winners = self._search(residuals)
        taken = 1  # the best column was a candidate, so the first pick stands
        while taken < len(picks) and picks[taken] == winners[taken - 1]:
            taken += 1
        self._renew(scores[taken - 1 :], winners[taken - 1])
        return taken

    def _search(self, U: Floats) -> tuple[NDArray[np.floating], list[int]]:
        """For each row of U, all the scores roughly, and the best column exactly."""
        if self._single is None:
            exact = self.columns.scan(U)
            np.abs(exact, out=exact)
            return exact, [first_best(row) for row in exact]
        scores = U.astype(np.float32) @ self._single
        np.abs(scores, out=scores)
        # Rounding cannot put two sums of n products out of order by more than this.
        slack = (self.columns.n + 3) * 2.0**-23 * np.sqrt(np.vecdot(U, U))
        floor = (scores.max(axis=1) - slack).astype(np.float32)
        close = np.flatnonzero((scores >= floor[:, None]).any(axis=0))
        exact = np.abs(U @ self.columns.take(close))
        return scores, [close[first_best(row)] for row in exact]

    def _renew(self, scores: NDArray[np.floating], winner: int) -> None:
        """Rows after the first are of discarded residuals, and still a good guide."""
        promise = scores.max(axis=0)
        promise[winner] = np.inf
        self.candidates = np.sort(np.argpartition(promise, -self.size)[-self.size :])
