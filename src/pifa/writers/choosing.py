"""Choosing a result format."""

from pathlib import Path

from pifa.errors import OptionError
from pifa.extras import require_extra
from pifa.geometry.scheme import Scheme
from pifa.writers.coco import Coco
from pifa.writers.dlib import DlibXml
from pifa.writers.format import EveryField, Format
from pifa.writers.jsonl import JsonLines
from pifa.writers.live_link import LiveLink
from pifa.writers.openface import OpenFace
from pifa.writers.per_face import Glb, Meshes, Obj, OneGlb, OneObj, OnePts, PerFace, Pts
from pifa.writers.table import Csv, Parquet

_BY_NAME: dict[str, type[Format]] = {
    kind.name: kind
    for kind in (JsonLines, Csv, Parquet, Pts, Coco, DlibXml, OpenFace, LiveLink, Glb, Obj)
}
_FOR_ONE_PHOTO: dict[str, type[Format]] = {"pts": OnePts, "glb": OneGlb, "obj": OneObj}
_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".parquet": "parquet",
    ".pts": "pts",
    ".json": "coco",
    ".xml": "dlib",
    ".glb": "glb",
    ".obj": "obj",
}


def choose_format(
    path: Path | None, name: str | None, scheme: Scheme, overwrite: bool, mesh: bool = False
) -> Format:
    """By its name, or else by the path's extension. No path stands for the standard output."""
    suffix = path.suffix.lower() if path else ".jsonl"
    if (name := name or _BY_SUFFIX.get(suffix)) not in _BY_NAME:
        cause = (
            f"the format {name!r} is unknown" if name else f"{path}: its extension tells no format"
        )
        raise OptionError(f"{cause}. Name one of {', '.join(_BY_NAME)}")
    kind = _BY_NAME[name]
    if issubclass(kind, PerFace) and path is None:
        raise OptionError(f"{name} files need a folder: give one with --output")
    if issubclass(kind, PerFace) and suffix == f".{name}":
        kind = _FOR_ONE_PHOTO[name]
    if kind.extra:
        require_extra(kind.extra, f"writing {name}")
    place = path and path.absolute()
    if issubclass(kind, EveryField):
        return kind(scheme, place, overwrite, mesh=mesh)
    if mesh and not issubclass(kind, Meshes):
        raise OptionError(f"{name} cannot hold the mesh. Write jsonl, csv, parquet, glb or obj")
    return kind(scheme, place, overwrite)
