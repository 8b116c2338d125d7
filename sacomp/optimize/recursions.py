"""Minimisation from noisy values alone: three recursions for `simulate`."""

from dataclasses import dataclass

import numpy as np

from sacomp._compile import Floats, kernel
from sacomp.simulation.gains import PowerGain, Schedule
from sacomp.simulation.recursion import Recursion, State

SPALL_GAIN = PowerGain(0.1, 0.602, offset=10)
SPALL_WIDTH = PowerGain(1.0, 0.101)


@kernel
def central_difference(above: float, below: float, c: float) -> float:
    return (above - below) / (2 * c)


@kernel
def mixed_difference(
    above: float, below: float, above_aside: float, below_aside: float, c: float
) -> float:
    """How a central difference changes when both its points move aside by c."""
    aside = central_difference(above_aside, below_aside, c)
    return (aside - central_difference(above, below, c)) / c


@kernel
def axis_probes(points: Floats, x: Floats, n: int, c_n: float) -> int:
    for j in range(x.shape[0]):
        for i in range(x.shape[0]):
            for r in range(x.shape[1]):
                points[2 * j, i, r] = x[i, r] + c_n * (i == j)
                points[2 * j + 1, i, r] = x[i, r] - c_n * (i == j)
    return 2 * x.shape[0]


@kernel
def kiefer_wolfowitz_step(x: Floats, y: Floats, n: int, a_n: float, c_n: float) -> None:
    for i in range(x.shape[0]):  # coordinates
        for r in range(x.shape[1]):  # independent paths
            above, below = y[2 * i, 0, r], y[2 * i + 1, 0, r]
            x[i, r] -= a_n * central_difference(above, below, c_n)


@kernel
def random_probes(points: Floats, x: Floats, n: int, c_n: float, signs: Floats) -> int:
    for i in range(x.shape[0]):
        for r in range(x.shape[1]):
            points[0, i, r] = x[i, r] + c_n * signs[i, r]
            points[1, i, r] = x[i, r] - c_n * signs[i, r]
    return 2


@kernel
def spsa_step(
    x: Floats, y: Floats, n: int, a_n: float, c_n: float, signs: Floats
) -> None:
    for i in range(x.shape[0]):
        for r in range(x.shape[1]):
            slope = central_difference(y[0, 0, r], y[1, 0, r], c_n)
            x[i, r] -= a_n * slope * signs[i, r]


@kernel
def second_order_probes(
    points: Floats,
    x: Floats,
    n: int,
    c_n: float,
    signs: Floats,
    hessian: Floats,
    floor: float,
) -> int:
    random_probes(points, x, n, c_n, signs[0])
    for k in range(2):
        for i in range(x.shape[0]):
            for r in range(x.shape[1]):
                points[2 + k, i, r] = points[k, i, r] + c_n * signs[1, i, r]
    return 4


@kernel
def diagonalise(matrix: Floats, axes: Floats) -> None:
    """Jacobi's rotations: eigenvalues onto the diagonal, eigenvectors into `axes`.

    On small matrices this is several times faster than a call of LAPACK.
    """
    dim, settled = len(matrix), False
    for i in range(dim):
        for j in range(dim):
            axes[i, j] = i == j
    while not settled:
        settled = True
        for i in range(dim):
            for j in range(i):
                a, b, off = matrix[i, i], matrix[j, j], matrix[i, j]
                if abs(off) > 1e-15 * (abs(a) + abs(b)):  # false for NaN, too
                    settled = False
                    z = (b - a) / (2 * off)
                    t = np.copysign(1.0, z) / (abs(z) + np.sqrt(1 + z * z))
                    cos = 1 / np.sqrt(1 + t * t)
                    for k in range(dim):
                        u, v = axes[k, i], axes[k, j]
                        axes[k, i], axes[k, j] = cos * (u - t * v), cos * (t * u + v)
                        u, v = matrix[k, i], matrix[k, j]
                        if k != i and k != j:
                            matrix[k, i] = matrix[i, k] = cos * (u - t * v)
                            matrix[k, j] = matrix[j, k] = cos * (t * u + v)
                    matrix[i, i], matrix[j, j] = a - t * off, b + t * off
                    matrix[i, j] = matrix[j, i] = 0.0


