"""The one source of each chapter's randomness."""

import os
import zlib

import numpy as np


def chapter_rng(name: str) -> np.random.Generator:
    """The generator for the chapter of this name.

    The seed is a checksum of the name, so nobody chooses it. The environment
    variable ``SACOMP_SEED`` shifts it, which is how ``make reseed`` works.
    """
    shift = int(os.environ.get("SACOMP_SEED", "0"))
    return np.random.default_rng([zlib.crc32(name.encode()), shift])
