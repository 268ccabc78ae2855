"""A stage's value on disk. Its pixels are mapped and not read, as they take gigabytes."""

import mmap
import pickle
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from pifa.storage.files import replacing


def write_pack(path: Path, value: Any) -> None:
    """The file holds a pickle without its arrays of bytes, and then those."""
    pixels: list[pickle.PickleBuffer] = []

    def is_kept_within(buffer: pickle.PickleBuffer) -> bool:
        if is_pixels := memoryview(buffer).format == "B":
            pixels.append(buffer)
        return not is_pixels

    rest = pickle.dumps(value, protocol=5, buffer_callback=is_kept_within)
    with replacing(path) as partial, partial.open("wb") as file:
        pickle.dump(([buffer.raw().nbytes for buffer in pixels], rest), file)
        file.writelines(buffer.raw() for buffer in pixels)


def read_pack(path: Path) -> Any:
    with path.open("rb") as file:
        sizes, rest = pickle.load(file)
        bounds = accumulate(sizes, initial=file.tell())
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return pickle.loads(rest, buffers=[mapped[start:end] for start, end in pairwise(bounds)])
