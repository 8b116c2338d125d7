"""The high-dimensional information criterion: how far to go, and what to keep.

HDIC(J) = n log(RSS_J / n) + |J| w_n log p, for a set J among p candidates.
"""

from collections.abc import Sequence
from math import log, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv

from sacomp._compile import Floats

CRITERIA = ("hdaic", "hdhq", "hdbic")
EXACT_FIT = 1e-24  # below this share of the total sum of squares, RSS is rounding
WINDOW = 5  # the number of steps over which a path's recent gain is judged


def log_p(p: int) -> float:
    """log p, kept positive when there is a single candidate."""
    return log(max(p, 2))


def most_steps(n: int, p: int) -> int:
    """The limit on a default path, which leaves half the rows to measure the noise."""
    return min(p, n // 2)


def planned_steps(n: int, p: int) -> int:
    """K_n = 5 sqrt(n / log p), the length of path that balances bias and variance."""
    return min(max(1, int(5 * sqrt(n / log_p(p)))), most_steps(n, p))


def penalty(criterion: str, n: int, p: int) -> float:
    """w_n log p, the price of one variable."""
    if criterion not in CRITERIA:
        raise ValueError(f"criterion must be one of {CRITERIA}, got {criterion!r}")
    # log log n is negative at n = 2, where a variable must still cost something.
    w_n = {"hdaic": 2.0, "hdhq": 2.01 * log(log(max(n, 3))), "hdbic": log(n)}
    return w_n[criterion] * log_p(p)


def misfit(rss: float, n: int) -> float:
    """n log(RSS / n). Under another loss, the deviance takes its place."""
    return float(n * np.log(rss / n))


def along_path(misfits: ArrayLike, price: float) -> Floats:
    """HDIC of the nested models with 0, 1, 2, ... variables."""
    return np.asarray(misfits) + price * np.arange(np.size(misfits))


def chance_gains(steps: int, n: int, p: int, chance: float) -> Floats:
    """For each step, a fall in misfit that noise exceeds with at most this chance.

    An irrelevant column multiplies RSS by a Beta((n - k - 1)/2, 1/2) variable at step
    k, if the errors are normal, and there are p columns to try.
    """
    freedom = n - 1 - np.arange(1, steps + 1)
    return -n * np.log(betaincinv(freedom / 2, 0.5, chance / max(p, 1)))


def choose(misfits: ArrayLike, criterion: str, n: int, p: int) -> int:
    """The number of steps to keep, out of at most n - 2: the first minimiser of HDIC.

    HDIC's price rests on a large n. With few rows left, noise alone can pay it at
    every step. So no step is priced below what noise gains half the time, or one time
    in 20 where the aim is to find a few columns among many.
    """
    price = penalty(criterion, n, p)
    chance = 0.05 if p > n / 2 and criterion != "hdaic" else 0.5
    prices = np.maximum(price, chance_gains(np.size(misfits) - 1, n, p, chance))
    return int(np.argmin(misfits + np.append(0.0, prices.cumsum())))


def left_signal(misfits: ArrayLike, n_chosen: int, n: int, p: int) -> bool:
    """Whether p > n and a long stretch of rejected steps gained more than noise."""
    gains = -np.diff(misfits)
    excess = (gains - chance_gains(len(gains), n, p, 0.5))[n_chosen:]
    return bool(p > n and len(excess) >= 3 * WINDOW and excess.sum() > 0)


def goes_on(misfits: Sequence[float], n: int, p: int) -> bool:
    """Whether a default path, with these misfits after 0, 1, ... steps, takes another.

    It takes K_n steps, then more while its last few gained more than noise would:
    the best of p irrelevant columns lowers the misfit by about 2 log p.
    """
    steps = len(misfits) - 1
    if steps < planned_steps(n, p):
        return True
    if steps >= most_steps(n, p):
        return False
    window = min(WINDOW, steps)
    return bool(misfits[-1 - window] - misfits[-1] > window * 2 * log_p(p))


def misfits_without(Z: Floats, y: Floats) -> tuple[float, Floats]:
    """The misfit of y on all of Z, and with each column left out in turn.

    Z (n, k) and y are centred, and Z has full rank. One factorisation serves all.
    """
    n, k = Z.shape
    R = np.asarray(np.linalg.qr(np.column_stack([Z, y]), mode="r"))
    inverse = np.linalg.inv(R[:k, :k])
    rss = float(max(R[k, k] ** 2, EXACT_FIT * (y @ y)))
    rises = (inverse @ R[:k, k]) ** 2 / (inverse**2).sum(axis=1)
    return misfit(rss, n), misfit(rss, n) + n * np.log1p(rises / rss)


def trim(Z: Floats, y: Floats, price: float) -> NDArray[np.bool_]:
    """Ing and Lai's Trim: keep each column whose removal alone would raise HDIC.

    Two columns that can stand in for each other would both go. So if the pass as a
    whole raises HDIC, the columns are removed one at a time instead.
    """
    full, without = misfits_without(Z, y)
    keep = without - full > price
    dropped = np.count_nonzero(~keep)
    if dropped > 1 and misfits_without(Z[:, keep], y)[0] - full > dropped * price:
        return trim_stepwise(Z, y, price)
    return keep


def trim_stepwise(Z: Floats, y: Floats, price: float) -> NDArray[np.bool_]:
    """Remove the least useful column and refit, for as long as HDIC does not rise."""
    keep = np.ones(Z.shape[1], dtype=bool)
    while keep.any():
        full, without = misfits_without(Z[:, keep], y)
        if without.min() - full > price:
            break
        keep[np.flatnonzero(keep)[without.argmin()]] = False
    return keep
