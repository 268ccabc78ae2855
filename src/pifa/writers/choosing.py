"""Choosing a result format."""

from pathlib import Path

from pifa.errors import OptionError
from pifa.extras import require_extra
from pifa.geometry.scheme import Scheme
from pifa.writers.coco import Coco
from pifa.writers.dlib import DlibXml
from pifa.writers.format import Format
from pifa.writers.jsonl import JsonLines
from pifa.writers.openface import OpenFace
from pifa.writers.per_face import OnePts, Pts
from pifa.writers.table import Csv, Parquet

_BY_NAME = {kind.name: kind for kind in (JsonLines, Csv, Parquet, Pts, Coco, DlibXml, OpenFace)}
_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".parquet": "parquet",
    ".pts": "pts",
    ".json": "coco",
    ".xml": "dlib",
}


def choose_format(path: Path | None, name: str | None, scheme: Scheme, overwrite: bool) -> Format:
    """By its name, or else by the path's extension. No path stands for the standard output."""
    suffix = path.suffix.lower() if path else ".jsonl"
    if (name := name or _BY_SUFFIX.get(suffix)) not in _BY_NAME:
        cause = (
            f"the format {name!r} is unknown" if name else f"{path}: its extension tells no format"
        )
        raise OptionError(f"{cause}. Name one of {', '.join(_BY_NAME)}")
    kind = OnePts if (name, suffix) == ("pts", ".pts") else _BY_NAME[name]
    if kind is Pts and path is None:
        raise OptionError("pts files need a folder: give one with --output")
    if kind.extra:
        require_extra(kind.extra, f"writing {name}")
    return kind(scheme, path and path.absolute(), overwrite)
