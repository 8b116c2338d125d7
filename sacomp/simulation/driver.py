"""`simulate`: run a recursion against an oracle, over many independent paths."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike

from sacomp._compile import Floats, Ints, RandomSource
from sacomp._inputs import as_box, as_count, as_finite
from sacomp.simulation.block import Block, Experiment, advance
from sacomp.simulation.gains import tabulate
from sacomp.simulation.oracles import Oracle
from sacomp.simulation.paths import (
    ESCAPE,
    Paths,
    Record,
    checkpoints,
    require_memory,
    warn_if_diverged,
)
from sacomp.simulation.progress import stretches
from sacomp.simulation.recursion import Recursion
from sacomp.simulation.streams import block_streams
from sacomp.simulation.trackers import Tracker


def simulate(
    recursion: Recursion,
    oracle: Callable[..., Any],
    x0: ArrayLike,
    n_steps: int,
    n_paths: int = 1,
    *,
    args: tuple = (),
    record: Record = "log",
    track: Mapping[str, Tracker] | None = None,
    bounds: Any = None,
    vectorized: bool = False,
    x0_per_path: bool = False,
    may_diverge: bool = False,
    rng: RandomSource = None,
    n_jobs: int | None = None,
) -> Paths:
    """Run independent paths of a recursion, and record them at chosen steps.

    Step n, for n = 1, ..., `n_steps`, observes the oracle at (or near) x_n, updates
    the trackers, records if n is a checkpoint, and moves to x_{n+1}. The gains are
    used as given, so paths may diverge.

    Parameters
    ----------
    recursion : Recursion
        For example ``RobbinsMonro(gain)``.
    oracle : callable
        ``oracle(x, rng, *args)`` returns one noisy response at x, drawing its noise
        from ``rng``. x is a number if `x0` is one, and otherwise a vector. An oracle
        compiled by ``numba.njit`` makes the whole loop compile, which takes about a
        second for each new oracle; it is called once beforehand to check its shape.
    x0 : float or array of shape (dim,)
        The first iterate, x_1.
    n_steps, n_paths : int
        The length and the number of the paths.
    args : tuple
        Further arguments for the oracle. New values need no new compilation.
    record : "log", "all" or list of int
        The steps to record: by default ten a decade, and the last. A record that
        needs over half of the free memory raises ``MemoryError`` before the run.
    track : dict of str to Tracker
        Statistics to keep along the path, such as ``{"mean": Average()}``.
    bounds : (low, high), or one such pair for each coordinate
        Project each new iterate on this box.
    vectorized : bool
        The oracle takes many points at once, of shape (paths,) or (paths, dim), and
        returns one response for each.
    x0_per_path : bool
        `x0` has a first axis of length `n_paths`, with a start for each path.
    may_diverge : bool
        Divergence is expected: mark it in the result, but do not warn.
    rng : int or numpy.random.Generator
        The source of all randomness.
    n_jobs : int
        joblib workers. The result does not depend on their number. Workers get copies
        of an uncompiled oracle, so it must keep no state between calls.

    Returns
    -------
    Paths

    Examples
    --------
    >>> from sacomp import RobbinsMonro
    >>> def oracle(x, rng):
    ...     return x - 2 + rng.normal()
    >>> paths = simulate(RobbinsMonro(), oracle, 0.0, 1000, 100, rng=1)
    >>> print(f"{paths.final.mean():.1f} +- {paths.final.std():.2f}")
    2.0 +- 0.03
    """
    if not isinstance(recursion, Recursion):
        raise TypeError(f"expected a recursion like RobbinsMonro(), got {recursion!r}")
    n_steps, n_paths = as_count(n_steps, "n_steps"), as_count(n_paths, "n_paths")
    require_memory(n_paths)
    starts, scalar = _starts(x0, n_paths, x0_per_path)
    dim = len(starts)
    box = None if bounds is None else as_box(bounds, dim)
    if box is not None and np.any((starts.T < box[0]) | (starts.T > box[1])):
        raise ValueError("x0 lies outside the bounds")

    track = dict(track or {})
    if "x" in track:
        raise ValueError("'x' names the iterates; give the tracker another name")
    sample_state = recursion.start(starts[:, :1].copy())
    trackers, n_rows = [], dim
    for tracker in track.values():
        rows = slice(n_rows, n_rows + tracker.rows(dim, sample_state))
        trackers.append((tracker, rows))
        n_rows = rows.stop
    state_size = sum(np.size(value) for value in sample_state.values())
    require_memory((n_rows + state_size) * n_paths)
    marks = checkpoints(record, n_steps, n_rows * n_paths)

    size = recursion.response_size(dim)
    source = Oracle(oracle, scalar, size, vectorized, recursion.timed)
    if source.compiled:
        source.rehearse(starts[:, 0], tuple(args))
    experiment = Experiment(
        recursion, source, tuple(args), dim, n_steps, n_paths, box, trackers
    )
    live = np.zeros((n_rows, n_paths))
    live[:dim] = starts
    recorded = _run(experiment, live, marks, rng, n_jobs).transpose(2, 0, 1)

    final = live[:dim].T
    diverged = ~np.all(np.abs(final) < ESCAPE, axis=1)
    if not may_diverge:
        advice = "Check the sign of the response, or try smaller gains or bounds."
        warn_if_diverged(diverged, advice)
    with np.errstate(over="ignore", invalid="ignore"):
        tracked = {
            name: tracker.finish(recorded[..., rows], marks, scalar)
            for name, (tracker, rows) in zip(track, trackers, strict=True)
        }
    coordinates = 0 if scalar else slice(dim)
    x = recorded[..., coordinates]
    return Paths(marks, x, final[:, coordinates], diverged, tracked)


def _starts(x0: ArrayLike, n_paths: int, per_path: bool) -> tuple[Floats, bool]:
    """The starts with shape (dim, paths), and whether each is a plain number."""
    starts = as_finite(x0, "x0")
    if not per_path:
        starts = np.broadcast_to(starts, (n_paths, *starts.shape))
    if starts.ndim not in (1, 2) or len(starts) != n_paths or starts.size == 0:
        wanted = "a number or a vector" + " for each path" * per_path
        raise ValueError(f"x0 must be {wanted}, got shape {np.shape(x0)}")
    return np.atleast_2d(starts.T), starts.ndim == 1


def _run(
    experiment: Experiment,
    live: Floats,
    marks: Ints,
    rng: RandomSource,
    n_jobs: int | None,
) -> Floats:
    """Advance `live` to the end, and return its record (checkpoints, rows, paths)."""
    recursion, oracle = experiment.recursion, experiment.oracle
    streams = block_streams(rng, live.shape[1], oracle.block_size)
    blocks = []
    for columns, stream in streams:
        own = live[:, columns].copy()
        blocks.append(Block(own, recursion.start(own[: experiment.dim]), stream))
    recorded = np.empty((len(marks), *live.shape))

    with Parallel(
        n_jobs if len(blocks) > 1 else 1,
        prefer="threads" if oracle.compiled else "processes",
        max_nbytes=None,  # kernels write in place, and memory maps are read-only
    ) as workers:
        for steps in stretches(experiment.n_steps):
            n = np.arange(steps.start, steps.stop, dtype=float)
            a = tabulate(recursion.gain, n, "gain")
            c = tabulate(recursion.width, n, "probe width")
            rows = slice(*np.searchsorted(marks, [steps.start, steps.stop]))
            results = workers(
                delayed(advance)(experiment, block, steps.start, a, c, marks[rows])
                for block in blocks
            )
            blocks = [block for block, _ in results]
            for (columns, _), (block, out) in zip(streams, results, strict=True):
                live[:, columns] = block.live
                recorded[rows, :, columns] = out
    return recorded
