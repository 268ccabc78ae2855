"""Masked and blurred faces in crowds, from Roboflow's Face Detection set.

People drew its boxes. Its training photos were stretched square and turned at random, which is
undone here.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pifa.arrays import Floats, Pixels
from pifa.geometry.windows import box_centres
from recipes.data.scenes import Scene
from recipes.labels.marking import Marker

_FRAMES_OF_A_CLIP = 12  # at most, since they are much alike
_CLIP_MARKS = "mp4", "mov", "youtube"  # in the name of a video's frame
_SURE_FACES_POWER = 8  # of the scores that choose a photo's turn, so that sure faces decide
_USUAL_ASPECT, _STRETCHES = 1.25, (0.55, 1.8)  # a face's box, height over width; what is undone
_PHOTO_SIDE = 400  # pixels, as the geometric mean of its width and height
_TRIAL_REDUCTION = 3  # YuNet tries each turn at this fraction of the size
_MIN_SCORE = 0.5  # it is low, as a drawn box confirms the face


class _Photo(NamedTuple):
    """With its n drawn boxes."""

    image: Pixels
    centres: Floats
    """(n,2)"""
    sizes: Floats
    """(n,2)"""


def crowd_scenes(folder: Path, marker: Marker) -> Iterator[Scene]:
    """A face is sure if YuNet finds it in a drawn box. All other finds and boxes are doubtful."""
    for path in _photo_paths(folder):
        photo = _restored(path, marker)
        found, halves = marker.detect(photo.image), photo.sizes / 2
        in_box = (np.abs(box_centres(found.boxes)[:, None] - photo.centres) < halves).all(axis=2)
        missed = np.hstack([photo.centres - halves, photo.centres + halves])[~in_box.any(axis=0)]
        is_sure = np.pad(in_box.any(axis=1) & (found.scores > _MIN_SCORE), (0, len(missed)))
        yield marker.by_boxes(photo.image, np.vstack([found.boxes, missed]), is_sure)


def _photo_paths(folder: Path) -> Iterator[Path]:
    """One of the set's altered copies of each photo, and only some frames of each video."""
    clips = defaultdict(dict)
    for path in sorted((folder / "train/images").glob("*.jpg")):
        name, _, _ = path.name.partition(".rf.")
        is_frame = any(mark in name for mark in _CLIP_MARKS)
        clips[name.rpartition("-")[0] if is_frame else name][name] = path
    for frames in clips.values():
        yield from list(frames.values())[:: len(frames) // _FRAMES_OF_A_CLIP + 1]


def _restored(path: Path, marker: Marker) -> _Photo:
    """At the turn in which YuNet is surest of faces, and stretched to give them a usual shape."""
    labels = path.parents[1] / "labels" / path.with_suffix(".txt").name
    rows = [
        fields for fields in map(str.split, labels.read_text().splitlines()) if len(fields) == 5
    ]
    # A row is a class, and a box's centre and size as shares of the photo's.
    _, centres, sizes = np.hsplit(np.array(rows, float).reshape(-1, 5), [1, 3])

    image, turns, sureness = Image.open(path).convert("RGB"), [], []
    for _ in range(4):
        image, sizes = image.rotate(90), sizes[:, ::-1]
        centres = np.column_stack([centres[:, 1], 1 - centres[:, 0]])
        scores = marker.detect(np.asarray(image.reduce(_TRIAL_REDUCTION))).scores
        turns.append(_Photo(np.asarray(image), centres, sizes))
        sureness.append((scores**_SURE_FACES_POWER).sum())
    upright = turns[np.argmax(sureness)]

    widths, heights = upright.sizes.T
    stretch = np.median(heights / widths) / _USUAL_ASPECT if rows else 1
    size = np.rint(_PHOTO_SIDE * np.clip(stretch, *_STRETCHES) ** np.array([0.5, -0.5])).astype(int)
    resized = Image.fromarray(upright.image).resize(tuple(size))
    return _Photo(np.asarray(resized), upright.centres * size, upright.sizes * size)
