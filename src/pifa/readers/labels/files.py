"""Finding label files and their photos, in a folder or a zip."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from pifa.errors import DataError
from pifa.readers.folders import SUFFIXES, walk
from pifa.readers.named_files import Finder, folded, local_spellings
from pifa.storage.contents import File, open_zip


def list_files(root: Path) -> list[File]:
    """All that a folder or a zip holds, by name, less hidden files."""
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
    """The photo of a label file that shares its name."""

    def __init__(self, files: Iterable[File]) -> None:
        self._photos: dict[str, list[File]] = defaultdict(list)
        self._folders: set[str] = set()
        for file in files:
            if file.suffix.lower() in SUFFIXES:
                for name in file.stem, file.name:
                    self._photos[folded(name)].append(file)
                self._folders.add(str(file.parent))

    def __getitem__(self, label: File) -> File:
        """It is beside the label, unless no photo is. `a_2.pts` and `a.jpg.pts` suit `a.jpg`."""
        folder = str(label.parent)
        for stem in folded(label.stem), re.sub(r"_\d+$", "", folded(label.stem)):
            photos = self._photos.get(stem, [])
            photos = [p for p in photos if str(p.parent) == folder or folder not in self._folders]
            if len(photos) == 1:
                return photos[0]
            if photos:
                raise ValueError(f"its image could be {photos[0]} or {photos[1]}")
        raise ValueError(f"its image, such as {label.stem}.jpg, is missing")


class PhotosByName:
    """The photos that a label file names, perhaps on Windows or on another machine."""

    def __init__(self, labels: Path, folder: Path | None) -> None:
        near = [labels.parent / below for below in (".", "images", "../images")]
        self._roots, self._finder = [folder] if folder else near, Finder()

    def __getitem__(self, name: str) -> Path:
        written, tails = PureWindowsPath(name), local_spellings(name)
        if written.root:
            tails += ["/".join(written.parts[i:]) for i in range(1, len(written.parts))]
        if photo := self._finder.first(self._roots, tails):
            return photo
        missing = self._roots[0] / written.as_posix()
        raise ValueError(f"the image {missing} is missing (--images names their folder)")
