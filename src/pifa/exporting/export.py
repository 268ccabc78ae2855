"""The entry point: from a model to its two files."""

import os
from contextlib import ExitStack
from pathlib import Path

from pifa.aligner import checked_min_score
from pifa.cascade.network import NetworkRegressor
from pifa.detection.detector import MIN_SCORE
from pifa.errors import ModelError, OutputError
from pifa.extras import require_extra
from pifa.model import Model
from pifa.storage.files import make_folder, refuse_existing, replacing
from pifa.storage.locks import locked

DETECTOR_FILE, ALIGNER_FILE = "detector.onnx", "aligner.onnx"


def export(
    model: str | os.PathLike[str] | Model,
    folder: str | os.PathLike[str],
    *,
    min_score: float = MIN_SCORE,
    overwrite: bool = False,
) -> tuple[Path, Path]:
    """Write a network model as two ONNX files, for C++, phones and browsers.

    This needs the `export` extra. The files need only an ONNX runtime.

    Args:
        model: A name from `pifa models`, the path of a model file, or a `Model`.
        folder: Where to write `detector.onnx` and `aligner.onnx`. It is made if it is missing.
        min_score: As `Aligner`'s. It is fixed in the files.
        overwrite: Whether to replace those files if they exist. Neither is replaced until both
            new ones are whole.

    Returns:
        The paths of the detector and of the aligner.

    Raises:
        ModelError: The model is unknown or damaged, or is not made of networks.
        OptionError: `min_score` is out of range, or the extra is not installed.
        OutputError: A file exists, or cannot be written.
    """
    min_score = checked_min_score(min_score)
    loaded = model if isinstance(model, Model) else Model.load(model)
    regressors = () if loaded.method == "asm" else loaded.cascade.regressors
    layers = [layer for layer in regressors if isinstance(layer, NetworkRegressor)]
    if not layers or len(layers) < len(regressors):
        source = "" if isinstance(model, Model) else f"{model}: "
        raise ModelError(
            f"{source}only networks can be exported, and its method is {loaded.method}"
        )
    require_extra("export", "exporting")
    paths = Path(folder, DETECTOR_FILE), Path(folder, ALIGNER_FILE)
    make_folder(Path(folder))
    with locked(paths[0]):
        for path in paths:
            refuse_existing(path, overwrite, "or overwrite it (--overwrite)")
            if path.exists() and not path.is_file():  # it would be replaced by a file
                raise OutputError(f"{path}: is a device or a pipe, and must be a file")

        from pifa.exporting.graphs import aligner_graph, detector_graph

        graphs = detector_graph(loaded, min_score), aligner_graph(loaded, layers, min_score)
        with ExitStack() as unfinished:
            for path, graph in zip(paths, graphs, strict=True):
                unfinished.enter_context(replacing(path)).write_bytes(graph)
    return paths
