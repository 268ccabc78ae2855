"""The packages that only some features need."""

from importlib.util import find_spec

from pifa.errors import OptionError

_MODULES = {
    "cluster": ("distributed",),
    "export": ("torch", "onnx", "onnxscript"),
    "heic": ("pillow_heif",),
    "parquet": ("pyarrow",),
    "scans": ("trimesh",),
    "train": ("torch", "onnx"),
    "video": ("av",),
}


def require_extra(extra: str, purpose: str) -> None:
    if not all(map(find_spec, _MODULES[extra])):
        raise OptionError(f'{purpose} needs an extra: pip install ".[{extra}]" in a clone of pifa')
