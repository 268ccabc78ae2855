"""What every method learns from."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.geometry.scheme import BUILT_IN, Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.training.data.faces import Faces
from pifa.training.data.symmetry import is_symmetric


class PlacedScheme(NamedTuple):
    """A scheme, and the shape model that says where its points lie on the head."""

    scheme: Scheme
    shape_model: ShapeModel
    noise: Floats | None = None
    """(N,), as in `Labelling`, if it has been measured."""

    @property
    def mirror(self) -> Integers | None:
        """(T,): each tracked point's twin. None if the scheme is not symmetric."""
        count, mirror = len(self.scheme), self.scheme.mirror
        if self.shape_model.tracked > count:
            mirror = np.r_[mirror, count + Scheme.built_in(BUILT_IN).mirror]
        return mirror if is_symmetric(self.shape_model.mean[: len(mirror)], mirror) else None


class TrainingSet(NamedTuple):
    placed: PlacedScheme
    faces: Faces
    validation: Faces | None
    """Faces that are only measured, for the progress report."""
    non_faces: list[Pixels]
    """Square tiles that hold no face, from which the score learns."""

    def faces_and_mirror_images(self) -> Faces:
        """The faces, followed by their mirror images if the scheme is symmetric."""
        mirror = self.placed.mirror
        return self.faces if mirror is None else self.faces.with_mirror_images(mirror)
