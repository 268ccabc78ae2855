"""Taking hold of an output, as a job and a `Writer` both do before they write."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from pifa.storage.files import make_folder, writing
from pifa.storage.locks import locked
from pifa.writers.face_files import FaceFiles
from pifa.writers.format import Format
from pifa.writers.per_face import PerFace
from pifa.writers.record import Record


class Claim(NamedTuple):
    record: Record | None = None
    """A pipe or a device has none."""
    face_files: FaceFiles | None = None
    """In a format that has a file for each face."""


@contextmanager
def claiming(format: Format, needs_record: bool) -> Iterator[Claim]:
    """Hold the output's lock, and open its record. A folder of files always has one."""
    if (path := format.main_file) is None:
        yield Claim()
        return
    make_folder(path.parent)
    with locked(path):
        if path.is_file():  # a file that is read-only or in use is refused before any work
            with writing(path):
                path.open("ab").close()
        if not (needs_record or isinstance(format, PerFace)):
            yield Claim()
            return
        with closing(Record(path)) as record:
            yield Claim(record, FaceFiles(format, record) if isinstance(format, PerFace) else None)
