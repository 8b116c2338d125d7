"""Walker's alias method: a draw from a finite law in constant time."""

import numpy as np
from numpy.typing import NDArray

from sacomp._compile import Floats, kernel

Indices = NDArray[np.uint32]  # unsigned, so no time is spent on negative indices
Alias = tuple[Floats, Indices]


@kernel
def alias_tables(laws: Floats) -> Alias:
    """Split each row's law into equal cells that hold two states each.

    A cell gives the first of its `states` with chance `keep`, and otherwise the second.
    """
    n_rows, size = laws.shape
    keep, states = laws * size, np.empty((n_rows, size, 2), np.uint32)
    for row in range(n_rows):
        likeliest = np.argmax(laws[row])  # fills any gap that rounding leaves
        for k in range(size):
            states[row, k, 0], states[row, k, 1] = k, likeliest
        short = [k for k in range(size) if keep[row, k] < 1]
        tall = [k for k in range(size) if keep[row, k] >= 1]
        while short and tall:
            k, donor = short.pop(), tall[-1]
            states[row, k, 1] = donor
            keep[row, donor] -= 1 - keep[row, k]
            if keep[row, donor] < 1:
                short.append(tall.pop())
    return keep, states


@kernel
def draw(tables: Alias, row: int, uniform: float) -> int:
    keep, states = tables
    position = uniform * keep.shape[1]
    k = np.uint32(position)
    # An index in place of a branch, which the processor could not predict.
    return states[row, k, np.uint32(position - k >= keep[row, k])]
