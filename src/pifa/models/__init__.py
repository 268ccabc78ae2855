"""The shipped weights. Their terms are in WEIGHTS.md, and in each one's card."""

import os
from pathlib import Path

from pifa.errors import ModelError

METHODS = "linear", "fern", "network", "asm"
SHAPE_ONLY = "shape"
"""The method in the card of a file that holds only a shape model."""
OPEN_MODEL = "open"
"""What users' models are made from by default, as its terms allow commercial use."""
CHECKPOINT_SUFFIX = ".checkpoint"


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.pifa"))}


def find_model(source: str | os.PathLike[str]) -> Path:
    """The file that a shipped model's name, or a path, stands for."""
    if not isinstance(source, str | os.PathLike):
        raise ModelError(f"a model must be a name or a path, not {type(source).__name__}")
    shipped = shipped_models()
    if isinstance(source, str) and source in shipped:
        return shipped[source]
    if not os.path.exists(source):  # noqa: PTH110 (Path.exists raises on some names)
        raise ModelError(f"{source}: no such file, nor a shipped model ({', '.join(shipped)})")
    return Path(source)
