"""Finding label files and their photos, in a folder or a zip."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from pifa.errors import DataError
from pifa.readers.folders import SUFFIXES, local_spellings, walk
from pifa.storage.contents import File


def list_files(root: Path) -> list[File]:
    """All that a folder or a zip holds, by name, less hidden files."""
    if root.is_dir():
        found = list(walk(root))
        DataError.raise_any([source.error for source in found if source.error])
        return [Path(source.path) for source in found]
    archive = zipfile.Path(root)
    names = sorted(name for name in archive.root.namelist() if not re.search(r"(^|/)\.|/$", name))
    return [archive / name for name in names]


class PhotosByStem:
    """The photo of a label file that shares its name."""

    def __init__(self, files: Iterable[File]) -> None:
        self._photos: dict[str, list[File]] = defaultdict(list)
        self._folders: set[str] = set()
        for file in files:
            if file.suffix.lower() in SUFFIXES:
                for name in file.stem, file.name:
                    self._photos[name.lower()].append(file)
                self._folders.add(str(file.parent))

    def __getitem__(self, label: File) -> File:
        """It is beside the label, unless no photo is. `a_2.pts` and `a.jpg.pts` suit `a.jpg`."""
        folder = str(label.parent)
        for stem in label.stem.lower(), re.sub(r"_\d+$", "", label.stem.lower()):
            photos = self._photos.get(stem, [])
            photos = [p for p in photos if str(p.parent) == folder or folder not in self._folders]
            if len(photos) == 1:
                return photos[0]
            if photos:
                raise ValueError(f"its image could be {photos[0]} or {photos[1]}")
        raise ValueError(f"its image, such as {label.stem}.jpg, is missing")


def named_photo(name: str, labels: Path, folder: Path | None) -> Path:
    """The photo that a label file names, perhaps on Windows or on another machine."""
    written = PureWindowsPath(name)
    roots = (
        [folder] if folder else [labels.parent / below for below in (".", "images", "../images")]
    )
    tails = local_spellings(name)
    if written.root:
        tails += ["/".join(written.parts[i:]) for i in range(1, len(written.parts))]
    for path in (root / tail for tail in tails for root in roots):
        if path.is_file():
            return path
    raise ValueError(
        f"the image {roots[0] / written.as_posix()} is missing (--images names their folder)"
    )
