"""Training batches for one network layer of the cascade."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.cascade.cascade import Cascade
from pifa.geometry.state import FaceState
from pifa.geometry.windows import face_boxes, into_windows, make_windows, windows_round
from pifa.imaging.contrast import standardize
from pifa.imaging.picture import Picture
from pifa.training.data import augment, occluders
from pifa.training.data.cutting import NON_FACE_ZOOM
from pifa.training.data.faces import Faces
from pifa.training.data.starts import bounded_normal, draw_spreads, jittered, loosen, loosened
from pifa.training.networks.convnet import Conv

# How often a crop is spoiled in each way, at a harshness of 1.
_CUT_OFF_CHANCE, _COVER_CHANCE, _COARSEN_CHANCE = 0.08, 0.3, 0.18
_COARSE_SIDES = 16, 60  # the pixels that a coarsened crop is enlarged from
# Training images end close to the face, and a network must not learn to find it by their edges. So
# beyond the edge there is a texture, or black, or in the other crops the edge's pixels repeated.
_TEXTURE_BEYOND_CHANCE, _BLACK_BEYOND_CHANCE = 0.45, 0.15
_CROPS_PER_NON_FACE = 20  # at a harshness of 0. At 1 there are twice as many non-faces
# The earlier layers have learned these very faces, and see them unspoiled. On new faces they are
# sometimes much further off, and this imitates that.
_FAR_START_CHANCE, _FAR_START_SPREAD = 0.05, 4
_VALIDATION_SPREAD = 0.5


class LayerPlan(NamedTuple):
    """A layer's network, and how far off the estimate that it starts from may be."""

    convs: tuple[Conv, ...]
    """They may widen and deepen a saved layer. With none, that stays as it is."""
    size: int
    """The crop's side in pixels."""
    zoom: float
    """The window's side over the face's."""
    from_box: bool
    """Whether it is the first layer, which starts from a box. Later ones see the face upright."""
    shift: float
    """The standard deviation of the window's centre, over its side."""
    scale: float
    """The standard deviation of the log of its side."""
    roll: float
    """The standard deviation of its angle, in degrees."""
    outputs: tuple[str, ...]
    """What it gives, by the names in `LAYER_OUTPUTS`."""


class Batch(NamedTuple):
    crops: Pixels
    """Of faces, and then of non-faces."""
    labels: Faces
    """Of the faces, in their windows' coordinates."""


