"""Gain schedules: the step sizes a_n and the probe widths c_n."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sacomp._compile import Floats

Schedule = float | Callable[[Floats], ArrayLike]


@dataclass(frozen=True)
class PowerGain:
    """The schedule ``scale / (n + offset) ** power``, for n = 1, 2, ...

    Wherever a schedule is expected, a number (a constant gain) or any function of
    an array of step numbers will do as well.

    Examples
    --------
    >>> PowerGain(2.0, offset=1)([1, 3, 7])
    array([1.  , 0.5 , 0.25])
    """

    scale: float = 1.0
    power: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        if not self.offset > -1:
            raise ValueError(f"offset must exceed -1, got {self.offset}")

    def __call__(self, n: ArrayLike) -> Floats:
        size = np.add(n, self.offset, dtype=float)
        if self.power == 1:  # NumPy's power would take longer than a step
            return self.scale / size
        size **= -self.power
        return self.scale * size


HARMONIC = PowerGain()


def tabulate(schedule: Schedule, n: Floats, name: str) -> Floats:
    """The schedule's value at each step number, checked."""
    given = np.asarray(schedule(n) if callable(schedule) else schedule, dtype=float)
    values = given if given.shape == n.shape else np.full(n.shape, given)
    if not (given.min() >= 0 and given.max() < np.inf):
        k = np.argmin(np.isfinite(values) & (values >= 0))
        raise ValueError(
            f"the {name} must be finite and not negative, "
            f"but is {values[k]} at step {n[k]:.0f}"
        )
    return np.ascontiguousarray(values)
