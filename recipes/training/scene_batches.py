"""Training batches for the detector: parts of whole photos, with more faces blended in.

In a crop, positions count from its corner, so the centre of its first pixel is at a half.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.detection.detector import ALL_OUTPUTS, STRIDE, TYPICAL_SIDE
from pifa.geometry.windows import into_windows, make_windows
from pifa.imaging.contrast import GREY
from pifa.outputs import DEGREES_PER_YAW
from pifa.training.data import augment, occluders
from pifa.training.data.blobs import Blob
from recipes.data.scenes import Mistake, Scene, Squares

_SIZE = 96  # a crop's side in pixels
_CELLS = _SIZE // STRIDE
# A level of the pyramid must find the faces of these sides in pixels. That is more than its octave,
# so that no size falls between two levels.
_SMALLEST, _LARGEST = 13.5, 42.0
_BACKGROUND_FROM = 64.0  # a larger face counts as background, so that its parts are never found
# Cells within the first of these distances of a face's centre must find it. Within the second they
# are not judged. Each is in sides of the face, and at least so many pixels.
_FOUND_WITHIN, _MIN_FOUND_WITHIN = 0.2, 0.6 * STRIDE
_UNJUDGED_WITHIN, _MIN_UNJUDGED_WITHIN = 0.45, STRIDE

# Where a crop is cut: round an earlier mistake, anywhere, or else round a face.
_MISTAKE_CHANCE, _ANYWHERE_CHANCE = 0.25, 0.15
_ANYWHERE_CENTRES, _MIN_ANYWHERE_SCALE = (0.15, 0.85), 0.9  # in shares of the photo, and of a crop
_MAX_FOCUS_OFFSET, _MIN_FOCUS_SCALE = 0.45, 0.6  # in crops. More enlargement would only blur
_ROLL_CHANCE, _ROLL = 0.4, 20  # degrees, as a standard deviation
# Beyond the photo there is grey, as the detector pads, or black, or else the edge repeated.
_GREY_BEYOND_CHANCE, _BLACK_BEYOND_CHANCE = 0.55, 0.3
_BLUR_CHANCE, _BLURS = 0.15, (1.2, 2)  # faces in a crowd are often out of focus
_DARK_CHANCE, _DARKNESS = 0.15, (0.08, 0.6)  # unlike the aligner's crops, these keep their exposure

_MAX_PASTED = 3
_FACE_CHANCE = 0.75  # the other pasted patches have no face, so that a seam is no sign of one
_COVER_CHANCE = 0.25
_STEEP_CHANCE, _STEEP_ROLL, _USUAL_ROLL = 0.25, 65, 10  # degrees: a limit, and a deviation
_SPOTS_TRIED, _EDGE_MARGIN = 8, 4
_ELBOW_ROOM = 0.65  # of a pasted face's side, from its centre to any other face's edge
_PATCH_HALF_SIDE, _FEATHERS = 0.54, (0.1, 0.3)
_SCENES_TRIED = 20  # for one without a face


class SceneBatch(NamedTuple):
    crops: Pixels
    targets: Floats
    """(n,rows,columns,C): each cell's wanted values. Its score is 1, 0, or NaN for either."""


@dataclass
class _Crop:
    image: Pixels
    faces: Squares
    doubtful: Squares
    taken: Squares
    """All that must not be pasted over."""


