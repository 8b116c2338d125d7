import weakref
from typing import NamedTuple

import numpy as np
from numba import njit, typed

from sacomp._memory import borrow


class Mixed(NamedTuple):
    rows: np.ndarray
    pair: tuple
    names: typed.List


@njit
def fill(given):
    rows, (column, value), names = borrow(given)
    rows[1][:] = value + len(names)
    column[0] = -1


def test_borrowed_arrays_write_through_and_are_neither_kept_nor_freed():
    rows, names = np.zeros((2, 3)), typed.List(["a", "b"])
    for _ in range(100):
        fill(Mixed(rows, (rows[:, 2], 5.0), names))
    assert rows.tolist() == [[0, 0, -1], [7, 7, 7]]
    assert list(names) == ["a", "b"]
    watcher = weakref.ref(rows)
    del rows
    assert watcher() is None
