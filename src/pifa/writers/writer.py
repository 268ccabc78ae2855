"""Choosing a format, opening its file, and the public `Writer`."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from pifa.errors import OptionError, OutputError
from pifa.extras import require_extra
from pifa.face import Face
from pifa.geometry.scheme import BUILT_IN, Scheme
from pifa.storage.files import make_folder, refuse_existing, writing
from pifa.writers.coco import Coco
from pifa.writers.dlib import DlibXml
from pifa.writers.format import Format, Put, Result
from pifa.writers.jsonl import JsonLines
from pifa.writers.openface import OpenFace
from pifa.writers.per_face import OnePts, Pts
from pifa.writers.table import Csv, Parquet

FORMATS: dict[str, type[Format]] = {
    "jsonl": JsonLines,
    "csv": Csv,
    "parquet": Parquet,
    "pts": Pts,
    "coco": Coco,
    "dlib": DlibXml,
    "openface": OpenFace,
}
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
    if (name := name or _BY_SUFFIX.get(suffix)) not in FORMATS:
        cause = (
            f"the format {name!r} is unknown" if name else f"{path}: its extension tells no format"
        )
        raise OptionError(f"{cause}. Name one of {', '.join(FORMATS)}")
    kind = OnePts if (name, suffix) == ("pts", ".pts") else FORMATS[name]
    if kind is Pts and path is None:
        raise OptionError("pts files need a folder: give one with --output")
    if kind.extra:
        require_extra(kind.extra, f"writing {name}")
    return kind(scheme, path and path.absolute(), overwrite)


@contextmanager
def opened(format: Format, keep: int | None = None) -> Iterator[Put]:
    """What takes encoded results. With `keep`, they follow so many bytes of the existing file."""
    path = format.stream
    with writing(path or "the standard output"), ExitStack() as stack:
        file = sys.stdout.buffer
        if path:
            make_folder(path.parent)
            file = stack.enter_context(path.open("wb" if keep is None else "ab"))
            if keep is not None:
                file.truncate(keep)
        stack.callback(file.flush)
        join = stack.enter_context(format.joining(file, not keep))

        def put(data: bytes) -> None:
            with writing(path or "the standard output"):
                join(data)
                file.flush()  # for whoever reads along, and for a resume

        yield put


class Writer:
    """Writes results to a file as they come. Use it in a `with` block, or `close` it.

    Args:
        path: the file or, for "pts", the folder.
        format: "jsonl", "csv", "parquet", "pts", "coco", "dlib" or "openface". By default the
            path's extension tells: .json is COCO's, and .xml dlib's.
        scheme: the faces', if the model's is not the usual 68 points.
        overwrite: whether files that exist may be replaced.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        *,
        scheme: Scheme | None = None,
        overwrite: bool = False,
    ) -> None:
        self._format = choose_format(
            Path(path), format, scheme or Scheme.built_in(BUILT_IN), overwrite
        )
        refuse_existing(self._format.stream, overwrite, "or overwrite=True")
        self._stack = ExitStack()
        self._named: dict[str, str] = {}
        self._put: Put | None = self._stack.enter_context(opened(self._format))

    def write(
        self,
        source: str | os.PathLike[str],
        faces: Face | Sequence[Face],
        *,
        size: tuple[int, int] | None = None,
        frame: int | None = None,
        time: float | None = None,
    ) -> None:
        """One image's faces, or one frame's. `size` is width and height: by default, the file's."""
        from pifa.readers.images import read_layout

        path, faces = Path(source), [faces] if isinstance(faces, Face) else list(faces)
        if self._put is None:
            raise OutputError(f"{self._format.place}: is closed")
        if any(face.scheme.names != self._format.scheme.names for face in faces):
            raise OptionError("these faces have other points: give Writer their scheme")
        if frame is not None and not self._format.takes_video:
            raise OptionError("this format labels image files, and cannot hold a video's frames")
        if size is None and frame is None:
            size = read_layout(path).upright_size
        if size is None or len(size) != 2:
            raise OptionError(f"size must be the frame's width and height, not {size!r}")
        file = str(path.absolute())
        if isinstance(self._format, Pts) and self._named.setdefault(path.stem, file) != file:
            raise OutputError(
                f"{source}: its labels would replace those of {self._named[path.stem]}"
            )
        when = None if frame is None else int(frame), None if time is None else float(time)
        result = Result(
            os.fspath(source), (int(size[0]), int(size[1])), faces, None, *when, file, path.stem
        )
        self._put(self._format.encode(result))

    def close(self) -> None:
        self._put = None
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