@dataclass(frozen=True)
class SceneBatches:
    scenes: list[Scene]
    portraits: list[Scene]
    """Tight pictures of one face each, to blend in."""
    mistakes: list[Mistake]
    chances: Floats | None = None
    """How often each portrait is drawn. They sum to 1."""

    def draw(self, count: int, rng: np.random.Generator) -> SceneBatch:
        crops = np.empty((count, _SIZE, _SIZE, 3), np.uint8)
        targets = np.empty((count, _CELLS, _CELLS, ALL_OUTPUTS.length), np.float32)
        portraits = rng.choice(len(self.portraits), (count, _MAX_PASTED), p=self.chances)
        for i in range(count):
            crop = self._background(rng)
            for portrait in portraits[i, : rng.integers(_MAX_PASTED + 1)]:
                self._blend_in(crop, self.portraits[portrait], rng)
            image, faces, doubtful = _photographed(crop.image, rng), crop.faces, crop.doubtful
            if rng.random() < 0.5:
                image, faces, doubtful = image[:, ::-1], _mirrored(faces), _mirrored(doubtful)
            crops[i], targets[i] = image, _cell_targets(faces, doubtful)
        return SceneBatch(crops, targets)

    def _background(self, rng: np.random.Generator) -> _Crop:
        scene, focus = self._scene_and_focus(rng)
        window, side = _random_window(scene.image, focus, rng)
        image = augment.crop_of(scene.image, window, _SIZE)
        if (chance := rng.random()) < _GREY_BEYOND_CHANCE + _BLACK_BEYOND_CHANCE:
            height, width = scene.image.shape[:2]
            filling = np.full_like(image, GREY if chance < _GREY_BEYOND_CHANCE else 0)
            augment.fill_outside(image, window, height, width, filling)

        def in_crop(squares: Squares) -> Squares:
            centres = _in_crop(squares.centres, window, _SIZE)
            return Squares(centres, squares.sides * (_SIZE / side), squares.yaws)

        faces, doubtful = in_crop(scene.faces), in_crop(scene.doubtful)
        return _Crop(image, faces, doubtful, Squares.concatenate([faces, doubtful, in_crop(focus)]))

    def _scene_and_focus(self, rng: np.random.Generator) -> tuple[Scene, Squares]:
        """A scene, and the one square in it that the crop must show, if any."""
        scene, chance = self.scenes[rng.integers(len(self.scenes))], rng.random()
        if chance < _MISTAKE_CHANCE and self.mistakes:
            mistake = self.mistakes[rng.integers(len(self.mistakes))]
            return self.scenes[mistake.scene], Squares.one(mistake.centre, mistake.side)
        if chance > _MISTAKE_CHANCE + _ANYWHERE_CHANCE and len(scene.faces):
            return scene, scene.faces[[rng.integers(len(scene.faces))]]
        return scene, Squares.none()

    def _blend_in(self, crop: _Crop, portrait: Scene, rng: np.random.Generator) -> None:
        """Paste the portrait, or a patch of its size without a face, if there is room."""
        side = _log_uniform(_SMALLEST, _LARGEST, rng)
        if (spot := _free_spot(crop.taken, side, rng)) is None:
            return
        is_face, is_steep = rng.random() < _FACE_CHANCE, rng.random() < _STEEP_CHANCE
        roll = rng.uniform(-_STEEP_ROLL, _STEEP_ROLL) if is_steep else rng.normal(0, _USUAL_ROLL)
        face, (height, width) = portrait.faces[0], portrait.image.shape[:2]
        size = round(side * min(height, width) / face.sides)
        middle = np.array([[width - 1, height - 1]]) / 2
        (window,) = make_windows(middle, np.array([min(height, width)]), roll)
        if is_face:
            patch = augment.crop_of(portrait.image, window, size)
            if rng.random() < _COVER_CHANCE:
                occluders.cover(patch, None, [self._patch_without_face(size, rng)], rng)
        else:
            patch = self._patch_without_face(size, rng)

        (in_patch,) = _in_crop(face.centres[None], window, size)
        left, top = corner = np.rint(spot - in_patch)
        # The blob turns with the portrait, and so leaves out what lies beyond its edges.
        blob = Blob(0, 0, _PATCH_HALF_SIDE, _PATCH_HALF_SIDE, -math.radians(roll))
        blob.paste(crop.image, patch, rng.uniform(*_FEATHERS), int(left), int(top))
        pasted = Squares.one(corner + in_patch, side, face.yaws)
        crop.taken = Squares.concatenate([crop.taken, pasted])
        if is_face:
            crop.faces = Squares.concatenate([crop.faces, pasted])

    def _patch_without_face(self, size: int, rng: np.random.Generator) -> Pixels:
        for scene in (self.scenes[i] for i in rng.integers(len(self.scenes), size=_SCENES_TRIED)):
            if not (len(scene.faces) or len(scene.doubtful)):
                return augment.random_patch([scene.image], size, rng)
        return np.full((size, size, 3), GREY, np.uint8)


