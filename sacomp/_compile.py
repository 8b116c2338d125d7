"""How every kernel is compiled, and the array types that kernels take."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
RandomSource = int | np.random.SeedSequence | np.random.Generator | None

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "forceinline": True,  # a call between kernels costs more than a scalar step
}


def kernel(function: _Function) -> _Function:
    """Compile with strict arithmetic, a disk cache and no GIL."""
    return cast(_Function, numba.njit(**_OPTIONS)(function))


def inner(function: _Function) -> _Function:
    """Compile a closure that only compiled code calls, so it needs no wrappers."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(_Function, numba.njit(forceinline=True, **options)(function))


def simd_kernel(function: _Function) -> _Function:
    """Like `kernel`, but sums may be reordered so that they vectorise.

    NaN and infinity keep their meaning. The last bits depend on the processor.
    """
    flags = {"reassoc", "contract"}
    return cast(_Function, numba.njit(fastmath=flags, **_OPTIONS)(function))
