"""A simulated number, with the range in which its true value must lie."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from sacomp._compile import Floats
from sacomp._inputs import as_finite

Z = 4.0
_TAIL = float(special.ndtr(-Z))
FALSE_ALARM = 2 * _TAIL  # the nominal chance that a true claim fails: 6.3e-5
MIN_REPLICATES = 60


@dataclass(frozen=True)
class Estimate:
    """A measured value, its Monte Carlo standard error, and its limits.

    The limits lie about four standard errors out, and need not be symmetric.
    """

    value: float
    error: float
    low: float
    high: float


def _replicates(samples: ArrayLike) -> Floats:
    values = np.atleast_1d(np.asarray(samples, dtype=float))
    if len(values) < MIN_REPLICATES:
        raise ValueError(
            f"a check needs {MIN_REPLICATES} replicates or more, got {len(values)}"
        )
    return values


def _vector(samples: ArrayLike) -> Floats:
    values = _replicates(samples)
    if values.ndim != 1:
        raise ValueError(f"expected one value a replicate, got shape {values.shape}")
    return values


def _t_quantile(n: int) -> float:
    return float(-special.stdtrit(n - 1, _TAIL))


def mean(samples: ArrayLike) -> Estimate:
    """The mean of independent replicates.

    A skewed sample that has missed its long tail understates both the mean and the
    error. The limit on that side is widened by the first Cornish-Fisher term.
    """
    values = _vector(samples)
    n, centre, spread = len(values), values.mean(), values.std(ddof=1)
    error, t = spread / np.sqrt(n), _t_quantile(n)
    skewness = np.mean(((values - centre) / spread) ** 3) if spread > 0 else 0.0
    shift = skewness * (2 * t**2 + 1) / (6 * np.sqrt(n))
    low, high = (
        centre - (t - min(shift, 0)) * error,
        centre + (t + max(shift, 0)) * error,
    )
    return Estimate(float(centre), float(error), float(low), float(high))


def share(events: ArrayLike) -> Estimate:
    """The share of replicates with an event, within exact binomial limits."""
    values = _vector(events)
    if not np.isin(values, (0, 1)).all():
        raise ValueError("share takes one true or false value for each replicate")
    n, k = len(values), values.sum()
    low = special.betaincinv(k, n - k + 1, _TAIL) if k > 0 else 0.0
    high = special.betaincinv(k + 1, n - k, 1 - _TAIL) if k < n else 1.0
    smoothed = (k + 0.5) / (n + 1)  # so that 0 of n does not show an error of 0
    error = np.sqrt(smoothed * (1 - smoothed) / n)
    return Estimate(float(k / n), float(error), float(low), float(high))


def median(samples: ArrayLike) -> Estimate:
    """The median, with limits from the order statistics: valid for any distribution."""
    values = np.sort(_vector(samples))
    n = len(values)
    k = np.searchsorted(special.bdtr(np.arange(n // 2), n, 0.5), _TAIL, "right") - 1
    low, high = values[k], values[n - 1 - k]
    if np.isnan(values[-1]):
        low = high = np.nan
    error = (high - low) / (2 * Z)
    return Estimate(float(np.median(values)), float(error), float(low), float(high))


def bootstrap(
    statistic: Callable[..., float], *samples: ArrayLike, resamples: int = 400
) -> Estimate:
    """A smooth statistic of the replicates, with its error from resampling them.

    The first axis of each sample is the replicate; all are resampled together.
    """
    arrays = [_replicates(sample) for sample in samples]
    n = len(arrays[0])
    if any(len(array) != n for array in arrays):
        raise ValueError("the samples must have the same number of replicates")
    rng = np.random.default_rng(0)
    draws = (rng.integers(n, size=n) for _ in range(resamples))
    again = [statistic(*(array[rows] for array in arrays)) for rows in draws]
    value, error = float(statistic(*arrays)), float(np.std(again, ddof=1))
    reach = _t_quantile(min(n, resamples)) * error
    return Estimate(value, error, value - reach, value + reach)


def ratio(numerators: ArrayLike, denominators: ArrayLike) -> Estimate:
    """The ratio of two means over the same replicates."""
    return bootstrap(lambda a, b: a.mean() / b.mean(), numerators, denominators)


def log_slope(n: ArrayLike, samples: ArrayLike) -> Estimate:
    """The slope of log(mean) on log(n), for samples of shape (replicates, len(n))."""
    log_n = np.log(as_finite(n, "n"))
    weights = (log_n - log_n.mean()) / (len(log_n) * log_n.var())
    return bootstrap(lambda values: weights @ np.log(values.mean(axis=0)), samples)


def computed(value: float, rounding: float = 1e-9) -> Estimate:
    """A number with no Monte Carlo error, trusted to within `rounding`."""
    value = float(value)
    return Estimate(value, 0.0, value - rounding, value + rounding)