@dataclass(frozen=True)
class LayerBatches:
    plan: LayerPlan
    faces: Faces
    mirror: Integers | None
    """(T,): each tracked point's twin, or None for a scheme that is not symmetric."""
    non_faces: list[Pixels]
    """Square tiles that hold no face. They also serve as textures."""
    chances: Floats | None = None
    """(n,): how often each face is drawn. They sum to 1."""
    harshness: float = 1.0
    """Scales how often crops are covered or blurred. A small network does best on milder ones."""
    earlier: Cascade | None = None
    """The layers before this one, whose estimates place the windows.

    Without them, the windows are placed by the labels, and so give away a little of those.
    """

    def draw(self, count: int, rng: np.random.Generator) -> Batch:
        """So many augmented crops, of random faces and a few non-faces."""
        non_face_count = round(count * (1 + self.harshness) / _CROPS_PER_NON_FACE)
        non_face_count = non_face_count if self.non_faces else 0
        chosen = rng.choice(len(self.faces.images), count - non_face_count, p=self.chances)
        return self.batch_of(self.faces.take(chosen), non_face_count, rng, augmented=True)

    def batch_of(
        self, faces: Faces, non_face_count: int, rng: np.random.Generator, augmented: bool
    ) -> Batch:
        """Crops of these faces, and of so many random non-faces."""
        tiles = [self.non_faces[rng.integers(len(self.non_faces))] for _ in range(non_face_count)]
        windows = self._windows(faces, np.array([len(tile) for tile in tiles]), rng, augmented)
        count, size = len(faces.images), self.plan.size
        face_windows, points = windows[:count], faces.points
        boxes, in_windows = face_boxes(points), into_windows(points, face_windows)

        crops, covered = np.empty((len(windows), size, size, 3), np.uint8), faces.covered.copy()
        for i, image in enumerate(faces.images):
            if augmented and rng.random() < _CUT_OFF_CHANCE * self.harshness:
                image = augment.cut_off(image, boxes[i], rng)
            crops[i] = augment.crop_of(image, windows[i], size)
            if augmented:
                hidden = self._spoil(crops[i], image, windows[i], in_windows[i], rng)
                if hidden is not None:
                    # NaN stays NaN. A face without flags would otherwise only ever say "covered".
                    covered[i] = np.maximum(covered[i], hidden[: covered.shape[1]])
        for i, tile in enumerate(tiles, start=count):
            crops[i] = augment.crop_of(tile, windows[i], size)
            if augmented:
                self._spoil(crops[i], tile, windows[i], None, rng)
        standardize(crops)

        labels = faces._replace(
            projection=faces.projection.into_windows(face_windows),
            contour_points=into_windows(faces.contour_points, face_windows),
            covered=covered,
        )
        if augmented and self.mirror is not None:
            return _half_mirrored(Batch(crops, labels), self.mirror)
        return Batch(crops, labels)

    def _windows(
        self, faces: Faces, tile_sides: Floats, rng: np.random.Generator, augmented: bool
    ) -> Floats:
        """The windows of the faces and then of the tiles, as far off as the plan says."""
        plan, count = self.plan, len(faces.images)
        total = count + len(tile_sides)
        spreads = draw_spreads(total, rng) * (1 if augmented else _VALIDATION_SPREAD)
        projection, points = faces.projection, faces.points
        if self.earlier:
            state = _earlier_state(self.earlier, faces, spreads[:count], rng)
            projection, points = state, state.points(self.earlier.shape_model)
            spreads[augmented & (rng.random(total) < _FAR_START_CHANCE)] *= _FAR_START_SPREAD

        rolls = spreads * rng.normal(0, plan.roll, total)
        if not plan.from_box:
            rolls[:count] += projection.roll
        tile_centres = np.column_stack([tile_sides, tile_sides]) / 2
        of_faces = windows_round(points, rolls[:count], plan.zoom)
        of_tiles = make_windows(tile_centres, tile_sides * plan.zoom / NON_FACE_ZOOM, rolls[count:])
        windows = np.concatenate([of_faces, of_tiles])
        if plan.from_box:
            loosen(windows, plan.zoom, rng)

        shifts, growths = np.hsplit(spreads[:, None] * bounded_normal((total, 3), rng), [2])
        centres, top_edges = np.hsplit(windows, 2)
        centres += plan.shift * shifts * np.hypot(*top_edges.T)[:, None]
        top_edges *= np.exp(plan.scale * growths)
        return windows

    def _spoil(
        self,
        crop: Pixels,
        image: Pixels,
        window: Floats,
        points: Floats | None,
        rng: np.random.Generator,
    ) -> Flags | None:
        """Augment one crop in place. If that covers a part of it, return which points it hides."""
        size, textures, hidden = len(crop), self.non_faces or self.faces.images, None
        height, width = image.shape[:2]
        if (chance := rng.random()) < _TEXTURE_BEYOND_CHANCE:
            texture = augment.random_patch(textures, size, rng)
            augment.fill_outside(crop, window, height, width, texture)
        elif chance < _TEXTURE_BEYOND_CHANCE + _BLACK_BEYOND_CHANCE:
            augment.fill_outside(crop, window, height, width, np.zeros_like(crop))
        if rng.random() < _COVER_CHANCE * self.harshness:
            hidden = occluders.cover(crop, points, textures, rng)
        if rng.random() < _COARSEN_CHANCE * self.harshness:
            augment.coarsen(crop, max(size / rng.uniform(*_COARSE_SIDES), 1))
        augment.relight(crop, rng)
        return hidden


def _half_mirrored(batch: Batch, mirror: Integers) -> Batch:
    """Mirror every second crop in place. The faces were drawn at random, so that is a fair half."""
    batch.crops[::2] = batch.crops[::2, :, ::-1]
    count = len(batch.labels.images)
    # A window's coordinates mirror about zero, as do those of an image that is one pixel wide.
    twins, rows = batch.labels.mirrored(mirror, widths=np.ones(count)), np.arange(count)
    both = Faces.concatenate([batch.labels, twins])
    return batch._replace(labels=both.take(np.where(rows % 2, rows, count + rows)))


def _earlier_state(
    cascade: Cascade, faces: Faces, spreads: Floats, rng: np.random.Generator
) -> FaceState:
    """The state that a cascade reaches from rough boxes round the faces."""
    boxes = jittered(loosened(face_boxes(faces.points), rng), spreads, rng)
    states = [
        cascade.align(Picture.of(image), box[None]).state
        for image, box in zip(faces.images, boxes, strict=True)
    ]
    return FaceState.concatenate(states)
