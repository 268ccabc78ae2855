"""The one way this package compiles a loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic, register_jitable

from pifa.compiled.compiler import Kernel

Function = TypeVar("Function", bound=Callable[..., object])

CACHE_LINE = 64
"""Bytes."""
_INT32 = ir.IntType(32)


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels check no bounds."""
    return cast(Function, Kernel(function))


def long_kernel(function: Function) -> Function:
    """A kernel that lets other threads run meanwhile.

    A brief kernel should not: it would wait longer to get the GIL back than it works.
    """
    return cast(Function, Kernel(function, nogil=True))


def small_kernel(function: Function) -> Function:
    """A kernel whose loops are too short to gain by unrolling, which is slow to compile."""
    return cast(Function, Kernel(function, is_small=True))


def shared(function: Function) -> Function:
    """A plain function, which kernels may call too."""
    return cast(Function, register_jitable(function))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of an intrinsic's arguments, which are an array of bytes and an offset into it."""
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(start, [arguments[1]])


def _load_word(_context: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _INT32.as_pointer()), align=1)

    return numba.uint32(array, numba.uint64), generate


def _prefetch(_context: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        for_reading, into_every_cache, as_data = _INT32(0), _INT32(3), _INT32(1)
        builder.call(function, [address, for_reading, into_every_cache, as_data])

    return numba.void(array, numba.int64), generate


load_word: Callable[[Any, Any], int] = intrinsic(_load_word)
"""In a kernel: the four bytes at any offset into a contiguous uint8 array, with one load."""
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
"""In a kernel: have the CPU cache the line at such an offset. One beyond the array does no harm."""
