"""The orthogonal greedy algorithm, and the model that HDIC and Trim take from it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sacomp._compile import Floats, Ints, kernel
from sacomp._inputs import as_count
from sacomp.greedy import hdic
from sacomp.greedy.columns import Columns, first_best
from sacomp.greedy.shortlist import Shortlist

IN_SPAN = 1e-7  # a unit column this near the span of earlier picks adds nothing
_SMALL = 2**17  # entries of an X that fits in the processor's cache
_DEPTH = 8  # steps between passes over X, or twice this; BLAS likes multiples of 8


@kernel
def oga_steps(Z: Floats, Q: Floats, k: int, U: Floats, picks: Ints) -> int:
    """Take greedy steps from the residual U[0], and return how many.

    The rows of Z are the centred columns of X, of unit length.
    The first k rows of Q are an orthonormal basis of earlier picks.
    """
    for i in range(len(picks)):
        picks[i] = first_best(np.abs(Z @ U[i]))
        q, basis = Z[picks[i]].copy(), Q[: k + i]
        for _ in range(2):  # the second pass removes rounding error
            q -= (basis @ q) @ basis
        length = np.sqrt(q @ q)
        if length < IN_SPAN:
            return i
        q /= length
        Q[k + i], U[i + 1] = q, U[i] - (q @ U[i]) * q
    return len(picks)


def greedy_path(
    columns: Columns, y: Floats, planned: int, limit: int
) -> Iterator[tuple[int, float]]:
    """Yield each pick of OGA for a centred y, with the RSS after it.

    Reading X takes the time. So unless X is small, several steps are taken on a
    shortlist of columns, and one pass over X then shows how many of them stand. The
    rest are discarded. No work goes beyond `planned` steps until it is asked for.
    """
    n, p = columns.n, columns.p
    shortlist = Shortlist(columns, y) if n * p > _SMALL else None
    Q, k, residual = np.empty((planned, n)), 0, y
    depth = _DEPTH if shortlist else limit
    while k < limit:
        if k == len(Q):
            Q = np.resize(Q, (min(2 * k, limit), n))
        steps = min(depth, len(Q) - k)
        U, picks = np.empty((steps + 1, n)), np.empty(steps, dtype=np.int64)
        U[0] = residual
        candidates = shortlist.candidates if shortlist else np.arange(p)
        taken = oga_steps(columns.take(candidates).T, Q, k, U, picks)
        if taken == 0:
            return
        picks = candidates[picks[:taken]]
        if shortlist:
            taken = shortlist.verify(picks, U[1 : taken + 1])
            depth = _DEPTH if 2 * taken < _DEPTH else 2 * _DEPTH
        k += taken
        residual, rss = U[taken], np.vecdot(U[1 : taken + 1], U[1 : taken + 1])
        yield from zip(picks[:taken].tolist(), rss.tolist(), strict=True)


@dataclass(frozen=True)
class Selection:
    """What `oga` found. The fields are those of `OGARegressor`, less underscores."""

    path: Ints
    hdic: Floats
    n_chosen: int
    support: Ints
    coef: Floats
    intercept: float
    left_signal: bool  # the rejected steps gained more than noise would


def oga(
    X: ArrayLike,
    y: ArrayLike,
    criterion: str = "hdhq",
    max_steps: int | None = None,
    trim: bool = True,
) -> Selection:
    """Run OGA, HDIC and Trim on arrays, as `OGARegressor` does, without scikit-learn.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((50, 200))
    >>> fit = oga(X, 1 + 3 * X[:, 7] - 2 * X[:, 150])
    >>> fit.support.tolist(), fit.coef[fit.support].round(6).tolist()
    ([7, 150], [3.0, -2.0])
    """
    X, y = np.asarray(X), np.asarray(y)
    if X.ndim != 2 or X.size == 0 or y.shape != X.shape[:1]:
        raise ValueError(
            f"X must have shape (n, p) and y shape (n,), with n and p at least 1; "
            f"got {X.shape} and {y.shape}"
        )
    if not isinstance(trim, bool | np.bool_):
        raise ValueError(f"trim must be True or False, got {trim!r}")
    columns, response = Columns(X), Columns(y[:, None], "y")
    n, p = columns.n, columns.count_distinct()
    price = hdic.penalty(criterion, n, p)
    unit_y = response.take(0)
    path, misfits = _walk(columns, unit_y, p, max_steps)
    criteria = hdic.along_path(misfits, price)
    n_chosen = hdic.choose(misfits, criterion, n, p)

    support = np.sort(path[:n_chosen])
    if trim and n_chosen > 0:
        support = support[hdic.trim(columns.take(support), unit_y, price)]
    slopes = np.linalg.lstsq(columns.take(support), unit_y)[0]
    coef = np.zeros(columns.p)
    coef[support] = slopes * response.norms * columns.scales[support]
    intercept = float(response.means[0] - columns.means @ coef)
    with np.errstate(divide="ignore"):  # a constant y has RSS 0
        criteria += 2 * n * np.log(response.norms)
    left_signal = hdic.left_signal(misfits, n_chosen, n, p)
    return Selection(path, criteria, n_chosen, support, coef, intercept, left_signal)


def _walk(
    columns: Columns, y: Floats, p: int, max_steps: int | None
) -> tuple[Ints, list[float]]:
    """The path for a y of unit length, and the misfit after 0, 1, ... steps."""
    n = columns.n
    if max_steps is None:
        planned, limit = hdic.planned_steps(n, p), hdic.most_steps(n, p)
    else:
        planned = limit = as_count(max_steps, "max_steps", least=0)
    limit = max(min(limit, p, n - 2), 0) if y.any() else 0
    if n > 8 * columns.p and 4 * planned > columns.p and n * planned > _SMALL:
        columns, y = columns.compressed(y)  # or the basis would be as large as X
    path, misfits = [], [hdic.misfit(1.0, n)]
    for j, rss in greedy_path(columns, y, min(planned, limit), limit):
        path.append(j)
        misfits.append(hdic.misfit(max(rss, hdic.EXACT_FIT), n))
        if rss <= hdic.EXACT_FIT:
            break
        if len(path) >= planned and not hdic.goes_on(misfits, n, p):
            break
    return np.array(path, dtype=np.int64), misfits
