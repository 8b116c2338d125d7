"""The loop over stretches of steps and blocks of paths that the learners share."""

from collections.abc import Callable

import numpy as np

from sacomp._compile import Floats, Ints, RandomSource
from sacomp._inputs import as_count
from sacomp.simulation.paths import Record, checkpoints, require_memory
from sacomp.simulation.progress import stretches
from sacomp.simulation.streams import block_streams

_BLOCK = 250


def run(
    play: Callable[..., None],
    model: tuple,
    schedule: Callable[[Floats], Floats],
    start: Floats,
    n_steps: int,
    n_paths: int,
    record: Record,
    rng: RandomSource,
    lag: int,
) -> tuple[Ints, Floats, Floats]:
    """The checkpoints n, each path's state after n - `lag` steps, and its last state.

    ``play(states, values, rng, *model)`` takes one step for each of the schedule's
    values. It must finish a step on every path before it begins the next, so that
    the result does not depend on how the steps are cut into stretches.
    """
    n_steps, n_paths = as_count(n_steps, "n_steps"), as_count(n_paths, "n_paths")
    require_memory(n_paths * start.size)
    marks = checkpoints(record, n_steps, n_paths * start.size)
    stops, states = marks - lag, np.repeat(start[None], n_paths, axis=0)
    recorded = np.empty((n_paths, len(marks), *start.shape))
    streams = block_streams(rng, n_paths, _BLOCK)

    def advance(values: Floats) -> None:
        for paths, stream in streams:
            play(states[paths], values, stream, *model)

    row = 0
    for steps in stretches(n_steps):
        values = schedule(np.arange(steps.start, steps.stop, dtype=float))
        done = 0
        while row < len(stops) and stops[row] < steps.stop:
            stop = stops[row] - steps.start + 1
            advance(values[done:stop])
            recorded[:, row] = states
            row, done = row + 1, stop
        advance(values[done:])
    return marks, recorded, states


def as_sigma(sigma: float) -> float:
    """The standard deviation of the noise in a reward."""
    if not 0 <= sigma < np.inf:
        raise ValueError(f"sigma must be finite and not negative, got {sigma}")
    return float(sigma)
