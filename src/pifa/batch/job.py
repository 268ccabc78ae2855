"""What a job is to do, and what comes of it. Both travel between processes."""

import hashlib
from pathlib import Path
from typing import Literal, NamedTuple

from pifa.batch.source import Source
from pifa.camera import Camera, camera_for
from pifa.errors import OptionError
from pifa.models import find_model
from pifa.storage.paths import path_from
from pifa.version import VERSION
from pifa.writers.fields import POINT_FIELDS
from pifa.writers.format import Encoded, Format, Origin, Result
from pifa.writers.measures import Measures


class FaceOptions(NamedTuple):
    """All that decides the faces. The names are those of the commands' options."""

    model: str
    """A shipped name, or an absolute path."""
    model_sha256: str
    min_face: float
    min_score: float
    view_selection: Literal["3d", "2d"] = "3d"
    smooth: bool = True
    boxes_sha256: str | None = None
    camera: str | None = None
    """fx, fy, cx and cy, between commas."""
    fov: float | None = None

    def camera_of(self, size: tuple[int, int], lens: float | None) -> Camera:
        """For a picture of this size, whose file states this `Picture.lens`."""
        if self.camera is None:
            return camera_for(size, lens) if self.fov is None else Camera.from_fov(self.fov, size)
        if self.fov is not None:
            raise OptionError("give either --camera or --fov")
        try:
            fx, fy, cx, cy = map(float, self.camera.split(","))
        except ValueError:
            raise OptionError(
                f"--camera must be FX,FY,CX,CY in pixels, not {self.camera!r}"
            ) from None
        return Camera(fx, fy, cx, cy)


class Job(NamedTuple):
    options: FaceOptions
    format: Format
    threads: int = 1
    draw: Path | None = None
    draws_one: bool = False
    """Whether `draw` is the one source's drawing, and not a folder."""
    decoder_threads: int = 1
    show: tuple[str, ...] = ("points",)
    """What the drawings show."""

    def settings(self) -> dict[str, object]:
        """All that decides the output, for its record."""
        options = self.options._asdict() | self.format.options()
        fields = [*(field.name for field in POINT_FIELDS), *Measures._fields]
        draw = self.draw and path_from(self.format.working_folder, self.draw)
        return {
            "pifa": VERSION,
            **options,
            "draw": draw,
            "show": ",".join(self.show),
            "fields": fields,
        }


class Entry(NamedTuple):
    """One image's or frame's part of the output."""

    encoded: Encoded | None
    """None in an entry that only tells the progress."""
    faces: int
    error: str | None = None
    frame: int | None = None
    time: float | None = None
    share: float = 1.0
    """How much of its source is done."""


def failure(job: Job, source: Source, error: str, after: Entry | None = None) -> Entry:
    """A source's last entry. After a frame, it has the next frame's number and the same time."""
    result = Result(source.path, size=None, faces=[], error=error)
    if after and after.frame is not None:
        result = result._replace(frame=after.frame + 1, time=after.time)
    return Entry(job.format.encode(result, Origin()), faces=0, error=error)


def sha256_of(model: str) -> str:
    return hashlib.sha256(find_model(model).read_bytes()).hexdigest()
