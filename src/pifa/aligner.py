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
from pifa.camera import Camera
from pifa.detection.detector import MIN_SCORE, Candidates
from pifa.duplicates import distinct, without_parts
from pifa.errors import OptionError
from pifa.face import Face
from pifa.face_builder import set_camera
from pifa.imaging.picture import Picture
from pifa.model import Model
from pifa.readers.boxes import read_boxes
from pifa.readers.images import ImageSource, read_image
from pifa.sightings import Sighting, from_boxes, from_candidates

SMALLEST_MIN_FACE = 10
"""Pixels. For such faces the detector already enlarges the image to twice its size."""
_MAX_THREADS = 1024  # more than any machine has cores, so more is a mistake


class Aligner:
    """Finds the faces in an image, and aligns them. Call it with the image.

    It is safe to share between threads, and to pickle.

    Args:
        model: A name from `pifa models`, the path of a model file, or a `Model`.
        threads: How many threads one call may use.
        color: The channel order of arrays. OpenCV's is "bgr".
        min_face: The smallest face to search for, in pixels from forehead to chin.
        min_score: The least `Face.score` of a face that a search reports. Lower finds more faces,
            and more that are none.
        camera: The one that takes the images, for `Face.transform`. Without it, each photo's EXIF
            tells its lens, or else a usual one is assumed.
        detector: A detector to use in place of the model's: any callable from an RGB array to
            (n,4) boxes. Each of its boxes gives a face.
        view_selection: For an `asm` model, what chooses the view: the 3D model or, as the paper's
            baseline, the best "2d" fit.

    Attributes:
        model (Model): The model that it runs.

    Raises:
        ModelError: The model is unknown or damaged.
        OptionError: An argument has a value that it cannot take.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "default",
        threads: int = 1,
        *,
        color: Literal["rgb", "bgr"] = "rgb",
        min_face: float = 40,
        min_score: float = MIN_SCORE,
        camera: Camera | None = None,
        detector: Callable[[Pixels], ArrayLike] | None = None,
        view_selection: Literal["3d", "2d"] = "3d",
    ) -> None:
        if not isinstance(threads, int | np.integer) or not 1 <= threads <= _MAX_THREADS:
            raise OptionError(
                f"threads must be a whole number from 1 to {_MAX_THREADS}, not {threads!r}"
            )
        if color not in ("rgb", "bgr"):
            raise OptionError(f'color must be "rgb" or "bgr", not {color!r}')
        if (
            not isinstance(min_face, int | float | np.number)
            or not SMALLEST_MIN_FACE <= min_face < math.inf
        ):
            raise OptionError(
                f"min_face must be {SMALLEST_MIN_FACE} pixels or more, not {min_face!r}"
            )
        self.min_score = checked_min_score(min_score)
        if not isinstance(camera, Camera | None):
            raise OptionError("camera must be a pifa.Camera, such as Camera.from_matrix gives")
        self.camera = camera
        if detector is not None and not callable(detector):
            raise OptionError(f"detector must be a callable, not {type(detector).__name__}")
        self.model = (
            model.with_threads(threads) if isinstance(model, Model) else Model.load(model, threads)
        )
        core = self.model.core
        if isinstance(core, Asm) and view_selection in ("3d", "2d"):
            self.model = replace(self.model, core=replace(core, selection=view_selection))
        elif view_selection != "3d":
            raise OptionError(
                f'view_selection must be "3d" or, with an asm model, "2d", not {view_selection!r}'
            )
        self.color, self.min_face, self.detector = color, float(min_face), detector

    def __call__(self, image: ImageSource, boxes: ArrayLike | None = None) -> list[Face]:
        """Align the faces in an image.

        Args:
            image: A path, a file's bytes, a PIL image or an array.
            boxes: Rows of x0, y0, x1, y1. With them nothing is searched for, and each gives one
                face. Only a box's centre and longer side are used.

        Returns:
            The faces, largest first, or in the order of `boxes`. No face gives an empty list.

        Raises:
            ImageError: The image cannot be read.
            BoxError: A box is malformed, empty or not finite.
        """
        picture = read_image(image, self.color == "bgr")
        if boxes is None:
            sightings = self.search(picture)
        else:
            sightings = from_boxes(self.model, picture, read_boxes(boxes))
        faces = [sighting.face for sighting in sightings]
        if self.camera:
            set_camera(faces, self.camera)
        return faces

    def search(self, picture: Picture) -> list[Sighting]:
        """Find and align the faces of a picture that has been read. This is for the `Tracker`."""
        if self.detector is not None:
            boxes = self.detector(np.array(picture.rgb, order="C"))
            # OpenCV's detectors give None when they find no face.
            return from_boxes(self.model, picture, read_boxes([] if boxes is None else boxes))
        return self.examine(picture, self.model.detector(picture, self.min_face, self.min_score))

    def examine(self, picture: Picture, candidates: Candidates) -> list[Sighting]:
        """The faces among the candidates of the model's detector. This is for the `Tracker` too."""
        found = from_candidates(self.model, picture, candidates, self.min_score)
        return without_parts(distinct(found))


def checked_min_score(min_score: float) -> float:
    if not isinstance(min_score, int | float | np.number) or not 0 <= min_score <= 1:
        raise OptionError(f"min_score must be from 0 to 1, not {min_score!r}")
    return float(min_score)
