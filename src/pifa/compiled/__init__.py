"""The one way this package compiles a loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic, register_jitable

from pifa.compiled.compiler import Kernel

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function, nogil: bool = False) -> Function:
    """Compile on first use and cache on disk. Kernels check no bounds."""
    return cast(Function, Kernel(function, nogil))


def long_kernel(function: Function) -> Function:
    """A kernel that lets other threads run meanwhile.

    A brief kernel should not: it would wait longer to get the GIL back than it works.
    """
    return kernel(function, nogil=True)


def shared(function: Function) -> Function:
    """A plain function, which kernels may call too."""
    return cast(Function, register_jitable(function))


def _load_word(_context: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        word = context.get_value_type(numba.uint32)
        address = builder.bitcast(builder.gep(start, [arguments[1]]), word.as_pointer())
        return builder.load(address, align=1)

    return numba.uint32(array, numba.uint64), generate


load_word: Callable[[Any, Any], int] = intrinsic(_load_word)
"""In a kernel: the four bytes at any offset into a contiguous uint8 array, with one load."""
