"""The work on one source. It is the same in the main process, in a worker and on a cluster."""

import os
import uuid
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from pifa.batch.job import Entry, FaceOptions, Job, failure, sha256_of
from pifa.batch.source import Source
from pifa.errors import BoxError, ImageError, ModelError, OptionError, UnwritableError, VideoError
from pifa.face import Face
from pifa.readers.folders import is_camera
from pifa.readers.media import MediaFrame, read_media
from pifa.writers.copies import Copies, CopyCells
from pifa.writers.format import Origin, Result

if TYPE_CHECKING:
    from pifa.aligner import Aligner

_FAULTS_OF_ONE_SOURCE = ImageError, VideoError, BoxError, UnwritableError, OptionError, MemoryError


@lru_cache(maxsize=1)
def load_aligner(options: FaceOptions, threads: int) -> "Aligner":
    from pifa.aligner import Aligner

    if sha256_of(options.model) != options.model_sha256:
        raise ModelError(f"{options.model}: a worker has another version of this model")
    return Aligner(
        options.model,
        threads,
        min_face=options.min_face,
        min_score=options.min_score,
        view_selection=options.view_selection,
    )


def entries(job: Job, source: Source) -> Generator[Entry, None, None]:
    """A fault of this one source is its last entry. One that all would meet is raised."""
    aligner, entry = load_aligner(job.options, job.threads), None
    if source.error:
        yield failure(job, source, source.error)
        return
    file = source.path
    if not is_camera(file):
        file = os.path.join(job.format.working_folder, file)  # noqa: PTH118 (it keeps the spelling)
    good_entries = _copy_entries if isinstance(job.format, Copies) else _good_entries
    try:
        with closing(good_entries(job, aligner, source, file)) as good:
            for entry in good:
                yield entry
    except _FAULTS_OF_ONE_SOURCE as error:
        cause = "there is not enough memory for it" if isinstance(error, MemoryError) else error
        cause = str(cause).removeprefix(f"{file}: ").removeprefix(f"{source.path}: ")
        yield failure(job, source, f"{source.path}: {cause}", after=entry)


def _good_entries(
    job: Job, aligner: "Aligner", source: Source, file: str
) -> Generator[Entry, None, None]:
    from pifa.face_builder import set_camera

    find_faces = _face_finder(job, aligner, source)
    with ExitStack() as stack:
        draw = _drawer(job, source, stack) if job.draw else None
        for frame in read_media(file, job.decoder_threads):
            if frame.number is not None and not job.format.takes_video:
                raise VideoError("has several frames or pages, and this format labels only stills")
            faces = find_faces(frame)
            height, width = frame.pixels.shape[:2]
            set_camera(faces, job.options.camera_of((width, height), frame.lens))
            result = Result(
                source.path, (width, height), faces, frame=frame.number, time=frame.time
            )
            encoded = job.format.encode(result, Origin(file, source.name, frame.pixels))
            if draw:
                draw(frame, faces)
            yield Entry(encoded, len(faces), frame=frame.number, time=frame.time, share=frame.share)


def _copy_entries(
    job: Job, aligner: "Aligner", source: Source, file: str
) -> Generator[Entry, None, None]:
    """Those of `pifa blur`. Only the last one has the copy, so no part of one is ever put out."""
    from pifa.blurring.files import blur_file
    from pifa.blurring.heads import Heads

    format = job.format
    assert isinstance(format, Copies)
    heads, staged = Heads(aligner, format.margin), format.staging / uuid.uuid4().hex
    try:
        with closing(blur_file(file, staged, heads, format.style)) as shares:
            for share in shares:
                yield Entry(None, faces=0, share=share)
    except BaseException:
        staged.unlink(missing_ok=True)
        raise
    cells = CopyCells(source.path, source.name, faces=heads.count, frames=heads.pictures)
    yield Entry(format.encode_copy(cells, staged), heads.count)


def _face_finder(
    job: Job, aligner: "Aligner", source: Source
) -> Callable[[MediaFrame], list[Face]]:
    """By the given boxes, or else by tracking in a video and by a search in any other picture."""
    tracker = None

    def find_faces(frame: MediaFrame) -> list[Face]:
        nonlocal tracker
        if source.boxes is not None:
            return aligner(frame.pixels, _boxes_for(source, frame))
        if frame.time is None:
            return aligner(frame.pixels)
        if tracker is None:
            from pifa.tracking.tracker import Tracker

            tracker = Tracker(aligner, job.options.smooth)
        return tracker.update(frame.pixels, frame.time)

    return find_faces


def _boxes_for(source: Source, frame: MediaFrame) -> list[list[float]]:
    by_frame = source.boxes or {}
    if frame.number is None:
        if len(by_frame) > 1:
            raise BoxError("is one image, but its boxes are of several frames")
        return next(iter(by_frame.values()), [])
    if None in by_frame:
        raise BoxError("has several frames or pages, so its boxes need a frame column")
    return by_frame.get(frame.number, [])


def _drawer(job: Job, source: Source, stack: ExitStack) -> Callable[[MediaFrame, list[Face]], None]:
    """What draws each of a source's pictures. A video's file is finished with the stack."""
    from pifa.writers.drawing import draw
    from pifa.writers.drawn_files import JPEG_SUFFIXES, drawn_video, save_drawing

    add_to_video = None

    def draw_frame(frame: MediaFrame, faces: list[Face]) -> None:
        nonlocal add_to_video
        drawing = draw(frame.pixels, faces, job.show)
        if frame.time is None:
            suffix = Path(source.path).suffix
            path = _drawing_path(job, source, suffix if suffix.lower() in JPEG_SUFFIXES else ".png")
            page = "" if frame.number is None else f"-page{frame.number}"
            save_drawing(drawing, path.with_stem(path.stem + page))
            return
        if add_to_video is None:
            path = _drawing_path(job, source, ".mp4")
            add_to_video = stack.enter_context(drawn_video(path, live=is_camera(source.path)))
        add_to_video(drawing, frame.time)

    return draw_frame


def _drawing_path(job: Job, source: Source, suffix: str) -> Path:
    assert job.draw
    if not job.draws_one:
        return job.draw / (source.name.removesuffix(suffix) + suffix)
    # Only now is it known whether a GIF, say, is a still or a video.
    suits = (job.draw.suffix.lower() == ".mp4") == (suffix == ".mp4")
    return job.draw if suits else job.draw.with_suffix(suffix)
