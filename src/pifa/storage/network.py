"""ONNX networks that take (n,H,W,3) uint8 pixels and give (n,h,w,C) float32 values."""

import ctypes
import os
import threading
from typing import Any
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


class Network:
    """A graph and its session. Threads may share one."""

    def __init__(self, graph: bytes, threads: int = 1) -> None:
        check_graph(graph)
        self.graph, self.threads = graph, threads
        self._open()
        self._channels = tuple(self._session.get_outputs()[0].shape[3:])
        if threads > 1:
            _THREADED.add(self)

    def _open(self) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 4  # faults are raised, and need not be printed too
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.load_model_format", "ONNX")  # as it was checked
        self._session = onnxruntime.InferenceSession(
            self.graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
        self._buffers = threading.local()

    def __call__(self, pixels: Pixels) -> Floats:
        try:
            values: Floats = self._session.run([OUTPUT], {INPUT: pixels})[0]
        except Exception as error:  # ONNX Runtime's share no narrower base
            raise ModelError(f"a network fails on {pixels.shape} pixels: {error}") from error
        # Kernels would read past the end of any others.
        if (len(values), values.shape[3:]) != (len(pixels), self._channels) or not values.size:
            raise ModelError(f"a network gives {values.shape} values for {pixels.shape} pixels")
        return values

    def run_bound(self, pixels: Pixels) -> Floats:
        """The same, for small inputs of a shape that recurs, where a call's set-up counts."""
        own = self._buffers.__dict__
        if "input" not in own or own["input"].shape != pixels.shape:
            source = np.empty_like(pixels)
            target = self(pixels)
            binding = self._session.io_binding()
            binding.bind_input(INPUT, "cpu", 0, np.uint8, source.shape, source.ctypes.data)
            binding.bind_output(OUTPUT, "cpu", 0, np.float32, target.shape, target.ctypes.data)
            own.update(input=source, bytes=source.data.cast("B"), output=target, binding=binding)
        own["bytes"][:] = pixels.data.cast("B")  # NumPy's copy would give up the GIL
        self._session.run_with_iobinding(own["binding"])
        values: Floats = own["output"].copy()
        return values

    def check(self, size: int, *shapes: tuple[int, int, int]) -> None:
        """Raise a ValueError unless a square image gives finite values of one of these shapes."""
        # Not by calling `self`, whose ModelError would not name the file.
        (values,) = self._session.run([OUTPUT], {INPUT: np.zeros((2, size, size, 3), np.uint8)})
        fits = values.shape in [(2, *shape) for shape in shapes] and values.dtype == np.float32
        if not (fits and values.shape[3:] == self._channels and np.isfinite(values).all()):
            raise ValueError(f"a network gives {values.shape[1:]} values, not finite {shapes[0]}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.graph, self.threads)


def _reopen_after_fork() -> None:
    """A session's threads are gone in the child. Freeing it would wait for them for ever."""
    for network in _THREADED:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(network._session))
        network._open()


_THREADED: WeakSet[Network] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reopen_after_fork)
