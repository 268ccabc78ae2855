"""Numba's compiler, with less to do, so that the first run is short.

Numba optimises every function that a kernel calls, down to `min` and `np.empty`, and makes machine
code of it. It then does both again in each caller. Here such a step is only translated, and
machine code is made just for the kernels that Python calls.

It uses Numba's internals, so pyproject.toml caps Numba at the newest version that was tested.
"""

import gc
from collections.abc import Callable
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from pifa.compiled.cache import KernelCache

# Only these two are safe. With "reassoc" or "nnan", NaN, which marks an unlabelled point, would
# pass `isfinite`.
_FAST_MATH = {"contract", "arcp"}
_OPTIONS = {
    "nopython": True,
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """Compiles a function when Python first calls it, unless the cache has it."""

    def __init__(
        self, function: Callable[..., object], nogil: bool = False, is_small: bool = False
    ) -> None:
        options, compiler = _OPTIONS | {"nogil": nogil}, partial(_KernelCompiler, is_small)
        super().__init__(function, targetoptions=options, pipeline_class=compiler)
        self._cache = KernelCache(function)

    @cached_property
    def _step(self) -> "_Step":
        return _Step(self.py_func, targetoptions=_OPTIONS | {"no_cpython_wrapper": True})

    @property
    def _numba_type_(self) -> Any:
        """What another kernel gets when it names this one."""
        return self._step._numba_type_


class _Step(CPUDispatcher):  # type: ignore[misc]
    """A kernel as other kernels call it."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Otherwise each constant that is passed would have the step translated anew.
        return super().get_call_template([numba.types.unliteral(arg) for arg in args], kws)


class _KernelCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, is_small: bool, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._is_small = is_small

    def compile_extra(self, function: Callable[..., object]) -> Any:
        """Numba holds its lock meanwhile, so no other code is compiled in this way."""
        codegen, was_collecting = self.state.targetctx.codegen(), gc.isenabled()
        try:
            codegen._library_class = partial(_Library, self._is_small)
            gc.disable()  # searching the compiler's many objects took a tenth of the time
            return super().compile_extra(function)
        finally:
            codegen._library_class = JITCodeLibrary
            if was_collecting:
                gc.enable()


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """One function's LLVM code. It becomes machine code only if Python can call it."""

    def __init__(self, is_small: bool, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._is_small, self._wrapper = is_small, ""

    def get_pointer_to_function(self, name: str) -> Any:
        """Numba asks each function for the wrapper that Python would call. A step has none."""
        if any(function.name == name for function in self._final_module.functions):
            self._wrapper = name
        return super().get_pointer_to_function(name)

    @property
    def codegen(self) -> Any:
        # Numba goes on to set a variable in the machine code, which a step lacks.
        return self._codegen if self._wrapper else SimpleNamespace(set_env=lambda *_: None)

    def serialize_using_object_code(self) -> Any:
        """Without the LLVM code, which is slow to load. Only the wrapper's name is read from it."""
        names = llvm.parse_assembly(f'define void @"{self._wrapper}"() {{ ret void }}')
        return self.name, "object", (self._get_compiled_object(), names.as_bitcode())

    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the code, and drop the needless counting of references to arrays."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self._pass_builder())

    def _optimize_final_module(self) -> None:
        if self._wrapper:
            builder = self._pass_builder()
            passes = builder.getModulePassManager()
            passes.add_refprune_pass()
            passes.run(self._final_module, builder)

    def _pass_builder(self) -> Any:
        tuning = llvm.create_pipeline_tuning_options(speed_level=2 if self._is_small else 3)
        tuning.loop_vectorization = True
        tuning.loop_unrolling = tuning.loop_interleaving = not self._is_small
        return llvm.create_pass_builder(self._codegen._tm, tuning)

    def _finalize_final_module(self) -> None:
        if self._wrapper:
            super()._finalize_final_module()
        self._finalized = True
