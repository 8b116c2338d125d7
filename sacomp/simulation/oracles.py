"""The three kinds of oracle: plain Python, vectorised and compiled.

Each adapter fills ``y[:count]``, of shape (points, responses, paths), with the
responses at ``points[:count]``, of shape (points, dim, paths).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.random import Generator

from sacomp._compile import Floats, Ints, inner
from sacomp.simulation.paths import ESCAPE


@dataclass(frozen=True)
class Oracle:
    """The user's function, and how to call it."""

    function: Callable[..., Any]
    scalar: bool  # x is a number, not a vector
    size: int  # numbers in one response
    vectorized: bool
    timed: bool

    @cached_property
    def compiled(self) -> bool:
        return is_jitted(self.function) and not self.vectorized

    @property
    def block_size(self) -> int:
        """Paths per random stream: enough to hide the cost of a step's calls."""
        return 2500 if self.vectorized else 500 if self.compiled else 50

    def check(self, response: Any, paths: tuple[int, ...] = ()) -> None:
        """Refuse a response that NumPy would broadcast or turn into NaN."""
        shape = (*paths, self.size) if self.size > 1 else paths
        if response is None or np.shape(response) not in (shape, (*paths, self.size)):
            wanted = f"shape {shape}" if shape else "one number"
            got = "None" if response is None else f"shape {np.shape(response)}"
            raise ValueError(f"the oracle must return {wanted}, but returned {got}")

    def rehearse(self, x: Floats, args: tuple) -> None:
        """Check the response's shape once, since compiled code cannot name it."""
        clock = (1,) if self.timed else ()
        point = x[0] if self.scalar else x.copy()
        self.check(
            _inlined(self.function)(point, np.random.default_rng(0), *clock, *args)
        )


def serve_points(
    oracle: Oracle,
    requests: Iterable[int],
    clock: Ints,
    points: Floats,
    y: Floats,
    rng: Generator,
    args: tuple,
) -> None:
    """Answer the loop's requests with one call for each point of each path."""
    function, scalar, timed = oracle.function, oracle.scalar, oracle.timed
    one_number, n_paths, plain = oracle.size == 1, points.shape[2], not (timed or args)
    # A memoryview reads and writes single floats several times faster than NumPy.
    numbers: Any = points.reshape(-1).data
    answers: Any = y.reshape(-1).data
    for j in requests:
        x = numbers[j] if scalar else points[j // n_paths, :, j % n_paths].copy()
        try:
            if plain:
                response = function(x, rng)
            elif timed:
                response = function(x, rng, clock.item(), *args)
            else:
                response = function(x, rng, *args)
        except (OverflowError, ValueError) as error:
            # Python's floats raise where NumPy's become infinite or NaN.
            if isinstance(error, ValueError) and np.all(np.abs(x) < ESCAPE):
                raise
            response = np.full(oracle.size, np.nan)
        if one_number and isinstance(response, float):
            answers[j] = response
        else:
            oracle.check(response)
            y[j // n_paths, :, j % n_paths] = response


def serve_batches(
    oracle: Oracle,
    requests: Iterable[int],
    clock: Ints,
    points: Floats,
    y: Floats,
    rng: Generator,
    args: tuple,
) -> None:
    """Answer the loop's requests with one call for all the paths."""
    for k in requests:
        batch = points[k, 0].copy() if oracle.scalar else points[k].copy().T
        step = clock.tolist() if oracle.timed else ()
        response = oracle.function(batch, rng, *step, *args)
        oracle.check(response, (len(batch),))
        y[k] = np.asarray(response).T


@lru_cache(maxsize=64)
def _inlined(function: Any) -> Callable[..., Any]:
    """The user's compiled function, rebuilt so that a call to it costs nothing."""
    options = function.targetoptions | {"forceinline": True}
    return numba.jit(locals=function.locals, **options)(function.py_func)


@lru_cache(maxsize=64)
def compiled_observer(oracle: Oracle) -> Callable[..., None]:
    """The adapter that the loop calls without leaving compiled code."""
    # numba treats these as constants, and compiles only the branches they select.
    function, scalar = _inlined(oracle.function), oracle.scalar
    size, timed = oracle.size, oracle.timed

    @inner
    def observe(
        points: Floats,
        y: Floats,
        vector: Floats,
        count: int,
        n: int,
        rng: Generator,
        args: tuple,
    ) -> None:
        for k in range(count):
            for r in range(points.shape[2]):
                if scalar:
                    point = points[k, 0, r]
                else:
                    for i in range(len(vector)):
                        vector[i] = points[k, i, r]
                    point = vector
                if timed:
                    response = function(point, rng, n, *args)
                else:
                    response = function(point, rng, *args)
                for i in range(size):
                    y[k, i, r] = component(response, i, size)

    return observe


def component(response: Any, i: int, size: int) -> float:
    """Entry i of a number, a tuple or an array. Exists in compiled code only."""
    raise NotImplementedError


@numba.extending.overload(component)
def _compile_component(response, i, size):  # type: ignore[no-untyped-def]
    if isinstance(response, numba.types.Number | numba.types.Boolean):
        return lambda response, i, size: response

    def entry(response, i, size):  # type: ignore[no-untyped-def]
        if len(response) != size:
            raise ValueError("a compiled function returned the wrong number of values")
        return response[i]

    return entry
