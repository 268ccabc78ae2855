"""Labelled faces, for training and measuring."""

import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pifa.arrays import Floats, Integers, Pixels
from pifa.errors import DataError, ImageError, blaming
from pifa.readers.boxes import MAX_COORDINATE
from pifa.readers.images import ImageSource, read_image
from pifa.storage.contents import read_bytes

Photo = ImageSource | zipfile.Path
MAX_POINTS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    """n faces of N points each. NaN stands for "not known". Make them with `Labels.of`."""

    images: Sequence[Photo]
    """Each face's photo. Files are read only when they are needed."""
    points: Floats
    """(n,N,2): x and y in pixels of the photo as it is displayed."""
    boxes: Floats
    """(n,4): x0, y0, x1, y1 of each face, where the labels give a box."""
    visible: Floats
    """(n,N): 1 for a point that can be seen, and 0 for a hidden one."""
    places: Sequence[str]
    """Where each face's labels are written, for messages."""
    groups: Sequence[object]
    """Equal for faces that must not be split between training and validation."""
    names: tuple[str, ...] | None = None
    """The points' names, if the file has them."""
    depths: Floats | None = None
    """(n,N) pixels, growing away from the camera."""
    angles: Floats | None = None
    """(n,3): pitch, yaw and roll in degrees, in AFLW2000-3D's convention."""

    @classmethod
    def of(
        cls,
        images: Sequence[Photo],
        points: ArrayLike,
        boxes: ArrayLike | None = None,
        visible: ArrayLike | None = None,
        **more: Any,
    ) -> "Labels":
        """Labels from one image and (N,2) points for each face. Arrays are RGB."""
        count = len(images)
        points = _numbers("points", points, (count, -1, 2))
        points[np.isnan(points).any(axis=2)] = np.nan
        boxes = _numbers("boxes", boxes, (count, 4))
        visible = _numbers("visible", visible, points.shape[:2])
        images = list(images)  # an array of images would give a new object at each indexing
        more.setdefault("places", [f"face {i}" for i in range(count)])
        more.setdefault("groups", [*map(_key, images)])
        checks = {
            "a point lies far outside any image": (np.abs(points) > MAX_COORDINATE).any(axis=2),
            "the box lies far outside any image": np.abs(boxes) > MAX_COORDINATE,
            "the box is empty": boxes[:, 2:] <= boxes[:, :2],
            "visible must be 1, 0 or NaN": (visible < 0) | (visible > 1),
        }
        for cause, wrong in checks.items():
            faces = np.flatnonzero(np.any(wrong, axis=1))
            DataError.raise_any([f"{more['places'][i]}: {cause}" for i in faces])
        return cls(images, points, boxes, visible, **more)

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return f"Labels({len(self)} faces of {self.points.shape[1]} points)"

    def take(self, chosen: Integers | Sequence[int]) -> "Labels":
        """The faces with these indices."""
        parts: dict[str, Any] = {}
        for name, part in vars(self).items():
            if name != "names" and part is not None:
                parts[name] = (
                    part[chosen] if isinstance(part, np.ndarray) else [part[i] for i in chosen]
                )
        return replace(self, **parts)

    def in_order(self, names: tuple[str, ...]) -> "Labels":
        """The labels in a scheme's order, if each of their points has one of its names."""
        if not self.names:
            return self
        if unknown := [name for name in self.names if name not in names]:
            moved = [
                name
                for i, name in enumerate(self.names)
                if name in names and names.index(name) != i
            ]
            if moved and not moved[0].isdecimal():
                raise DataError(
                    f"{self.places[0]}: the scheme has {moved[0]} in another place, and no "
                    f"{unknown[0]}: give the points its names, or its order"
                )
            return self
        order = [names.index(name) for name in self.names]
        points = np.full((len(self), len(names), 2), np.nan)
        visible = np.full((len(self), len(names)), np.nan)
        points[:, order], visible[:, order] = self.points, self.visible
        return replace(self, points=points, visible=visible, names=names)

    def photos(self) -> Iterator[tuple[Pixels, list[int]]]:
        """Each photo in turn, with its faces. Those that cannot be read are raised at the end."""
        faces: dict[object, list[int]] = {}
        for i, image in enumerate(self.images):
            faces.setdefault(_key(image), []).append(i)
        faults = []
        for indices in faces.values():
            image = self.images[indices[0]]
            try:
                with blaming(image, ImageError):
                    source = read_bytes(image) if isinstance(image, zipfile.Path) else image
                pixels = read_image(source).rgb
            except ImageError as error:
                faults.append(f"{self.places[indices[0]]}: {error}")
            else:
                yield np.ascontiguousarray(pixels), indices
        DataError.raise_any(faults)


def _key(image: Photo) -> object:
    """Equal for the faces of one photo."""
    is_path = isinstance(image, str | zipfile.Path | os.PathLike)
    return str(image) if is_path else id(image)


def _numbers(name: str, values: ArrayLike | None, shape: tuple[int, ...]) -> Floats:
    """An array of this shape, in which -1 stands for any length. None gives NaN."""
    wanted = str(shape).replace("-1", "N")
    try:
        array = np.array(np.full(np.abs(shape), np.nan) if values is None else values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{name} must be {wanted} numbers: {error}") from error
    lengths = zip(array.shape, shape, strict=False)
    if array.ndim != len(shape) or any(stated not in (found, -1) for found, stated in lengths):
        raise DataError(f"{name} must be {wanted} numbers, a row for each image, not {array.shape}")
    if not array.size:
        raise DataError(f"{name} is empty")
    return array
