"""`particle_swarm` at its defaults beside pyswarms, both inside bounds."""

from collections.abc import Iterator

import numpy as np
from pyswarms.single import GlobalBestPSO

from benchmarks.timing import Job
from sacomp import particle_swarm
from sacomp._compile import Floats
from sacomp.optimize.swarm import PLAIN


def bowl(x: Floats) -> Floats:
    """A cheap objective, for points in rows."""
    return np.einsum("ij,ij->i", x, x)


def job(particles: int, dim: int, steps: int, variant: str) -> Job:
    lower, upper = np.full(dim, -4.0), np.full(dim, 6.0)

    def ours() -> float:
        result = particle_swarm(
            lambda x: bowl(x.T),
            np.column_stack([lower, upper]),
            n_particles=particles,
            maxiter=steps,
            vectorized=True,
            rng=0,
            variant=variant,
        )
        assert result.nit == steps, "an early stop would flatter the timing"
        return result.fun

    def theirs() -> float:
        np.random.seed(0)  # noqa: NPY002 - pyswarms takes no seed
        options = {"w": 1 - PLAIN.omega, "c1": PLAIN.c1, "c2": PLAIN.c2}
        swarm = GlobalBestPSO(particles, dim, options, bounds=(lower, upper))
        return swarm.optimize(bowl, steps, verbose=False)[0]

    def as_accurate(ours: float, theirs: float) -> bool:
        # Either side's error varies a hundredfold from seed to seed.
        return ours <= 100 * theirs

    name = "particle_swarm" + (", plain" if variant == "plain" else "")
    size = f"{particles} particles, {dim} dimensions, {steps} steps"
    return Job(name, size, "pyswarms", ours, theirs, as_accurate, target=4)


def jobs() -> Iterator[Job]:
    yield job(40, 10, 300, "adaptive")
    yield job(200, 100, 300, "adaptive")
    yield job(70, 33, 500, "adaptive")
    yield job(40, 10, 300, "plain")
    yield job(200, 100, 300, "plain")
