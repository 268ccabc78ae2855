"""COCO keypoints, also as MMPose and CVAT write them. Any number may be written as text."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from pifa.arrays import Floats
from pifa.errors import blaming
from pifa.readers.labels.files import PhotosByName, photo_orientation
from pifa.readers.labels.items import Item, Items, number, numbers, stated_size
from pifa.readers.labels.labels import Labels
from pifa.storage.contents import File, read_json

_UNLABELLED, _HIDDEN, _VISIBLE = range(3)  # a keypoint's v

Names = tuple[str, ...]
Entry = dict[str, Any]


class CocoImages:
    def __init__(self, document: Entry) -> None:
        self._by_id: dict[str, Entry] = {}
        for image in document["images"]:
            if self._by_id.setdefault(_id(image["id"]), image) != image:
                raise ValueError(f"two images have the id {image['id']!r}")

    def of(self, annotation: Entry) -> Entry:
        if (image := self._by_id.get(_id(annotation["image_id"]))) is None:
            raise ValueError(f"its image_id, {annotation['image_id']!r}, is not among the images")
        return image


def coco_box(bbox: Any) -> list[float]:
    """x0, y0, x1, y1, from x, y, width and height."""
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise ValueError(f"a bbox is {str(bbox)[:40]!r}, not a list of x, y, width and height")
    x, y, width, height = (number(value, "a value of bbox") for value in bbox)
    return [x, y, x + width, y + height]


def subset_of(file: File) -> str:
    """Such as "train" for person_keypoints_train.json, and "" for a file that is not named so."""
    match = re.fullmatch(r"(?i)person_keypoints_(.+)\.json", file.name)
    return match[1] if match else ""


def read_coco(files: list[File], folder: Path | None) -> Labels:
    """The faces of one file, or of each of an export's subsets."""
    items, schemes = Items(), set[Names | None]()
    for file in files:
        with blaming(file):
            schemes |= _read_file(file, folder, items)
    if len(schemes) > 1:
        raise ValueError("its subsets differ in their keypoints. Give one of their .json files")
    return items.labels(files[0], names=schemes.pop() if schemes else None)


def _read_file(file: File, folder: Path | None, items: Items) -> set[Names | None]:
    """Add the file's faces to the items. Gives their points' names, unless there is no face."""
    document = read_json(file)
    if not (isinstance(document, dict) and {"images", "annotations"} <= document.keys()):
        raise ValueError('is not COCO keypoints, which has "images" and "annotations"')
    images, photos = CocoImages(document), PhotosByName(file, folder, subset_of(file))
    labelled = [entry for entry in document["annotations"] if _is_given(entry.get("keypoints"))]
    names, faces = _point_names(document, labelled), []
    for entry in labelled:
        with items.reading(place := f"{file}, annotation {entry.get('id')}"):
            image = images.of(entry)
            faces.append(_upright(_item(place, photos[image["file_name"]], entry, names), image))
    # MMPose's sets write v=1 for every labelled point. Without a v=2, a 1 does not mean "hidden".
    if not any(np.any(face.visible == 1) for face in faces):
        faces = [face._replace(visible=None) for face in faces]
    items += faces
    return {names} if labelled else set()


def _id(value: Any) -> str:
    """The same for 7, 7.0 and "7"."""
    return str(value).strip().removesuffix(".0")


def _is_given(values: Any) -> bool:
    """Tools write zeros for the keypoints or the box that an annotation lacks."""
    return any(value and value not in ("0", "0.0") for value in values or ())


def _point_names(document: Entry, labelled: list[Entry]) -> Names | None:
    used = {_id(entry.get("category_id")) for entry in labelled}
    categories = [kind for kind in document.get("categories", []) if _id(kind.get("id")) in used]
    schemes = {tuple(map(str, kind["keypoints"])) for kind in categories if kind.get("keypoints")}
    if len(schemes) > 1:
        titles = [kind.get("name") for kind in categories]
        raise ValueError(f"its categories {titles} differ in their keypoints")
    return schemes.pop() if schemes else None


def _item(place: str, photo: File, entry: Entry, names: Names | None) -> Item:
    values = numbers(entry["keypoints"], "keypoints[{}]".format)
    if len(values) % 3 or (names and len(values) != 3 * len(names)):
        wanted = f"each of {len(names)} points" if names else "each point"
        raise ValueError(f"has {len(values)} keypoint values, not x, y and v for {wanted}")
    rows = values.reshape(-1, 3)
    points, states = rows[:, :2], rows[:, 2]
    if {*states.tolist()} - {_UNLABELLED, _HIDDEN, _VISIBLE}:
        raise ValueError("a keypoint's v is not 0, 1 or 2")
    points[states == _UNLABELLED] = np.nan
    visible = np.where(states == _UNLABELLED, np.nan, states == _VISIBLE)
    item = Item(place, photo, points, visible)
    if _is_given(entry.get("bbox")):
        box: Floats = np.array(coco_box(entry["bbox"]))
        return item._replace(box=box) if np.isfinite(box).all() else item
    return item


def _upright(item: Item, image: Entry) -> Item:
    """Tools differ on whether they apply EXIF rotation. The size that one wrote down shows it."""
    orientation, size = photo_orientation(item.image), stated_size(image)
    if size in (None, orientation.upright_size):
        return item
    if size != orientation.stored_size:
        raise ValueError(
            f"was labelled on {size} pixels, but {item.image} has {orientation.upright_size}"
        )
    points, box = orientation.upright(item.points), orientation.box_upright(item.box)
    return item._replace(points=points, box=box)
