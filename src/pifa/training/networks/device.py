"""Where training runs, and how its work on pixels is made fast there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch
from torch import Tensor

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_IS_COMPILING = ContextVar("is_compiling", default=False)


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def hardware_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{torch.cpu.get_capabilities()['cpu_name']} CPU"


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulated, that is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def floats(values: Any, device: torch.device | None = None) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32, device=device)


@cache
def constant(values: tuple[Any, ...], device: torch.device) -> Tensor:
    """These numbers on the device. They are sent only once, as each sending waits for a GPU."""
    return torch.tensor(values, device=device)


def fusable(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a function of large tensors, whose many passes `compiling` fuses into a few."""
    compiled = cache(lambda: torch.compile(function, dynamic=False))

    @wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return (compiled() if _IS_COMPILING.get() else function)(*args, **kwargs)

    return run


@contextmanager
def compiling(is_on: bool) -> Iterator[None]:
    """That needs a C++ compiler and takes a minute, so it pays only in a long run."""
    token = _IS_COMPILING.set(is_on)
    try:
        yield
    finally:
        _IS_COMPILING.reset(token)
