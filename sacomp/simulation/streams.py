"""Independent random streams for fixed blocks of paths."""

import numpy as np
from numpy.random import SFC64, Generator, SeedSequence

from sacomp._compile import RandomSource


def block_streams(
    rng: RandomSource, n_paths: int, block_size: int
) -> list[tuple[slice, Generator]]:
    """Each block's paths and its generator, whoever ends up running it."""
    entropy = np.random.default_rng(rng).integers(2**63, size=2).tolist()
    firsts = range(0, n_paths, block_size)
    seeds = (SeedSequence(entropy, spawn_key=(k,)) for k in range(len(firsts)))
    # SFC64 is the fastest of NumPy's generators, and noise is most of a step's cost.
    return [
        (slice(first, min(first + block_size, n_paths)), Generator(SFC64(seed)))
        for first, seed in zip(firsts, seeds, strict=True)
    ]
