"""The Robbins-Monro recursion, in the three forms that the sources use."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sacomp._compile import Floats, kernel
from sacomp._inputs import as_finite
from sacomp.simulation.gains import HARMONIC, Schedule
from sacomp.simulation.recursion import Recursion, State


@kernel
def robbins_monro_step(
    x: Floats, y: Floats, n: int, a_n: float, c_n: float, target: Floats, sign: float
) -> None:
    for i in range(x.shape[0]):  # coordinates
        for r in range(x.shape[1]):  # independent paths
            x[i, r] -= sign * a_n * (y[i, r] - target[i])


@dataclass(frozen=True)
class RobbinsMonro(Recursion):
    """Solve M(x) = target for a rising M: ``x -= a_n * (y - target)``.

    Parameters
    ----------
    gain : schedule
        The step sizes a_n; by default 1/n.
    target : float or array of shape (dim,)
        The level that the mean response should reach.
    """

    gain: Schedule = HARMONIC
    target: ArrayLike = 0.0
    update = staticmethod(robbins_monro_step)

    def start(self, x: Floats) -> State:
        target = as_finite(self.target, "target")
        if target.shape not in ((), (len(x),)):
            raise ValueError(f"target must be a number or have shape ({len(x)},)")
        return {"target": np.full(len(x), target), "sign": 1.0}


@dataclass(frozen=True)
class GeneralSA(Recursion):
    """The slides' general form, ``x += a_n * g``, which seeks a zero of the mean of g.

    The oracle draws an observation y and returns g(y, x).
    """

    gain: Schedule = HARMONIC
    update = staticmethod(robbins_monro_step)

    def start(self, x: Floats) -> State:
        return {"target": np.zeros(len(x)), "sign": -1.0}


@dataclass(frozen=True)
class SGD(Recursion):
    """Stochastic gradient descent, ``x -= a_n * y``.

    The oracle draws a datum and returns y, the gradient of its loss at x.
    """

    gain: Schedule = HARMONIC
    update = staticmethod(robbins_monro_step)

    def start(self, x: Floats) -> State:
        return {"target": np.zeros(len(x)), "sign": 1.0}
