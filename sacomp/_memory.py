"""Two ways for a compiled loop to spare numba's bookkeeping of arrays."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_primitive: Any = intrinsic  # numba supplies the first argument, unknown to mypy


@_primitive
def borrow(typing: Any, given: Any) -> Any:
    """The same array, or tuple of arrays, whose views count no references.

    Counting can cost more than a step does. So borrow only the arguments of a kernel,
    which its caller keeps alive, and return nothing that was borrowed.
    """

    def disown(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            kinds: Any = kind
            parts = zip(kinds, cgutils.unpack_tuple(builder, value), strict=True)
            values = [disown(context, builder, *part) for part in parts]
            return context.make_tuple(builder, kind, values)
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = cgutils.get_null_value(array.meminfo.type)
            return array._getvalue()
        context.nrt.incref(builder, kind, value)
        return value

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return disown(context, builder, given, values[0])

    return given(given), build


@_primitive
def on_stack(typing: Any) -> Any:
    """The address of one float, for ``numba.carray``, until the caller returns.

    Nothing else can point there, so the compiler may keep the float in a register.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(types.float64))

    return types.CPointer(types.float64)(), build