@kernel
def second_order_step(
    x: Floats,
    y: Floats,
    n: int,
    a_n: float,
    c_n: float,
    signs: Floats,
    hessian: Floats,
    floor: float,
) -> None:
    dim, first, second = len(x), signs[0], signs[1]
    work, axes = np.empty((dim, dim)), np.empty((dim, dim))
    for r in range(x.shape[1]):
        slope = central_difference(y[0, 0, r], y[1, 0, r], c_n)
        q = mixed_difference(y[0, 0, r], y[1, 0, r], y[2, 0, r], y[3, 0, r], c_n)
        for i in range(dim):
            for j in range(dim):
                outer = (first[i, r] * second[j, r] + second[i, r] * first[j, r]) / 2
                hessian[i, j, r] += (q * outer - hessian[i, j, r]) / n
                work[i, j] = hessian[i, j, r]
        diagonalise(work, axes)
        for k in range(dim):  # Newton's step, one eigenvector at a time
            gradient = 0.0
            for i in range(dim):
                gradient += slope * first[i, r] * axes[i, k]
            for i in range(dim):
                x[i, r] -= a_n * axes[i, k] * gradient / max(abs(work[k, k]), floor)


@dataclass(frozen=True)
class _FromValues(Recursion):
    """A recursion whose oracle returns one noisy value of the function to minimise."""

    gain: Schedule = SPALL_GAIN
    width: Schedule = SPALL_WIDTH

    def response_size(self, dim: int) -> int:
        return 1


@dataclass(frozen=True)
class KieferWolfowitz(_FromValues):
    """Descend along central differences: two values for each coordinate, each step.

    Parameters
    ----------
    gain, width : schedule
        The step sizes a_n and the probe widths c_n. The defaults have Spall's
        exponents: ``0.1 / (n + 10)**0.602`` and ``1 / n**0.101``.

    Examples
    --------
    >>> from sacomp import simulate
    >>> def oracle(x, rng):
    ...     return (x - 2) ** 2 + 0.1 * rng.normal()
    >>> print(f"{simulate(KieferWolfowitz(), oracle, 0.0, 2000, rng=1).final[0]:.1f}")
    2.0
    """

    probe = staticmethod(axis_probes)
    update = staticmethod(kiefer_wolfowitz_step)

    def max_points(self, dim: int, n_steps: int) -> int:
        return 2 * dim


@dataclass(frozen=True)
class SPSA(_FromValues):
    """Spall's simultaneous perturbation: two values a step, in any dimension.

    Parameters
    ----------
    gain, width : schedule
        As for `KieferWolfowitz`.

    Examples
    --------
    >>> from sacomp import simulate
    >>> def oracle(x, rng):
    ...     return np.sum((x - [1, 2]) ** 2) + 0.1 * rng.normal()
    >>> simulate(SPSA(), oracle, [0, 0], 2000, rng=1).final.round(1)
    array([[1., 2.]])
    """

    probe = staticmethod(random_probes)
    update = staticmethod(spsa_step)

    def start(self, x: Floats) -> State:
        return {"signs": np.zeros(x.shape)}

    def max_points(self, dim: int, n_steps: int) -> int:
        return 2


@dataclass(frozen=True)
class SecondOrderSPSA(_FromValues):
    """SPSA that also averages estimates of the Hessian: four values a step.

    Each step is multiplied by the inverse of that average, which
    ``Watch("hessian")`` records. A step takes time of order ``dim**3``.

    Parameters
    ----------
    gain, width : schedule
        As for `KieferWolfowitz`.
    floor : float
        Each eigenvalue is replaced by its absolute value or by `floor`, whichever is
        larger. Choose it somewhat below the least curvature that you expect.

    Examples
    --------
    >>> from sacomp import simulate
    >>> def oracle(x, rng):
    ...     return [1, 9] @ (x - [1, 2]) ** 2 + 0.1 * rng.normal()
    >>> newton = SecondOrderSPSA(PowerGain(2, offset=20), floor=1.0)
    >>> simulate(newton, oracle, [0, 0], 2000, rng=1).final.round(1)
    array([[1., 2.]])
    """

    floor: float = 0.2
    probe = staticmethod(second_order_probes)
    update = staticmethod(second_order_step)

    def __post_init__(self) -> None:
        if not 0 <= self.floor < np.inf:
            raise ValueError(f"floor must be finite and not negative, got {self.floor}")

    def start(self, x: Floats) -> State:
        signs, hessian = np.zeros((2, *x.shape)), np.zeros((len(x), *x.shape))
        return {"signs": signs, "hessian": hessian, "floor": float(self.floor)}

    def max_points(self, dim: int, n_steps: int) -> int:
        return 4
