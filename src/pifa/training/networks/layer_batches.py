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
from pifa.training.data.faces import Faces
from pifa.training.data.starts import NON_FACE_ZOOM, draw_spreads, jittered, loosen, loosened
from pifa.training.networks.convnet import Conv


class LayerPlan(NamedTuple):
    """A layer's network, and how far off the estimate that it starts from may be."""

    convs: tuple[Conv, ...]
    """Going on from a saved layer, they may widen and deepen it. None leave it as it is."""
    size: int
    zoom: float
    from_box: bool
    """Whether this layer is first, and sees the face at the photo's angle, or set upright."""
    shift: float
    """The deviation of the window's centre, over its side."""
    scale: float
    """The deviation of the log of its side."""
    roll: float
    """The deviation of its angle, in degrees."""
    outputs: tuple[str, ...]
    """What it gives, by the names in `LAYER_OUTPUTS`."""


class Batch(NamedTuple):
    crops: Pixels
    """Of faces, and then of non-faces."""
    labels: Faces
    """In the windows' coordinates."""


@dataclass(frozen=True)
class LayerBatches:
    plan: LayerPlan
    faces: Faces
    mirror: Integers | None
    """(T,), or None for a scheme that is not symmetric."""
    non_faces: list[Pixels]
    """Square tiles round what a detector mistook for a face. They also serve as occluders."""
    chances: Floats | None = None
    """(n,): how often each face is drawn. They sum to 1."""
    harshness: float = 1.0
    """Scales how often crops are covered or blurred. A small network ends best on milder ones."""
    earlier: Cascade | None = None
    """The layers before this one. Without them, windows start from the labels, and betray them."""

    def draw(self, count: int, rng: np.random.Generator, augmented: bool = True) -> Batch:
        others = round(count * (1 + self.harshness) / 20) if self.non_faces else 0
        faces = self.faces.take(rng.choice(len(self.faces.images), count - others, p=self.chances))
        return self.show(faces, others, rng, augmented)

    def show(self, faces: Faces, others: int, rng: np.random.Generator, augmented: bool) -> Batch:
        """These faces, and as many non-faces as `others` says."""
        count, size = len(faces.images), self.plan.size
        tiles = [self.non_faces[rng.integers(len(self.non_faces))] for _ in range(others)]
        windows = self._windows(faces, np.array([len(tile) for tile in tiles]), rng, augmented)
        tracked, covered = faces.points, faces.covered.copy()
        points, boxes = into_windows(tracked, windows[:count]), face_boxes(tracked)
        crops = np.empty((len(windows), size, size, 3), np.uint8)
        for i, image in enumerate(faces.images + tiles):
            if augmented and i < count and rng.random() < 0.08 * self.harshness:
                image = augment.cut_off(image, boxes[i], rng)
            crops[i] = augment.crop_of(image, windows[i], size)
            if augmented:
                hidden = self._spoil(
                    crops[i], image, windows[i], points[i] if i < count else None, rng
                )
                if len(hidden):
                    # An unknown flag stays unknown, or such faces would only ever say "covered".
                    covered[i] = np.maximum(covered[i], hidden[: covered.shape[1]])
        standardize(crops)

        projection = faces.projection.into_windows(windows[:count])
        contour = into_windows(faces.contour_points, windows[:count])
        labels = faces._replace(projection=projection, contour_points=contour, covered=covered)
        if augmented and self.mirror is not None:
            # The faces come in no order, so every other one may be the mirrored half.
            crops[::2] = crops[::2, :, ::-1]
            twins, rows = labels.mirrored(self.mirror, np.ones(count)), np.arange(count)
            labels = Faces.concatenate([labels, twins]).take(np.where(rows % 2, rows, count + rows))
        return Batch(crops, labels)

    def _windows(
        self, faces: Faces, tile_sides: Floats, rng: np.random.Generator, augmented: bool
    ) -> Floats:
        plan, count = self.plan, len(faces.images)
        total = count + len(tile_sides)
        spread = draw_spreads(total, rng) * (1 if augmented else 0.5)
        projection, points = faces.projection, faces.points
        if self.earlier:
            state = _earlier_state(self.earlier, faces, spread[:count], rng)
            projection, points = state, state.points(self.earlier.shape_model)
            # They have seen these faces, and unspoiled: on others they are sometimes far off.
            spread[rng.random(total) < 0.05 * augmented] *= 4
        rolls = spread * rng.normal(0, plan.roll, total)
        if not plan.from_box:
            rolls[:count] += projection.roll
        centres, sides = np.c_[tile_sides, tile_sides] / 2, tile_sides * plan.zoom / NON_FACE_ZOOM
        windows: Floats = np.r_[
            windows_round(points, rolls[:count], plan.zoom),
            make_windows(centres, sides, rolls[count:]),
        ]
        if plan.from_box:
            loosen(windows, plan.zoom, rng)
        errors = spread[:, None] * rng.standard_normal((total, 3)).clip(-2, 2)
        windows[:, :2] += plan.shift * errors[:, :2] * np.hypot(windows[:, 2:3], windows[:, 3:])
        windows[:, 2:] *= np.exp(plan.scale * errors[:, 2:])
        return windows

    def _spoil(
        self,
        crop: Pixels,
        image: Pixels,
        window: Floats,
        points: Floats | None,
        rng: np.random.Generator,
    ) -> Flags:
        """Augment one crop. If that covers a part of it, tell which of the points are hidden."""
        size, textures, hidden = len(crop), self.non_faces or self.faces.images, np.zeros(0, bool)
        # Training images end close to the face. What lies beyond must tell the network nothing.
        if (chance := rng.random()) < 0.6:
            filling = (
                augment.random_patch(textures, size, rng) if chance < 0.45 else np.zeros_like(crop)
            )
            augment.fill_outside(crop, window, image.shape[0], image.shape[1], filling)
        if rng.random() < 0.3 * self.harshness:
            hidden = occluders.cover(crop, points, textures, rng)
        if rng.random() < 0.18 * self.harshness:
            augment.coarsen(crop, max(size / rng.uniform(16, 60), 1))
        augment.relight(crop, rng)
        return hidden


def _earlier_state(
    cascade: Cascade, faces: Faces, spread: Floats, rng: np.random.Generator
) -> FaceState:
    """The state that a cascade reaches from rough boxes round the faces."""
    boxes = jittered(loosened(face_boxes(faces.points), rng), spread, rng)
    states = [
        cascade.align(Picture.of(image), box[None]).state
        for image, box in zip(faces.images, boxes, strict=True)
    ]
    return FaceState.concatenate(states)
