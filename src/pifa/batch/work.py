"""The work on one source. It is the same in the main process, in a worker and on a cluster."""

import hashlib
import os
import pickle
import uuid
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from pifa.batch.sources import Source
from pifa.errors import BoxError, ImageError, ModelError, OptionError, UnwritableError, VideoError
from pifa.models import find_model
from pifa.readers.folders import is_camera
from pifa.storage.files import writing
from pifa.writers.format import Format, Result

if TYPE_CHECKING:
    from pifa.aligner import Aligner

_OF_ONE_SOURCE = ImageError, VideoError, BoxError, UnwritableError, OptionError, MemoryError
_TELL_EVERY = 500  # frames


class Settings(NamedTuple):
    """All that decides the faces."""

    model: str
    """A shipped name, or an absolute path."""
    digest: str
    min_face: float
    view_selection: Literal["3d", "2d"] = "3d"
    smooth: bool = True
    boxes: str | None = None
    """The digest of their file."""


class Job(NamedTuple):
    settings: Settings
    format: Format
    threads: int = 1
    draw: Path | None = None
    draws_one: bool = False
    """Whether `draw` is the one source's drawing, and not a folder."""
    decoder_threads: int = 1


class Entry(NamedTuple):
    """One image's or frame's part of the output."""

    data: bytes
    faces: int
    error: str | None
    share: float = 1.0
    """How much of its source is done."""


def digest_of(model: str) -> str:
    return hashlib.sha256(find_model(model).read_bytes()).hexdigest()


@lru_cache(maxsize=1)
def load_aligner(settings: Settings, threads: int) -> "Aligner":
    from pifa.aligner import Aligner

    if digest_of(settings.model) != settings.digest:
        raise ModelError(f"{settings.model}: a worker has another version of this model")
    return Aligner(
        settings.model, threads, min_face=settings.min_face, view_selection=settings.view_selection
    )


def failure(job: Job, source: Source, error: str, frame: int | None = None) -> Entry:
    return Entry(job.format.encode(Result(source.path, None, [], error, frame)), 0, error)


def entries(job: Job, source: Source) -> Generator[Entry, None, None]:
    """A fault of this one source is its last entry. One that all would meet is raised."""
    aligner, frames = load_aligner(job.settings, job.threads), 0
    if source.error:
        yield failure(job, source, source.error)
        return
    file = source.path if is_camera(source.path) else os.path.join(job.format.folder, source.path)  # noqa: PTH118
    try:
        for entry in (_of_video if source.is_video else _of_image)(job, aligner, source, file):
            yield entry
            frames += 1
    except _OF_ONE_SOURCE as error:
        cause = (
            "there is not enough memory for it" if isinstance(error, MemoryError) else str(error)
        )
        cause = cause.removeprefix(f"{file}: ").removeprefix(f"{source.path}: ")
        yield failure(job, source, f"{source.path}: {cause}", frames or None)


def run_task(job: Job, sources: list[Source], spool: Path) -> list[list[Entry] | Path]:
    """A worker's part: each image's entries, or the file in `spool` that holds a video's."""
    done: list[list[Entry] | Path] = []
    for source in sources:
        if not source.is_video:
            done.append(list(entries(job, source)))
            continue
        done.append(path := spool / uuid.uuid4().hex)
        with writing(path), path.open("xb") as file:
            for i, entry in enumerate(entries(job, source)):
                pickle.dump(entry, file)
                if i % _TELL_EVERY == 0:
                    path.with_suffix(".share").write_text(str(entry.share))
    return done


def spooled(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)
    path.unlink()
    path.with_suffix(".share").unlink()


def spooled_shares(spool: Path) -> float:
    """How many videos' worth of work waits in the spool."""
    return sum(float(own.read_text() or 0) for own in spool.glob("*.share"))


def _of_image(job: Job, aligner: "Aligner", source: Source, file: str) -> Iterator[Entry]:
    from pifa.readers.images import read_image

    pixels = read_image(file).rgb
    if source.boxes and len(source.boxes) > 1:
        raise BoxError("is one image, but its boxes are of several frames")
    faces = aligner(pixels, None if source.boxes is None else next(iter(source.boxes.values()), []))
    if job.draw:
        from pifa.writers.drawing import draw
        from pifa.writers.drawn_files import JPEG_SUFFIXES, save_drawing

        suffix = own if (own := Path(file).suffix).lower() in JPEG_SUFFIXES else ".png"
        save_drawing(draw(pixels, faces), _drawing(job, source, suffix))
    result = Result(
        source.path, pixels.shape[1::-1], faces, None, None, None, file, source.name, pixels
    )
    yield Entry(job.format.encode(result), len(faces), None)


def _of_video(job: Job, aligner: "Aligner", source: Source, file: str) -> Iterator[Entry]:
    from pifa.readers.video import read_video
    from pifa.tracking.tracker import Tracker
    from pifa.writers.drawing import draw
    from pifa.writers.drawn_files import drawn_video

    if not job.format.takes_video:
        raise VideoError("is not an image, and this format labels only image files")
    if source.boxes and None in source.boxes:
        raise BoxError("is a video, so its boxes need a frame column")
    tracker, frames = Tracker(aligner, job.settings.smooth), read_video(file, job.decoder_threads)
    with ExitStack() as stack:
        show = None
        for pixels, time, share, index in frames:
            faces = (
                tracker.update(pixels, time)
                if source.boxes is None
                else aligner(pixels, source.boxes.get(index, []))
            )
            if job.draw:
                show = show or stack.enter_context(
                    drawn_video(_drawing(job, source, ".mp4"), is_camera(file))
                )
                show(draw(pixels, faces), time)
            result = Result(
                source.path,
                pixels.shape[1::-1],
                faces,
                None,
                index,
                time,
                file,
                source.name,
                pixels,
            )
            yield Entry(job.format.encode(result), len(faces), None, share)


def _drawing(job: Job, source: Source, suffix: str) -> Path:
    assert job.draw
    return job.draw if job.draws_one else job.draw / (source.name.removesuffix(suffix) + suffix)
