"""What every result format is.

Workers encode results, as that takes the time. One process then writes them in order.
"""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import IO, ClassVar, NamedTuple

from pifa.arrays import Pixels
from pifa.face import Face
from pifa.geometry.scheme import Scheme
from pifa.storage.paths import is_stream, path_from
from pifa.writers.fields import MESH_FIELDS, POINT_FIELDS, PointField


class Result(NamedTuple):
    """What was found in one image or frame."""

    source: str
    """The file, as the job or the `Writer` was given it."""
    size: tuple[int, int] | None
    """Its width and height, if it could be read."""
    faces: list[Face]
    """Those that were found, or none if it could not be read."""
    error: str | None = None
    """Why the file, or the rest of it, could not be read."""
    frame: int | None = None
    """The video's frame or the TIFF's page, from 0."""
    time: float | None = None
    """Seconds from the first frame."""


class Origin(NamedTuple):
    """What some formats need to know of the picture behind a result."""

    file: str = ""
    """Its absolute path."""
    name: str = ""
    """What files that are made of it are called: a relative path without a suffix."""
    pixels: Pixels | None = None


class Encoded(NamedTuple):
    """One result, ready to be written."""

    data: bytes
    files: tuple[tuple[str, bytes], ...] = ()
    """The name and content of each face's own file, in a format that has such."""
    staged: Path | None = None
    """Where a blurred copy waits to be moved into place."""


@dataclass(frozen=True)
class Format:
    """A format whose file is a header and then the encoded results, unless it is a `Document`."""

    scheme: Scheme
    place: Path | None
    """The absolute path of the output, or None for the standard output."""
    overwrite: bool = False
    working_folder: Path = field(default_factory=Path.cwd)
    """What relative paths start from, wherever a worker runs."""

    name: ClassVar[str]
    extra: ClassVar[str | None] = None
    """The extra that must be installed for it."""
    takes_video: ClassVar[bool] = True

    @property
    def target(self) -> Path | None:
        """The file or device that the encoded results are for."""
        return self.place

    @property
    def file(self) -> Path | None:
        """The target, if it is an ordinary file, which can be replaced and read back."""
        return None if self.target is None or is_stream(self.target) else self.target

    @property
    def main_file(self) -> Path | None:
        """The file beside which the output's lock and its record are kept."""
        return self.file

    @property
    def header(self) -> bytes:
        return b""

    @property
    def file_bytes(self) -> int:
        """Roughly how large each face's own file is."""
        return 0

    def options(self) -> dict[str, object]:
        """All of the format that decides what is written."""
        common = {option.name for option in fields(Format)}
        added = [option for option in fields(self) if option.name not in common]
        return {"format": self.name} | {option.name: getattr(self, option.name) for option in added}

    def encode(self, result: Result, origin: Origin) -> Encoded:
        raise NotImplementedError


@dataclass(frozen=True)
class EveryField(Format):
    """A format that holds all of a face, and so can be read back."""

    mesh: bool = False
    """Whether the mesh is written too, which makes a file four times as large."""

    @property
    def point_fields(self) -> tuple[PointField, ...]:
        return POINT_FIELDS + MESH_FIELDS * self.mesh


class Document(Format):
    """A format whose file is valid only when it is whole. Its results wait until the end."""

    def assemble(self, results: IO[bytes], document: IO[bytes]) -> None:
        """Write the document from all the encoded results, which follow one another."""
        raise NotImplementedError

    def photo_path(self, origin: Origin) -> str:
        """A label file names its photos from its own folder."""
        return path_from(self.file.parent if self.file else self.working_folder, origin.file)
