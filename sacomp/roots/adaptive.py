"""Two rules that learn the slope by least squares while they seek the root."""

import math
from dataclasses import dataclass

import numpy as np

from sacomp._compile import Floats, kernel
from sacomp._inputs import as_finite
from sacomp.simulation.recursion import Recursion, State


@kernel
def add_point(
    x: Floats, y: Floats, n: int, x_bar: Floats, y_bar: Floats, sxx: Floats, sxy: Floats
) -> None:
    """Add point n to each path's means, and to its centred sums of products."""
    weight = 1 / n
    for r in range(x.shape[1]):
        dx, dy = x[0, r] - x_bar[r], y[0, r] - y_bar[r]
        x_bar[r] += weight * dx
        y_bar[r] += weight * dy
        sxx[r] += (1 - weight) * dx * dx
        sxy[r] += (1 - weight) * dx * dy


@kernel
def anderson_taylor_step(
    x: Floats,
    y: Floats,
    n: int,
    a_n: float,
    c_n: float,
    x_bar: Floats,
    y_bar: Floats,
    sxx: Floats,
    sxy: Floats,
    constants: tuple,
) -> None:
    target, b_low, b_high, low, high = constants
    add_point(x, y, n, x_bar, y_bar, sxx, sxy)
    for r in range(x.shape[1]):
        b = min(max(sxy[r] / sxx[r], b_low), b_high)
        if n == 1 or b == 0:  # no line to solve: go to the further end
            x[0, r] = high if 2 * x[0, r] <= low + high else low
        else:
            root = x_bar[r] - (y_bar[r] - target) / b
            x[0, r] = min(max(root, low), high)


@kernel
def lai_robbins_step(
    x: Floats,
    y: Floats,
    n: int,
    a_n: float,
    c_n: float,
    x_bar: Floats,
    y_bar: Floats,
    sxx: Floats,
    sxy: Floats,
    b: Floats,
    constants: tuple,
) -> None:
    target, b_low, b_high = constants
    add_point(x, y, n, x_bar, y_bar, sxx, sxy)
    for r in range(x.shape[1]):
        x[0, r] -= (y[0, r] - target) / (n * b[r])
        if sxx[r] > 0:  # after the move: b_n must not depend on Y_n
            b[r] = min(max(sxy[r] / sxx[r], b_low), b_high)


def _empty_fit(x: Floats) -> State:
    if len(x) != 1:
        raise ValueError(f"x0 must be one number, not {len(x)}; for vectors use Wei")
    return {name: np.zeros(x.shape[1]) for name in ("x_bar", "y_bar", "sxx", "sxy")}


def _slope_limits(slopes: tuple[float, float]) -> tuple[float, float]:
    limits = as_finite(slopes, "slopes")
    if limits.shape != (2,) or limits[0] > limits[1] or limits[0] <= 0 <= limits[1]:
        raise ValueError(f"slopes must be a (low, high) range without 0, got {slopes}")
    return float(limits[0]), float(limits[1])


@dataclass(frozen=True)
class AndersonTaylor(Recursion):
    """Iterated least squares: go to the root of the line fitted to all the data.

    The second point is the end of the range further from the first. The rule can
    stick at an end for ever; it is here to be studied, not to be used.

    Parameters
    ----------
    low, high : float
        A range known to hold the root. Each new point is clipped to it.
    slopes : (float, float), optional
        Clip the fitted slope to this range, which the original rule does not.
    target : float
        The level that the mean response should reach.

    Examples
    --------
    >>> from sacomp import simulate
    >>> simulate(AndersonTaylor(0, 5), lambda x, rng: 2 * x - 3, 0.0, 2).final
    array([1.5])
    """

    low: float
    high: float
    slopes: tuple[float, float] | None = None
    target: float = 0.0
    update = staticmethod(anderson_taylor_step)

    def start(self, x: Floats) -> State:
        given = [self.target, self.low, self.high]
        target, low, high = as_finite(given, "target, low and high").tolist()
        if not low < high:
            raise ValueError(f"low must be less than high, got {low} and {high}")
        limits = (-math.inf, math.inf)
        if self.slopes is not None:
            limits = _slope_limits(self.slopes)
        return _empty_fit(x) | {"constants": (target, *limits, low, high)}


@dataclass(frozen=True)
class LaiRobbins(Recursion):
    """Adaptive stochastic approximation: ``x -= (y - target) / (n * b_n)``.

    b_n is the least-squares slope of the first n - 1 points, clipped to `slopes`.
    Until there is one, it is the geometric mean of the two limits.
    ``Watch("b")`` records it, and ``"sxy"`` over ``"sxx"`` is the unclipped slope.

    Parameters
    ----------
    slopes : (float, float)
        A range known to hold the slope at the root; negative for a falling response.
    target : float
        The level that the mean response should reach.

    Examples
    --------
    >>> from sacomp import simulate
    >>> def oracle(x, rng):
    ...     return 3 * (x - 2) + rng.normal()
    >>> paths = simulate(LaiRobbins((1, 10)), oracle, 0.0, 1000, 20, rng=1)
    >>> print(f"{paths.final.mean():.1f}")
    2.0
    """

    slopes: tuple[float, float]
    target: float = 0.0
    update = staticmethod(lai_robbins_step)

    def start(self, x: Floats) -> State:
        b_low, b_high = _slope_limits(self.slopes)
        b = np.full(x.shape[1], b_low * math.sqrt(b_high / b_low))
        target = float(as_finite(self.target, "target"))
        return _empty_fit(x) | {"b": b, "constants": (target, b_low, b_high)}
