"""COCO keypoints."""

from pathlib import Path
from typing import Any

import numpy as np

from pifa.readers.images import read_layout
from pifa.readers.labels.files import PhotosByName
from pifa.readers.labels.items import Item, Items, number, numbers, stated_size
from pifa.readers.labels.labels import Labels
from pifa.storage.contents import read_json

_UNLABELLED, _HIDDEN, _VISIBLE = range(3)


class CocoImages:
    def __init__(self, document: dict[str, Any]) -> None:
        self._by_id: dict[Any, dict[str, Any]] = {}
        for image in document["images"]:
            if self._by_id.setdefault(image["id"], image) != image:
                raise ValueError(f"two images have the id {image['id']!r}")

    def of(self, annotation: dict[str, Any]) -> dict[str, Any]:
        if annotation["image_id"] not in self._by_id:
            raise ValueError(f"its image_id, {annotation['image_id']!r}, is not among the images")
        return self._by_id[annotation["image_id"]]


def read_coco(path: Path, folder: Path | None) -> Labels:
    document = read_json(path)
    if not (isinstance(document, dict) and {"images", "annotations"} <= document.keys()):
        raise ValueError('is not COCO keypoints, which has "images" and "annotations"')
    images, items = CocoImages(document), Items()
    labelled = [entry for entry in document["annotations"] if any(entry.get("keypoints") or ())]
    used = {entry.get("category_id") for entry in labelled}
    categories = [kind for kind in document.get("categories", []) if kind.get("id") in used]
    schemes = {tuple(map(str, kind["keypoints"])) for kind in categories if kind.get("keypoints")}
    if len(schemes) > 1:
        raise ValueError(
            f"its categories {[c.get('name') for c in categories]} differ in their keypoints"
        )
    names = schemes.pop() if schemes else None
    photos = PhotosByName(path, folder)
    for entry in labelled:
        with items.reading(place := f"{path}, annotation {entry.get('id')}"):
            image = images.of(entry)
            photo = photos[image["file_name"]]
            items.append(_on_photo(_item(place, photo, entry, names), image))
    return items.labels(path, names=names)


def _item(place: str, photo: Path, entry: dict[str, Any], names: tuple[str, ...] | None) -> Item:
    values = numbers(entry["keypoints"], "keypoints[{}]".format)
    if len(values) % 3 or (names and len(values) != 3 * len(names)):
        wanted = f"each of {len(names)} points" if names else "each point"
        raise ValueError(f"has {len(values)} keypoint values, not x, y and v for {wanted}")
    points, states = values.reshape(-1, 3)[:, :2], values[2::3]
    if {*states.tolist()} - {_UNLABELLED, _HIDDEN, _VISIBLE}:
        raise ValueError("a keypoint's v is not 0, 1 or 2")
    points[states == _UNLABELLED] = np.nan
    item = Item(place, photo, points, np.where(states == _UNLABELLED, np.nan, states == _VISIBLE))
    if any(entry.get("bbox") or ()):
        x, y, width, height = (number(value, "a value of bbox") for value in entry["bbox"])
        box = np.array([x, y, x + width, y + height])
        return item._replace(box=box) if np.isfinite(box).all() else item
    return item


def _on_photo(item: Item, image: dict[str, Any]) -> Item:
    """Tools differ on EXIF rotation. The size that one wrote down tells what it showed."""
    layout, size = read_layout(Path(str(item.image))), stated_size(image)
    if size in (None, layout.upright_size):
        return item
    if size != layout.size:
        raise ValueError(
            f"was labelled on {size} pixels, but {item.image} has {layout.upright_size}"
        )
    return item._replace(points=layout.upright(item.points), box=layout.box_upright(item.box))
