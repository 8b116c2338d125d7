"""Walker's alias method: a draw from a finite law in constant time."""

import numpy as np

from sacomp._compile import Floats, Ints, kernel

Alias = tuple[Floats, Ints]


@kernel
def alias_tables(laws: Floats) -> Alias:
    """Split each row's law into equal cells that hold at most two states each.

    Cell k gives state k with chance ``keep[row, k]``, and otherwise ``other[row, k]``.
    """
    n_rows, size = laws.shape
    keep, other = laws * size, np.empty(laws.shape, np.int64)
    for row in range(n_rows):
        other[row] = np.argmax(laws[row])
        short = [k for k in range(size) if keep[row, k] < 1]
        tall = [k for k in range(size) if keep[row, k] >= 1]
        while short and tall:
            k, donor = short.pop(), tall[-1]
            other[row, k] = donor
            keep[row, donor] -= 1 - keep[row, k]
            if keep[row, donor] < 1:
                short.append(tall.pop())
    return keep, other


@kernel
def draw(tables: Alias, row: int, uniform: float) -> int:
    keep, other = tables
    position = uniform * keep.shape[1]
    k = int(position)
    # Arithmetic in place of a branch, which the processor could not predict.
    return k + ((other[row, k] - k) & -np.int64(position - k >= keep[row, k]))
