"""ONNX networks that take (n,H,W,3) uint8 pixels and give (n,h,w,C) float32 values."""

import ctypes
import os
import threading
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np
import onnxruntime

from pifa.arrays import Floats, Pixels
from pifa.errors import ModelError
from pifa.storage.graphs import check_graph

INPUT, OUTPUT = "pixels", "values"

# `import pifa` prevents all telemetry, unless ONNX Runtime was imported first. In that case this
# still stops the events about models and runs.
onnxruntime.disable_telemetry_events()


class _Bound(NamedTuple):
    """One thread's input and output buffers, and their binding to a session."""

    pixels: Pixels
    pixel_bytes: memoryview
    values: Floats
    binding: Any


class Network:
    """A graph and its session. Threads may share one."""

    def __init__(self, graph: bytes, threads: int = 1) -> None:
        check_graph(graph)
        self.graph, self.threads = graph, threads
        self._open()
        self._channels = tuple(self._session.get_outputs()[0].shape[3:])
        if threads > 1:
            _THREADED.add(self)

    def with_threads(self, threads: int) -> "Network":
        """This one if it has so many threads, or else a new session of the same graph."""
        return self if threads == self.threads else Network(self.graph, threads)

    def _open(self) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 4  # faults are raised, and need not be printed too
        # Idle threads sleep, so that they take no time from other processes.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # The graph was checked as ONNX, so it must not be taken for ONNX Runtime's other format.
        options.add_session_config_entry("session.load_model_format", "ONNX")
        self._session = onnxruntime.InferenceSession(
            self.graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
        self._per_thread = threading.local()

    def __call__(self, pixels: Pixels) -> Floats:
        try:
            values: Floats = self._session.run([OUTPUT], {INPUT: pixels})[0]
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise ModelError(f"a network fails on {pixels.shape} pixels: {error}") from error
        # Kernels check no bounds, so values of any other shape must not reach them.
        if (len(values), values.shape[3:]) != (len(pixels), self._channels) or not values.size:
            raise ModelError(f"a network gives {values.shape} values for {pixels.shape} pixels")
        return values

    def run_bound(self, pixels: Pixels) -> Floats:
        """The same as a call, but faster for small inputs whose shape recurs.

        Each thread keeps buffers that are bound to the session, which spares a call's set-up.
        The values are therefore valid only until the same thread calls this again.
        """
        bound: _Bound | None = getattr(self._per_thread, "bound", None)
        if bound is None or bound.pixels.shape != pixels.shape:
            bound = self._per_thread.bound = self._bind(pixels)
        bound.pixel_bytes[:] = pixels.data.cast("B")  # NumPy's copy would give up the GIL
        self._session.run_with_iobinding(bound.binding)
        return bound.values

    def _bind(self, example: Pixels) -> _Bound:
        pixels, values, binding = np.empty_like(example), self(example), self._session.io_binding()
        binding.bind_input(INPUT, "cpu", 0, np.uint8, pixels.shape, pixels.ctypes.data)
        binding.bind_output(OUTPUT, "cpu", 0, np.float32, values.shape, values.ctypes.data)
        return _Bound(pixels, pixels.data.cast("B"), values, binding)

    def check(self, size: int, shape: tuple[int, int, int]) -> None:
        """Raise a ValueError unless a square image of that size gives finite values of a shape."""
        # Calling `self` would raise a ModelError that does not name the model's file.
        (values,) = self._session.run([OUTPUT], {INPUT: np.zeros((2, size, size, 3), np.uint8)})
        fits = values.shape == (2, *shape) and values.dtype == np.float32
        if not (fits and values.shape[3:] == self._channels and np.isfinite(values).all()):
            raise ValueError(f"a network gives {values.shape[1:]} values, not finite {shape}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.graph, self.threads)


def _reopen_after_fork() -> None:
    """Give a forked child new sessions, as the old ones' threads do not exist in it.

    The old sessions are leaked on purpose: freeing one would wait for its threads for ever.
    """
    for network in _THREADED:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(network._session))
        network._open()


_THREADED: WeakSet[Network] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reopen_after_fork)
