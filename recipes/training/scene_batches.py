"""Training batches for the detector: parts of whole photos, with more faces blended in."""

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

SIZE = 96
SIDES = 13.5, 42.0
"""The faces that a level must find: more than its octave, so that no size falls between two."""
_UNSEEN_FROM = 64.0  # a larger face is background, so that a level never fires on its parts


class Scene(NamedTuple):
    """A photo. Faces are rows of x, y, side and yaw, for the square round their landmarks."""

    image: Pixels
    faces: Floats
    doubtful: Floats
    """Possible faces, which count neither way."""


class Mistake(NamedTuple):
    """Where an earlier detector saw a face that is not there."""

    scene: int
    x: float
    y: float
    side: float


@dataclass(frozen=True)
class SceneBatches:
    scenes: list[Scene]
    portraits: list[Scene]
    """Tight pictures of one face each, to blend in."""
    mistakes: list[Mistake]
    chances: Floats | None = None
    """How often each portrait is drawn. They sum to 1."""

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Pixels, Floats]:
        """Crops, and each cell's wanted values. The score's is 1, 0, or NaN for either."""
        crops = np.empty((count, SIZE, SIZE, 3), np.uint8)
        wanted = np.empty((count, SIZE // STRIDE, SIZE // STRIDE, ALL_OUTPUTS.length), np.float32)
        portraits = rng.choice(len(self.portraits), (count, 3), p=self.chances)
        for i in range(count):
            crop, faces, doubtful, taken = self._background(rng)
            for portrait in portraits[i, : rng.integers(4)]:
                pasted = self._blend_in(crop, self.portraits[portrait], taken, rng)
                taken = np.concatenate([taken, pasted.faces, pasted.doubtful])
                faces = np.concatenate([faces, pasted.faces])
            if rng.random() < 0.15:  # faces in a crowd are often out of focus
                augment.coarsen(crop, rng.uniform(1.2, 2))
            if rng.random() < 0.15:  # unlike the aligner's crops, a pyramid keeps its exposure
                crop = (crop * np.float32(_log_uniform(0.08, 0.6, rng))).astype(np.uint8)
            augment.relight(crop, rng)
            if rng.random() < 0.5:
                crop = crop[:, ::-1]
                faces, doubtful = (x * (-1, 1, 1, -1) + (SIZE, 0, 0, 0) for x in (faces, doubtful))
            crops[i], wanted[i] = crop, _cell_targets(faces, doubtful)
        return crops, wanted

    def _background(self, rng: np.random.Generator) -> tuple[Pixels, Floats, Floats, Floats]:
        """A crop; its faces and doubtful ones; and all that must not be pasted over."""
        scene, chance, focus = self.scenes[rng.integers(len(self.scenes))], rng.random(), None
        if chance < 0.25 and self.mistakes:
            mistake = self.mistakes[rng.integers(len(self.mistakes))]
            scene, focus = (
                self.scenes[mistake.scene],
                np.array([mistake.x, mistake.y, mistake.side, 0]),
            )
        elif chance > 0.4 and len(scene.faces):
            focus = scene.faces[rng.integers(len(scene.faces))]
        height, width = scene.image.shape[:2]
        if focus is None:
            side = SIZE * _log_uniform(0.9, max(min(height, width) / SIZE, 1), rng)
            centre = rng.uniform(0.15, 0.85, 2) * (width, height)
        else:
            side = SIZE * max(focus[2] / _log_uniform(*SIDES, rng), 0.6)
            centre = focus[:2] + rng.uniform(-0.45, 0.45, 2) * side
        roll = rng.normal(0, 20) if rng.random() < 0.4 else 0.0
        window = make_windows(centre[None], np.array([side]), roll)
        crop = augment.crop_of(scene.image, window[0], SIZE)
        if (chance := rng.random()) < 0.85:
            filling = np.full_like(crop, GREY if chance < 0.55 else 0)
            augment.fill_outside(crop, window[0], height, width, filling)

        rows = np.concatenate([scene.faces, scene.doubtful, [] if focus is None else focus], None)
        rows = rows.reshape(-1, 4)
        # In the crop, positions count from its corner, so that a cell's centre is a half.
        rows[:, :2] = SIZE * (into_windows(rows[None, :, :2], window)[0] + 0.5)
        rows[:, 2] *= SIZE / side
        sure, doubtful = len(scene.faces), len(scene.doubtful)
        return crop, rows[:sure], rows[sure : sure + doubtful], rows

    def _blend_in(
        self, crop: Pixels, portrait: Scene, taken: Floats, rng: np.random.Generator
    ) -> Scene:
        """Paste a face where there is room or, so that a seam is no clue, a face-free patch."""
        side, none = _log_uniform(*SIDES, rng), np.empty((0, 4))
        spots = rng.uniform(4, SIZE - 4, (8, 2))
        gaps = np.abs(spots[:, None] - taken[:, :2]).max(axis=2) - 0.5 * taken[:, 2] - 0.65 * side
        free = spots[(gaps > 0).all(axis=1)]
        if not len(free):
            return Scene(crop, none, none)

        image, face, is_face = portrait.image, portrait.faces[0], rng.random() < 0.75
        height, width = image.shape[:2]
        size = round(side * min(height, width) / face[2])
        roll = rng.uniform(-65, 65) if rng.random() < 0.25 else rng.normal(0, 10)
        window = make_windows(
            np.array([[width - 1, height - 1]]) / 2, np.array([min(height, width)]), roll
        )
        if is_face:
            patch = augment.crop_of(image, window[0], size)
            if rng.random() < 0.25:
                occluders.cover(patch, None, [self._face_free_patch(size, rng)], rng)
        else:
            patch = self._face_free_patch(size, rng)
        within = size * (into_windows(face[None, None, :2], window)[0, 0] + 0.5)
        left, top = np.rint(free[0] - within)
        blob = np.array([0, 0, 0.54, 0.54, -math.radians(roll)])
        augment.paste(crop, patch, int(left), int(top), blob, rng.uniform(0.1, 0.3))
        row = np.array([[left + within[0], top + within[1], side, face[3]]])
        return Scene(crop, row, none) if is_face else Scene(crop, none, row)

    def _face_free_patch(self, size: int, rng: np.random.Generator) -> Pixels:
        for scene in (self.scenes[i] for i in rng.integers(len(self.scenes), size=20)):
            if not len(scene.faces) + len(scene.doubtful):
                return augment.random_patch([scene.image], size, rng)
        return np.full((size, size, 3), GREY, np.uint8)


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _cell_targets(faces: Floats, doubtful: Floats) -> Floats:
    centres = STRIDE * (np.arange(SIZE // STRIDE) + 0.5)
    wanted = np.zeros((len(centres), len(centres), ALL_OUTPUTS.length), np.float32)
    scores = wanted[..., int(ALL_OUTPUTS.columns["score"])]
    rows = np.concatenate([doubtful, faces])
    for i in np.flatnonzero(rows[:, 2] < _UNSEEN_FROM):
        x, y, side, yaw = rows[i]
        across, down = np.broadcast_arrays(x - centres, (y - centres)[:, None])
        apart = np.maximum(np.abs(across), np.abs(down))
        scores[(apart < max(0.45 * side, STRIDE)) & (scores != 1)] = np.nan
        if i >= len(doubtful) and SIDES[0] <= side <= SIDES[1]:
            central = apart <= max(0.2 * side, 0.6 * STRIDE)
            values = {
                "score": 1,
                "offset": np.column_stack([across[central], down[central]]) / STRIDE,
                "log_side": math.log(side / TYPICAL_SIDE),
                "yaw": yaw / DEGREES_PER_YAW,
            }
            wanted[central] = ALL_OUTPUTS.join(values, (int(central.sum()),))
    return wanted
