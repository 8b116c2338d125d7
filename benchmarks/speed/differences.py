"""Kiefer-Wolfowitz and bare SPSA through `simulate`, on a noisy bowl."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numba import njit
from numpy.random import Generator

from benchmarks.timing import Job
from sacomp import SPSA, KieferWolfowitz, simulate
from sacomp._compile import Floats


@njit
def bowl(x: Floats, rng: Generator) -> float:
    total = rng.standard_normal()
    for x_i in x:
        total += x_i * x_i
    return total


def ours(random: bool, dim: int, n_steps: int, n_paths: int) -> Floats:
    recursion = SPSA() if random else KieferWolfowitz()
    return simulate(recursion, bowl, np.ones(dim), n_steps, n_paths, rng=0).final


def by_hand(random: bool, dim: int, n_steps: int, n_paths: int) -> Floats:
    rng, x = np.random.default_rng(1), np.ones((dim, n_paths))

    def slope(probe: Floats, c: float) -> Floats:
        above, below = (
            np.einsum("ir,ir->r", point, point) + rng.standard_normal(n_paths)
            for point in (x + probe, x - probe)
        )
        return (above - below) / (2 * c)

    axes = np.eye(dim)[..., None]
    for n in range(1, n_steps + 1):
        a, c = 0.1 / (n + 10) ** 0.602, n**-0.101
        if random:
            signs = np.copysign(1.0, rng.random(x.shape) - 0.5)
            x -= a * slope(c * signs, c) * signs
        else:
            x -= a * np.array([slope(c * axis, c) for axis in axes])
    return x.T


def same_error(*finals: Floats) -> bool:
    """Whether the mean squared errors are within four standard errors."""
    a, b = ((x * x).sum(axis=1) for x in finals)
    return abs(a.mean() - b.mean()) < 4 * np.sqrt((a.var() + b.var()) / len(a))


def jobs() -> Iterator[Job]:
    for name, random in ("Kiefer-Wolfowitz", False), ("SPSA", True):
        for dim, n_steps, n_paths in (2, 1000, 200), (10, 300, 3000):
            given = random, dim, n_steps, n_paths
            yield Job(
                f"simulate, {name}",
                f"dim {dim}, {n_paths:,} paths of {n_steps:,}",
                "hand-vectorised NumPy",
                partial(ours, *given),
                partial(by_hand, *given),
                same_error,
            )
