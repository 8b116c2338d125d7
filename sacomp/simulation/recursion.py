"""What a recursion must provide for `simulate` to run it."""

from collections.abc import Callable
from typing import Any

from sacomp._compile import Floats
from sacomp.simulation.gains import Schedule

State = dict[str, Any]


class Recursion:
    """Base class of the recursions that :func:`~sacomp.simulate` runs.

    Kernels work in place on a block of paths, with the path as the last axis of
    every array. They draw no random numbers, and must copy what they keep of ``x``
    or ``y``. The iterate ``x`` has shape (dim, paths).
    ``state`` stands for the values that :meth:`start` returns.

    Attributes
    ----------
    update : kernel ``(x, y, n, a_n, c_n, *state)``
        Turns x_n into x_{n+1}. Without a probe, ``y`` is the response at ``x``, of
        shape (responses, paths); with one it has shape (points, responses, paths).
    probe : kernel ``(points, x, n, c_n, *state)``, optional
        Writes the points to observe into ``points``, of shape (points, dim, paths),
        and returns how many it wrote. If the state has an array named ``signs``,
        the driver refills it with fair random signs before each probe.
    gain, width : schedule
        The step sizes a_n and the probe widths c_n.
    timed : bool
        Whether the oracle is also told the step: ``oracle(x, rng, n, *args)``.
    """

    update: Callable[..., None]
    probe: Callable[..., int] | None = None
    gain: Schedule = 0.0
    width: Schedule = 0.0
    timed: bool = False

    def start(self, x: Floats) -> State:
        """The constants and per-path arrays that the kernels take, by name."""
        return {}

    def response_size(self, dim: int) -> int:
        """How many numbers the oracle returns at one point."""
        return dim

    def max_points(self, dim: int, n_steps: int) -> int:
        """The most points that one step observes."""
        return 1
