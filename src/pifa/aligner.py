"""The public entry point: from an image to its faces."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pifa.arrays import Floats, Pixels
from pifa.asm.asm import Asm
from pifa.cascade.measure import measure, whole_details
from pifa.detection.detector import is_confirmed
from pifa.detection.overlap import find_leaders
from pifa.errors import OptionError
from pifa.face import Face, Pose
from pifa.geometry.windows import box_centres, box_sides
from pifa.imaging.picture import Picture
from pifa.model import Model
from pifa.readers.boxes import read_boxes
from pifa.readers.images import ImageSource, read_image

SMALLEST_MIN_FACE = 10
_HOPELESS = 0.05  # a candidate that any layer scores lower is not worth the next layer's time
_BATCH = 16  # faces a pass: their activations still fit the cache


class Aligner:
    """Finds and aligns faces. It is safe to share between threads, and to pickle.

    Args:
        model: a name from `pifa models`, the path of a model file, or a `Model`.
        threads: how many one call may use.
        color: the channel order of arrays. OpenCV's is "bgr".
        min_face: the smallest face to search for, in pixels from forehead to chin.
        detector: replaces ours: any callable from an RGB array to (n,4) boxes. Each gives a face.
        view_selection: for an `asm` model, "2d" is the paper's baseline: see docs/asm.md.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "default",
        threads: int = 1,
        *,
        color: Literal["rgb", "bgr"] = "rgb",
        min_face: float = 40,
        detector: Callable[[Pixels], ArrayLike] | None = None,
        view_selection: Literal["3d", "2d"] = "3d",
    ) -> None:
        if not isinstance(threads, int | np.integer) or not 1 <= threads <= 1024:
            raise OptionError(f"threads must be a whole number from 1 to 1024, not {threads!r}")
        if color not in ("rgb", "bgr"):
            raise OptionError(f'color must be "rgb" or "bgr", not {color!r}')
        if (
            not isinstance(min_face, int | float | np.number)
            or not SMALLEST_MIN_FACE <= min_face < math.inf
        ):
            raise OptionError(
                f"min_face must be {SMALLEST_MIN_FACE} pixels or more, not {min_face!r}"
            )
        if detector is not None and not callable(detector):
            raise OptionError(f"detector must be a callable, not {type(detector).__name__}")
        self.model = (
            model.with_threads(threads) if isinstance(model, Model) else Model.load(model, threads)
        )
        if view_selection != "3d":
            if view_selection != "2d" or not isinstance(self.model.core, Asm):
                raise OptionError(
                    f'view_selection must be "3d" or, with an asm model, "2d", '
                    f"not {view_selection!r}"
                )
            self.model = replace(self.model, core=replace(self.model.core, selection="2d"))
        self.color, self.min_face, self.detector = color, float(min_face), detector

    def __call__(self, image: ImageSource, boxes: ArrayLike | None = None) -> list[Face]:
        """The faces in a path, bytes, PIL image or array, largest first.

        With `boxes`, rows of x0, y0, x1, y1, nothing is searched for: each gives one face, in
        order. Only a box's centre and longer side are used.
        """
        picture = read_image(image, self.color == "bgr")
        if boxes is None and self.detector is None:
            return self._search(picture)
        if boxes is None and self.detector is not None:
            boxes = self.detector(np.array(picture.rgb, order="C"))
        return list(self._align(picture, read_boxes(boxes)).values())

    def _search(self, picture: Picture) -> list[Face]:
        boxes, yaws, scores = self.model.detector(picture, self.min_face)
        aligned = self._align(picture, boxes, yaws)
        faces = [face for i, face in aligned.items() if is_confirmed(scores[i], face.score)]
        if len(faces) > 1:
            # Candidates that began apart may have settled on one face. The detector's best stays.
            boxes = np.array([face.box for face in faces])
            sides = box_sides(boxes)
            leaders = find_leaders(np.column_stack([box_centres(boxes), sides]), True)
            faces = [faces[i] for i in np.argsort(-sides) if leaders[i] == i]
        return faces

    def _align(
        self, picture: Picture, boxes: Floats, yaws: Floats | None = None
    ) -> dict[int, Face]:
        """The faces, by the index of their box. Candidates, which have `yaws`, may be dropped."""
        core, scheme, faces = self.model.core, self.model.scheme, {}
        mean, basis, _, paths, offsets = core.shape_model
        shared = mean, basis, paths, offsets, len(picture.pixels), picture.pixels.shape[1]
        for first in range(0, len(boxes), _BATCH):
            own = slice(first, first + _BATCH)
            hints = (None, 0.0) if yaws is None else (yaws[own], _HOPELESS)
            estimate, update, kept = core.align(picture, boxes[own], *hints)
            projections, coefficients, _, _ = estimate
            details = whole_details(core.shape_model, estimate, update.details)
            for i, score in enumerate(update.scores.tolist()):
                arguments = projections[i], coefficients[i], details[i], *shared
                found = measure(*arguments)
                faces[first + kept[i]] = Face(*found[:7], Pose(*found[7:]), score, scheme)
        return faces
