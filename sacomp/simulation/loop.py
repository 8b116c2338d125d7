"""The loop over steps: compiled once for each combination of kernels."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numpy.random import Generator

from sacomp._compile import Floats, inner, kernel
from sacomp._memory import borrow, on_stack


@kernel
def project(x: Floats, lower: Floats, upper: Floats) -> None:
    for i in range(x.shape[0]):
        for r in range(x.shape[1]):
            # Written so that NaN stays NaN, and is reported as divergence.
            if x[i, r] < lower[i]:
                x[i, r] = lower[i]
            elif x[i, r] > upper[i]:
                x[i, r] = upper[i]


@kernel
def store(out: Floats, row: int, live: Floats) -> None:
    for i in range(live.shape[0]):
        for r in range(live.shape[1]):
            out[row, i, r] = live[i, r]


def _chain(updates: tuple[Callable, ...]) -> Callable:
    """One function that runs each tracker: numba cannot loop over functions."""
    update, more = updates[0], len(updates) > 1
    rest: Any = _chain(updates[1:]) if more else None

    @inner
    def track(
        sums: tuple, x: Floats, y: Floats, n: int, a_n: float, constants: tuple
    ) -> None:
        update(sums[0], x, y, n, a_n, *constants[0])
        if more:
            rest(sums[1:], x, y, n, a_n, constants[1:])

    return track


@lru_cache(maxsize=64)
def build_loop(
    observe: Any,
    update: Callable,
    probe: Any,
    trackers: tuple[Callable, ...],
    bounded: bool,
    lone: bool,
) -> Callable[..., Any]:
    """Compile the loop for one combination of kernels, and remember it.

    The loop is a generator. Without a compiled `observe`, it yields the index of each
    response that it awaits: resuming it costs far less than calling a kernel.

    On a `lone` path, with one number for x and one for y, each step waits for the one
    before. Both then live on the stack, which shortens the wait.
    """
    # numba treats these as constants, and compiles only the branches they select.
    inside, probing, tracking = observe is not None, probe is not None, bool(trackers)
    track: Any = _chain(trackers) if tracking else None

    @numba.njit(nogil=inside)
    def loop(
        stretch: tuple,
        arrays: tuple,
        state: tuple,
        tracked: tuple,
        args: tuple,
        rng: Generator,
    ) -> Iterator[int]:
        # Only the driver's own arrays are borrowed: users may keep views of theirs.
        first, a, c, marks, calls = borrow(stretch)
        x, y, points, responses, signs, lower, upper, live, out, clock = borrow(arrays)
        sums, constants = borrow(tracked[0]), tracked[1]
        row, count, vector = 0, 1, np.empty(len(x))
        if lone:
            points = numba.carray(on_stack(), (1, 1, 1))
            responses = numba.carray(on_stack(), (1, 1, 1))
            x, y = points[0], responses[0]
            x[0, 0] = live[0, 0]
        for k in range(len(a)):
            n = first + k
            if probing:
                for i in range(len(signs)):
                    signs[i] = 1.0 if rng.random() < 0.5 else -1.0
                count = probe(points, x, n, c[k], *state)
            if inside:
                observe(points, responses, vector, count, n, rng, args)
            else:
                clock[0] = n
                for j in range(count * calls):  # noqa: UP028, numba has no yield from
                    yield j
            if tracking:
                track(sums, x, y, n, a[k], constants)
            if row < len(marks) and n == marks[row]:
                store(out, row, live)
                row += 1
            update(x, y, n, a[k], c[k], *state)
            if bounded:
                project(x, lower, upper)
            if lone:
                live[0, 0] = x[0, 0]
        if inside:
            yield 0  # numba needs a generator to yield somewhere

    return loop
