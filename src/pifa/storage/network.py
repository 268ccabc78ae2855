"""ONNX networks that take (n,H,W,3) uint8 pixels.

A network gives (n,h,w,C) float32 values, or two (n,h,w,C) uint8 feature maps, or both.
"""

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
MAPS = "shallow", "deep"

# `import pifa` prevents all telemetry, unless ONNX Runtime was imported first. In that case this
# still stops the events about models and runs.
onnxruntime.disable_telemetry_events()


class _Bound(NamedTuple):
    """One thread's input and output buffers, and their binding to a session."""

    pixels: Pixels
    pixel_bytes: memoryview
    outputs: list[np.ndarray]
    binding: Any


class Network:
    """A graph and its session. Threads may share one."""

    def __init__(self, graph: bytes, threads: int = 1) -> None:
        check_graph(graph)
        self.graph, self.threads = graph, threads
        self._open()
        stated = self._session.get_outputs()
        self._names = [output.name for output in stated]
        self._channels = [tuple(output.shape[3:]) for output in stated]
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
        """The values alone."""
        return self.run(pixels)[0]

    def run(self, pixels: Pixels) -> list[np.ndarray]:
        """All that it gives."""
        try:
            outputs: list[np.ndarray] = self._session.run(self._names, {INPUT: pixels})
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise ModelError(f"a network fails on {pixels.shape} pixels: {error}") from error
        # Kernels check no bounds, so values of any other shape must not reach them.
        for given, channels in zip(outputs, self._channels, strict=True):
            if (len(given), given.shape[3:]) != (len(pixels), channels) or not given.size:
                raise ModelError(f"a network gives {given.shape} values for {pixels.shape} pixels")
        return outputs

    def run_bound(self, pixels: Pixels) -> list[np.ndarray]:
        """The same as `run`, but faster for small inputs whose shape recurs.

        Each thread keeps buffers that are bound to the session, which spares a call's set-up.
        The outputs are therefore valid only until the same thread calls this again.
        """
        bound: _Bound | None = getattr(self._per_thread, "bound", None)
        if bound is None or bound.pixels.shape != pixels.shape:
            bound = self._per_thread.bound = self._bind(pixels)
        bound.pixel_bytes[:] = pixels.data.cast("B")  # NumPy's copy would give up the GIL
        self._session.run_with_iobinding(bound.binding)
        return bound.outputs

    def _bind(self, example: Pixels) -> _Bound:
        pixels, outputs = np.empty_like(example), self.run(example)
        binding = self._session.io_binding()
        binding.bind_input(INPUT, "cpu", 0, np.uint8, pixels.shape, pixels.ctypes.data)
        for name, array in zip(self._names, outputs, strict=True):
            binding.bind_output(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
        return _Bound(pixels, pixels.data.cast("B"), outputs, binding)

    def check(self, size: int, shape: tuple[int, int, int] | None, has_maps: bool = False) -> int:
        """Raise a ValueError unless a square image of that size gives what is expected.

        That is finite values of a shape, if there is one, and the maps. Returns their channels.
        """
        if self._names != ([OUTPUT] if shape else []) + ([*MAPS] if has_maps else []):
            raise ValueError("a network does not have the outputs that the card says")
        # Calling `run` would raise a ModelError that does not name the model's file.
        outputs = self._session.run(self._names, {INPUT: np.zeros((2, size, size, 3), np.uint8)})
        is_as_stated = [given.shape[3:] for given in outputs] == self._channels
        if shape:
            values = outputs.pop(0)
            fits = values.shape == (2, *shape) and values.dtype == np.float32
            if not (fits and is_as_stated and np.isfinite(values).all()):
                raise ValueError(f"a network gives {values.shape[1:]} values, not finite {shape}")
        if not (is_as_stated and all(m.ndim == 4 and m.dtype == np.uint8 for m in outputs)):
            raise ValueError("a network's feature maps are not grids of bytes")
        return sum(features.shape[3] for features in outputs)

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
