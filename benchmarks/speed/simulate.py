"""Robbins-Monro on a line with normal noise, through each kind of oracle."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numba
import numpy as np
from numpy.random import SFC64, Generator

from benchmarks.timing import Job
from sacomp import Average, PowerGain, RobbinsMonro, simulate

jax.config.update("jax_enable_x64", True)


def point(x: float, rng: Generator) -> float:
    return x + rng.standard_normal()


def batch(x: np.ndarray, rng: Generator) -> np.ndarray:
    return x + rng.standard_normal(len(x))


compiled = numba.njit(point)


def ours(oracle: Callable, n_steps: int, n_paths: int) -> np.ndarray:
    options: dict[str, Any] = {"vectorized": oracle is batch, "rng": 0}
    return simulate(RobbinsMonro(), oracle, 1.0, n_steps, n_paths, **options).final


def by_hand(oracle: Callable, n_steps: int, n_paths: int) -> Any:
    rng = np.random.default_rng(0)
    x: Any = np.ones(n_paths) if oracle is batch else 1.0
    for n in range(1, n_steps + 1):
        x -= oracle(x, rng) / n
    return x


def ours_averaged(n_steps: int) -> np.ndarray:
    recursion = RobbinsMonro(PowerGain(power=0.6))
    options: dict[str, Any] = {"bounds": (-5, 5), "track": {"mean": Average()}}
    paths = simulate(recursion, point, 1.0, n_steps, rng=0, **options)
    return paths.at(n_steps, "mean")


def averaged_by_hand(n_steps: int) -> float:
    rng, x, total = np.random.default_rng(0), 1.0, 0.0
    for n in range(1, n_steps + 1):
        total += x
        x = min(max(x - point(x, rng) * n**-0.6, -5.0), 5.0)
    return total / n_steps


@numba.njit
def noise_alone(rng: Generator, n_steps: int, n_paths: int) -> np.ndarray:
    total = np.zeros(n_paths)
    for _ in range(n_steps):
        for r in range(n_paths):
            total[r] += rng.standard_normal()
    return total / n_steps


@numba.njit
def bare_path(rng: Generator, n_steps: int) -> float:
    """The floor for one path: compiled by hand, with nothing checked or recorded."""
    x = 1.0
    for n in range(1, n_steps + 1):
        x -= 1 / n * (x + rng.standard_normal())
    return x


@jax.jit
def scan(noise: Any) -> Any:
    def step(x: Any, row: Any) -> tuple[Any, None]:
        return x - (x + row[0]) / row[1], None

    return jax.lax.scan(step, 1.0, (noise, jax.numpy.arange(1.0, len(noise) + 1)))[0]


def draw_normals(n: int) -> Any:
    return jax.random.normal(jax.random.key(0), (n,))


def same_law(n_steps: int, *finals: Any) -> bool:
    """Whether each side's n x**2 has mean 1, to within five standard errors."""
    squares = [n_steps * np.atleast_1d(x) ** 2 for x in finals]
    return all(abs(s.mean() - 1) < 5 * np.sqrt(2 / len(s)) for s in squares)


def jobs() -> Iterator[Job]:
    def job(
        kind: str, n: int, paths: int, peer: str, theirs: Callable, target: float | None
    ) -> Job:
        oracle: Any = {"numba": compiled, "NumPy": batch, "Python": point}[kind]
        size = f"{paths:,} × {n:,} steps"
        run, agree = partial(ours, oracle, n, paths), partial(same_law, n)
        return Job(f"simulate, {kind} oracle", size, peer, run, theirs, agree, target)

    for n, paths in (100, 10_000), (3000, 10_000), (4321, 777):
        numpy_loop = partial(by_hand, batch, n, paths)
        usual = paths == 10_000
        yield job("numba", n, paths, "NumPy loop", numpy_loop, 2.5 if usual else None)
        yield job("NumPy", n, paths, "NumPy loop", numpy_loop, 0.75)
    draw = partial(noise_alone, Generator(SFC64(0)), 3000, 10_000)
    yield job("numba", 3000, 10_000, "drawing the noise alone", draw, 0.67)
    for n in 10**5, 10**7:
        whole = partial(lambda n: np.asarray(scan(draw_normals(n))), n)
        yield job("numba", n, 1, "jax scan", whole, 2)
    given = partial(lambda noise: np.asarray(scan(noise)), draw_normals(n))
    yield job("numba", n, 1, "jax scan, its noise drawn beforehand", given, 2)
    bare = partial(bare_path, Generator(SFC64(0)), n)
    yield job("numba", n, 1, "a bare numba loop", bare, None)
    for n in 1000, 200_000:
        yield job("Python", n, 1, "Python loop", partial(by_hand, point, n, 1), 0.5)
        yield Job(
            "simulate, Python oracle, clipped and averaged",
            f"1 × {n:,} steps",
            "Python loop",
            partial(ours_averaged, n),
            partial(averaged_by_hand, n),
            partial(same_law, n),
            0.5,
        )