def _random_window(photo: Pixels, focus: Squares, rng: np.random.Generator) -> tuple[Floats, float]:
    """A window and its side. It shows the focus, if there is one, at a size that must be found."""
    height, width = photo.shape[:2]
    if len(focus):
        scale = focus.sides[0] / _log_uniform(_SMALLEST, _LARGEST, rng)
        side = _SIZE * max(scale, _MIN_FOCUS_SCALE)
        centre = focus.centres[0] + rng.uniform(-_MAX_FOCUS_OFFSET, _MAX_FOCUS_OFFSET, 2) * side
    else:
        side = _SIZE * _log_uniform(_MIN_ANYWHERE_SCALE, max(min(height, width) / _SIZE, 1), rng)
        centre = rng.uniform(*_ANYWHERE_CENTRES, 2) * (width, height)
    roll = rng.normal(0, _ROLL) if rng.random() < _ROLL_CHANCE else 0.0
    return make_windows(centre[None], np.array([side]), roll)[0], side


def _in_crop(points: Floats, window: Floats, size: int) -> Floats:
    """Where (n,2) points of a photo lie in a crop of this window."""
    return size * (into_windows(points[None], window[None])[0] + 0.5)


def _free_spot(taken: Squares, side: float, rng: np.random.Generator) -> Floats | None:
    spots = rng.uniform(_EDGE_MARGIN, _SIZE - _EDGE_MARGIN, (_SPOTS_TRIED, 2))
    to_edges = np.abs(spots[:, None] - taken.centres).max(axis=2) - taken.sides / 2
    free = spots[(to_edges > _ELBOW_ROOM * side).all(axis=1)]
    return free[0] if len(free) else None


def _photographed(image: Pixels, rng: np.random.Generator) -> Pixels:
    """With another focus, exposure and light. The given image may be changed too."""
    if rng.random() < _BLUR_CHANCE:
        augment.coarsen(image, rng.uniform(*_BLURS))
    if rng.random() < _DARK_CHANCE:
        image = (image * np.float32(_log_uniform(*_DARKNESS, rng))).astype(np.uint8)
    augment.relight(image, rng)
    return image


def _mirrored(squares: Squares) -> Squares:
    return Squares(squares.centres * (-1, 1) + (_SIZE, 0), squares.sides, -squares.yaws)


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _cell_targets(faces: Squares, doubtful: Squares) -> Floats:
    """(rows,columns,C), as in `SceneBatch`."""
    middles = STRIDE * (np.arange(_CELLS) + 0.5)
    cell_centres = np.dstack(np.meshgrid(middles, middles))
    targets = np.zeros((_CELLS, _CELLS, ALL_OUTPUTS.length), np.float32)
    scores = targets[..., int(ALL_OUTPUTS.columns["score"])]
    squares = Squares.concatenate([doubtful, faces])
    for i in np.flatnonzero(squares.sides < _BACKGROUND_FROM):
        side, offsets = squares.sides[i], squares.centres[i] - cell_centres
        apart = np.abs(offsets).max(axis=2)
        is_near = apart < max(_UNJUDGED_WITHIN * side, _MIN_UNJUDGED_WITHIN)
        scores[is_near & (scores != 1)] = np.nan
        if i >= len(doubtful) and _SMALLEST <= side <= _LARGEST:
            is_central = apart <= max(_FOUND_WITHIN * side, _MIN_FOUND_WITHIN)
            values = {
                "score": 1,
                "offset": offsets[is_central] / STRIDE,
                "log_side": math.log(side / TYPICAL_SIDE),
                "yaw": squares.yaws[i] / DEGREES_PER_YAW,
            }
            targets[is_central] = ALL_OUTPUTS.join(values, (int(is_central.sum()),))
    return targets
