"""The public `Writer`."""

import os
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from pifa.errors import OptionError, OutputError
from pifa.face import Face, checked_faces
from pifa.geometry.scheme import BUILT_IN, Scheme
from pifa.storage.files import refuse_existing
from pifa.storage.interrupts import uninterrupted
from pifa.writers.choosing import choose_format
from pifa.writers.claim import claiming
from pifa.writers.format import Origin, Result
from pifa.writers.output import Output
from pifa.writers.per_face import Meshes
from pifa.writers.record import record_path


class Writer:
    """Writes results to a file as they come. Use it in a `with` block, or `close` it.

    Args:
        path: the file or, for "pts", "glb" and "obj", the folder.
        format: "jsonl", "csv", "parquet", "pts", "coco", "dlib", "openface", "livelink", "glb" or
            "obj". By default the path's extension tells: .json is COCO's, and .xml dlib's.
        scheme: the faces' scheme, if the model's is not the usual 68 points.
        mesh: whether JSON lines, CSV or Parquet hold the mesh too.
        overwrite: whether files that exist may be replaced. They stay if the `with` block fails
            before its first `write`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        *,
        scheme: Scheme | None = None,
        mesh: bool = False,
        overwrite: bool = False,
    ) -> None:
        scheme = scheme or Scheme.built_in(BUILT_IN)
        self._format = choose_format(Path(path), format, scheme, overwrite, mesh)
        self._photos_by_stem: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._files_written: set[str] = set()
        with ExitStack() as stack:
            claim = stack.enter_context(claiming(self._format, needs_record=False))
            self._record, self._face_files = claim.record, claim.face_files
            refuse_existing(self._format.target, overwrite, "or overwrite=True")
            if claim.record and claim.face_files:
                stack.callback(claim.face_files.report_left_behind)
                stack.callback(claim.record.commit)
            self._output = stack.enter_context(closing(Output(self._format)))
            if not (self._format.file and self._format.file.exists()):
                self._begin()
            # A Writer that nobody closes is finished when it is dropped, or when Python exits.
            self._finish = weakref.finalize(self, _close_in_process, stack.pop_all(), os.getpid())

    def write(
        self,
        source: str | os.PathLike[str],
        faces: Face | Sequence[Face],
        *,
        size: tuple[int, int] | None = None,
        frame: int | None = None,
        time: float | None = None,
    ) -> None:
        """Add the faces of one image or frame.

        Args:
            source: the photo or the video.
            faces: what was found in it, which may be nothing.
            size: the picture's width and height. By default they are read from the file.
            frame: in a video, the frame's number from 0.
            time: in a video, the seconds from its first frame.
        """
        from pifa.readers.images import read_image, read_orientation

        path, faces = Path(source), checked_faces(faces)
        if not self._finish.alive:
            raise OutputError(f"{self._format.place}: is closed")
        if any(face.scheme.names != self._format.scheme.names for face in faces):
            raise OptionError("these faces have other points: give Writer their scheme")
        if frame is not None and not self._format.takes_video:
            raise OptionError("this format labels image files, and cannot hold a video's frames")
        if frame is not None and isinstance(self._format, Meshes):
            raise OptionError("a frame's mesh needs its pixels: use pifa.save_mesh")
        if size is None and frame is None:
            size = read_orientation(path).upright_size
        if size is None or len(size) != 2:
            raise OptionError(f"size must be the frame's width and height, not {size!r}")

        width, height = size
        result = Result(
            source=os.fspath(source),
            size=(int(width), int(height)),
            faces=faces,
            frame=None if frame is None else int(frame),
            time=None if time is None else float(time),
        )
        file = str(path.absolute())
        pixels = read_image(path).rgb if faces and isinstance(self._format, Meshes) else None
        origin = Origin(file, self._name_files(file, path.stem), pixels)
        encoded = self._format.encode(result, origin)
        self._begin()
        if self._face_files:
            paths = {path for path, _ in encoded.files}
            if paths & self._files_written:
                raise OutputError(f"{source}: has its labels already. Write all its faces at once")
            self._face_files.write(origin.name, encoded)
            self._files_written |= paths
        self._output.append(encoded.data)

    def close(self) -> None:
        """Finish the file. Parquet, COCO and dlib XML appear only now."""
        with uninterrupted():
            try:
                if self._finish.alive:
                    self._begin()
                    if self._face_files:
                        self._output.append(b"".join(self._face_files.rows_of_earlier_runs()))
            finally:
                self._finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure and not self._output.has_begun:
            self._finish()
        self.close()

    def _begin(self) -> None:
        """Replace any older output, once. The record of the job that made it no longer holds."""
        if self._output.has_begun:
            return
        self._output.begin()
        if self._record:
            self._record.forget_job()
        elif self._format.file:
            record_path(self._format.file).unlink(missing_ok=True)

    def _name_files(self, photo: str, stem: str) -> str:
        """What a photo's own files are called. When it first comes, its older ones are removed."""
        if self._face_files is None:
            return stem
        if (earlier := self._photos_by_stem.setdefault(stem, photo)) != photo:
            raise OutputError(f"{photo}: its labels would replace those of {earlier}")
        if photo not in self._names:
            self._begin()
            self._names[photo] = self._face_files.name_for(photo, stem)
            if self._format.overwrite:
                self._face_files.remove_files_of(self._names[photo])
        return self._names[photo]


def _close_in_process(resources: ExitStack, process_id: int) -> None:
    """A forked child must not finish its parent's file."""
    if os.getpid() == process_id:
        resources.close()
