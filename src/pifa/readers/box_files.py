"""Which of a job's inputs each of another detector's boxes is for."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path, PureWindowsPath

from pifa.errors import BoxError, ImageError, blaming
from pifa.readers.box_formats import Boxes, parse_boxes
from pifa.readers.images import read_orientation
from pifa.readers.labels.items import Size
from pifa.readers.named_files import folded, local_spellings
from pifa.storage.contents import read_bytes
from pifa.storage.paths import real_path


class BoxFile:
    """A name in the file is first taken as a path from the file's folder, or from the current one.

    If nothing is there, it stands for the one input whose path ends in it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with blaming(path, BoxError):
            listed = parse_boxes(content := read_bytes(path))
            keys = [*_keys(list(listed.boxes), path.parent)]
        self.digest = hashlib.sha256(content).hexdigest()
        self._boxes: dict[str, Boxes] = {}
        for key, frames in zip(keys, listed.boxes.values(), strict=True):
            for frame, boxes in frames.items():
                self._boxes.setdefault(key, {}).setdefault(frame, []).extend(boxes)
        self._by_folded = {folded(key): key for key in keys if not os.path.isabs(key)}  # noqa: PTH117
        self._sizes = dict(zip(keys, map(listed.sizes.get, listed.boxes), strict=True))
        self._claims: dict[str, str] = {}  # by key, the input that took its boxes

    @property
    def used(self) -> bool:
        return bool(self._claims)

    @property
    def unused(self) -> list[str]:
        return [key for key in self._boxes if key not in self._claims]

    def of(self, source: str) -> Boxes:
        real, parts = real_path(source), Path(source).absolute().parts
        tails = ["/".join(parts[i:]) for i in range(1, len(parts))]
        similar = (self._by_folded.get(folded(tail), "") for tail in tails)
        for key in chain([real], tails, filter(None, similar)):
            if key in self._boxes:
                if self._claims.setdefault(key, real) != real:
                    raise BoxError(f"{self.path}: {key} could be {self._claims[key]} or {real}")
                self._check_size(source, self._sizes[key])
                return self._boxes[key]
        return {}

    def _check_size(self, source: str, stated: Size | None) -> None:
        with suppress(ImageError):  # a photo that cannot be read gets that error in its result
            if stated and stated != (size := read_orientation(Path(source)).upright_size):
                raise BoxError(f"{self.path}: was made on {stated} pixels, but {source} has {size}")


def _keys(names: list[str], folder: Path) -> Iterator[str]:
    """For each name, the real path of its file, or else the end of a path to find among inputs.

    Absolute paths from another machine lose the drive and the folders that they all share.
    """
    rooted = (PureWindowsPath(name) for name in names if re.match(r"(.:)?[\\/]", name))
    folders = [[*map(folded, parent.parts)] for parent in {path.parent for path in rooted}]
    shared = max(len(os.path.commonprefix(folders)), 1)  # noqa: RUF071 (of whole parts)
    for name in names:
        # A million `Path`s would take seconds.
        places = (
            os.path.join(root, spelling)  # noqa: PTH118
            for spelling in local_spellings(name)
            for root in (folder, "")
        )
        if found := next(filter(os.path.isfile, places), None):
            yield real_path(found)
        else:
            path = PureWindowsPath(name)
            yield "/".join(path.parts[shared if path.root else 0 :])
