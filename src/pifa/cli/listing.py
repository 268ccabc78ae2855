"""A job's inputs, and what can be refused before any work is done."""

import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pifa.batch.finding import STDIN, InputFinder, PassedOver
from pifa.batch.job import Job
from pifa.batch.sources import Sources
from pifa.cli.messages import say
from pifa.errors import BoxError, OptionError, OutputError
from pifa.readers.box_files import BoxFile
from pifa.readers.folders import VIDEO_SUFFIXES
from pifa.storage.files import make_folder
from pifa.storage.paths import is_same_file, is_within, real_path, size_and_time
from pifa.writers.copies import Copies
from pifa.writers.drawn_files import is_drawing
from pifa.writers.face_files import FaceFiles
from pifa.writers.live_link import LiveLink
from pifa.writers.per_face import Crops, Meshes, OneFile, PerFace

_DRAWING_SUFFIXES = ".jpg", ".jpeg", ".png"


class Listing(NamedTuple):
    job: Job
    """With what only the inputs tell."""
    sources: Sources
    passed_over: PassedOver


def list_sources(
    job: Job, inputs: list[str], box_file: Path | None, face_files: FaceFiles | None
) -> Listing:
    boxes, format = BoxFile(box_file) if box_file else None, job.format
    own_folder = None
    if isinstance(format, Crops | Copies | Meshes) and not isinstance(format, OneFile):
        own_folder = format.folder

    def is_output(path: str) -> bool:
        if own_folder and face_files and _is_in(own_folder, path) and face_files.recorded(path):
            return True
        return job.draw is not None and _is_in(job.draw, path) and is_drawing(path)

    finder = InputFinder(format.takes_video, is_output)
    sources = Sources(finder.find(inputs), boxes, keep_suffixes=isinstance(format, Copies))
    if not sources.count:
        raise OptionError("stdin names no file")
    if isinstance(format, Copies) and sources.cameras:
        raise OptionError("a camera cannot be blurred. Record a file first")
    if isinstance(format, OneFile) and sources.count > 1:
        kind = format.name
        raise OptionError(
            f"several images need a folder for their .{kind} files, and --format {kind}"
        )
    if isinstance(format, LiveLink) and sources.count > 1:
        raise OptionError("a Live Link file is one take. Give one video at a time")
    if job.draw or isinstance(format, PerFace):
        sources.keep_names_apart(keep_folders=STDIN in inputs)
    if own_folder:
        kind = format.kind if isinstance(format, Meshes) else format.name
        _refuse_inputs_in(own_folder, sources, kind)
    elif format.main_file and format.main_file.exists():
        _refuse_input_as_output(format.main_file, sources, job.options.model)
    if boxes:
        _check_boxes(boxes)
        job = job._replace(options=job.options._replace(boxes_sha256=boxes.digest))
    return Listing(_with_drawings(job, sources), sources, finder.passed_over)


def _is_in(folder: Path, file: str) -> bool:
    if os.path.islink(file):  # noqa: PTH114 (a million `Path`s would take seconds)
        file = real_path(file)
    return _is_folder_in(folder, os.path.dirname(file))  # noqa: PTH120


@lru_cache
def _is_folder_in(folder: Path, inner: str) -> bool:
    return is_within(inner, folder)


def _refuse_inputs_in(folder: Path, sources: Sources, kind: str) -> None:
    """A crop, a copy or a texture has its photo's name, and must never take its place."""
    for source in sources:
        if source.size is not None and not source.error and _is_in(folder, source.path):
            raise OutputError(
                f"{folder}: holds {source.path}. Give the {kind} a folder of their own"
            )


def _refuse_input_as_output(output: Path, sources: Sources, model: str) -> None:
    size = size_and_time(output).size
    for path in [model, *(source.path for source in sources if source.size == size)]:
        if is_same_file(path, output):
            raise OutputError(f"{output}: is also an input, {path}. Give the output another name")


def _check_boxes(boxes: BoxFile) -> None:
    if unused := boxes.unused:
        if not boxes.used:
            raise BoxError(f"{boxes.path}: names none of the inputs. Its first is {unused[0]}")
        say(f"{boxes.path}: {len(unused):,} of its files are not inputs, such as {unused[0]}")


def _with_drawings(job: Job, sources: Sources) -> Job:
    """Decide whether `--draw` names a folder, or the one source's drawing."""
    if job.draw is None:
        return job
    suffix = "" if job.draw.is_dir() else job.draw.suffix.lower()
    suitable = (".mp4",) if sources.videos else (".mp4", *_DRAWING_SUFFIXES)
    if sources.count == 1 and suffix in suitable:
        return job._replace(draws_one=True)
    if suffix in (*_DRAWING_SUFFIXES, *VIDEO_SUFFIXES):
        raise OptionError(
            "--draw takes a folder, an .mp4 for one video, or a .jpg or .png for one image"
        )
    make_folder(job.draw)
    if not os.access(job.draw, os.W_OK):
        raise OutputError(f"{job.draw}: cannot be written to")
    return job
