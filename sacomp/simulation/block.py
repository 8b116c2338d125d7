"""A block of paths with its own random stream: the unit of work sent to a worker."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sacomp._compile import Floats, Ints
from sacomp.simulation.loop import build_loop
from sacomp.simulation.oracles import (
    Oracle,
    compiled_observer,
    serve_batches,
    serve_points,
)
from sacomp.simulation.recursion import Recursion, State
from sacomp.simulation.trackers import Tracker


@dataclass(frozen=True)
class Experiment:
    """What all blocks share."""

    recursion: Recursion
    oracle: Oracle
    args: tuple
    dim: int
    n_steps: int
    n_paths: int
    bounds: tuple[Floats, Floats] | None
    trackers: list[tuple[Tracker, slice]]  # each with its rows of Block.live


@dataclass
class Block:
    """What changes from step to step."""

    live: Floats  # the iterates, then the trackers' sums; one column a path
    state: State
    rng: Generator


def _holds_view(value: object, live: Floats) -> bool:
    if isinstance(value, tuple):
        return any(_holds_view(part, live) for part in value)
    return isinstance(value, np.ndarray) and np.may_share_memory(value, live)


def advance(
    experiment: Experiment, block: Block, first: int, a: Floats, c: Floats, marks: Ints
) -> tuple[Block, Floats]:
    """Run len(a) steps from step `first`, recording at the steps in `marks`."""
    recursion, oracle, dim = experiment.recursion, experiment.oracle, experiment.dim
    live, state, n_paths = block.live, block.state, block.live.shape[1]

    # Views are made afresh because they do not survive the trip to a worker.
    x = live[:dim]
    n_points = recursion.max_points(dim, experiment.n_steps)
    responses = np.zeros((n_points, oracle.size, n_paths))
    if recursion.probe is None:
        points, y = x[None], responses[0]
    else:
        points, y = np.zeros((n_points, dim, n_paths)), responses
    signs = state.get("signs", np.empty(0)).reshape(-1)
    lower, upper = experiment.bounds or (np.empty(0), np.empty(0))
    sums = tuple(live[rows] for _, rows in experiment.trackers)
    constants = tuple(
        tracker.constants(dim, experiment.n_steps, state)
        for tracker, _ in experiment.trackers
    )
    out, clock = np.empty((len(marks), *live.shape)), np.zeros(1, np.int64)
    lone = (
        oracle.compiled
        and experiment.n_paths == dim == oracle.size == 1
        and recursion.probe is None
        and not _holds_view(tuple(state.values()), live)
    )

    loop = build_loop(
        compiled_observer(oracle) if oracle.compiled else None,
        recursion.update,
        recursion.probe,
        tuple(tracker.update for tracker, _ in experiment.trackers),
        experiment.bounds is not None,
        lone,
    )
    given = (  # the loop only borrows these arrays, so they must outlive it here
        (first, a, c, marks, 1 if oracle.vectorized else n_paths),
        (x, y, points, responses, signs, lower, upper, live, out, clock),
        tuple(state.values()),
        (sums, constants),
        experiment.args if oracle.compiled else (),
    )
    requests = loop(*given, block.rng)
    if oracle.compiled:
        list(requests)
    else:
        serve = serve_batches if oracle.vectorized else serve_points
        # A diverging path overflows at every step; simulate reports it once.
        with np.errstate(over="ignore", invalid="ignore"):
            serve(
                oracle, requests, clock, points, responses, block.rng, experiment.args
            )
    return block, out
