"""Finding label files and their photos, in a folder or a zip."""

import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import product
from pathlib import Path, PureWindowsPath

from pifa.errors import DataError
from pifa.readers.folders import SUFFIXES, walk
from pifa.readers.images import read_orientation
from pifa.readers.images.orientation import Orientation
from pifa.readers.named_files import Finder, folded, local_spellings
from pifa.storage.contents import File, open_zip, read_bytes


def list_files(root: Path) -> list[File]:
    """All that a folder or a zip holds, sorted by name, without hidden files."""
    if root.is_dir():
        found = list(walk(root))
        DataError.raise_any([source.error for source in found if source.error])
        return [Path(source.path) for source in found]
    archive = zipfile.Path(open_zip(root))
    names = sorted(
        name for name in archive.root.namelist() if not re.search(r"(^|/)\.[^/]|/$", name)
    )
    return [archive / name for name in names]


class PhotosByStem:
    """The photo of a label file that shares its name, or that `indexed` names for its path."""

    def __init__(self, files: Iterable[File], indexed: dict[str, str] | None = None) -> None:
        self._indexed = indexed or {}
        self._photos: dict[str, list[File]] = defaultdict(list)
        self._folders: set[str] = set()
        for file in files:
            if file.suffix.lower() in SUFFIXES:
                for name in file.stem, file.name:
                    self._photos[folded(name)].append(file)
                self._folders.add(str(file.parent))

    def __getitem__(self, label: File) -> File:
        """`a.pts`, `a_2.pts` and `a.jpg.pts` all belong to `a.jpg`.

        The photo must be in the label's folder, unless that folder holds no photos at all.
        """
        folder, first_face = str(label.parent), re.sub(r"_\d+$", "", label.stem)
        for name in self._indexed.get(str(label), ""), label.stem, first_face:
            photos = self._photos.get(folded(name), [])
            photos = [p for p in photos if str(p.parent) == folder or folder not in self._folders]
            if len(photos) == 1:
                return photos[0]
            if photos:
                raise ValueError(f"its image could be {photos[0]} or {photos[1]}")
        raise ValueError(f"its image, such as {label.stem}.jpg, is missing")


class PhotosByName:
    """The photos that a label file names, perhaps on Windows or on another machine.

    They are looked for in `folder` if it is given, or else near the label file, also in a zip.
    A `subset` is the name of a folder that may hold them, as in CVAT's exports and in COCO itself.
    """

    def __init__(self, labels: File, folder: Path | None, subset: str = "") -> None:
        near = [".", "images", "../images"]
        # The subset's folders come first, as two subsets may each have a photo of one name.
        near = [f"../images/{subset}", f"../{subset}", *near] if subset else near
        self._finder = Finder()
        self._zip = labels if isinstance(labels, zipfile.Path) and not folder else None
        if folder:
            self._roots = [folder / subset, folder] if subset else [folder]
        else:
            home = Path(labels.at if isinstance(labels, zipfile.Path) else labels).parent
            self._roots = [home / below for below in near]

    def __getitem__(self, name: str) -> File:
        written, tails = PureWindowsPath(name), local_spellings(name)
        if written.root:
            tails += ["/".join(written.parts[i:]) for i in range(1, len(written.parts))]
        if photo := self._in_zip(tails) if self._zip else self._finder.first(self._roots, tails):
            return photo
        missing = self._roots[0] / written.as_posix()
        raise ValueError(f"the image {missing} is missing (--images names their folder)")

    def _in_zip(self, names: list[str]) -> zipfile.Path | None:
        assert self._zip
        for name, root in product(names, self._roots):
            path = posixpath.normpath((root / name).as_posix())
            if member := self._members.get(path) or self._members.get(folded(path)):
                return zipfile.Path(self._zip.root, member)
        return None

    @cached_property
    def _members(self) -> dict[str, str]:
        """The zip's names, each by itself and by its folded form."""
        names = self._zip.root.namelist() if self._zip else []
        return {folded(name): name for name in names} | {name: name for name in names}


def photo_orientation(photo: File) -> Orientation:
    return read_orientation(read_bytes(photo) if isinstance(photo, zipfile.Path) else photo)
