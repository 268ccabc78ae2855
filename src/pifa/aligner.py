"""The public entry point: from an image to its faces."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pifa.arrays import Pixels
from pifa.asm.asm import Asm
from pifa.errors import OptionError
from pifa.face import Face
from pifa.imaging.picture import Picture
from pifa.model import Model
from pifa.readers.boxes import read_boxes
from pifa.readers.images import ImageSource, read_image
from pifa.sightings import Sighting, distinct, from_boxes, without_parts

SMALLEST_MIN_FACE = 10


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
        if boxes is None:
            return [sighting.face for sighting in self.search(picture)]
        return [own.face for own in from_boxes(self.model, picture, read_boxes(boxes)).values()]

    def search(self, picture: Picture) -> list[Sighting]:
        """Find the faces, and align them. A `Tracker` calls this too."""
        if self.detector is not None:
            given = self.detector(np.array(picture.rgb, order="C"))
            boxes = read_boxes([] if given is None else given)  # OpenCV's word for no faces
            return list(from_boxes(self.model, picture, boxes).values())
        boxes, yaws, scores = self.model.detector(picture, self.min_face)
        aligned = from_boxes(self.model, picture, boxes, yaws).items()
        confirms, area = self.model.detector.confirms, picture.pixels.size / 3
        rooms = area / (boxes[:, 2] - boxes[:, 0]) ** 2
        found = [own for i, own in aligned if confirms(scores[i], own.face.score, rooms[i])]
        return without_parts(distinct(found))
