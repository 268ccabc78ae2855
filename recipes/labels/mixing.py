"""Two opinions of the same faces, made into one."""

import numpy as np

from pifa.arrays import Floats
from pifa.geometry.state import Projection
from pifa.training.data.faces import Faces

_AVERAGED = "shapes", "contour_points", "turned", "covered", "irises", "blendshapes"


def mixed(first: Faces, second: Faces, share: float) -> Faces:
    """The first's labels, moved by this share of the way to the second's.

    A label that only one of them has is taken as it is.
    """

    def mix(start: Floats, end: Floats) -> Floats:
        start, end = np.where(np.isnan(start), end, start), np.where(np.isnan(end), start, end)
        return start + share * (end - start)

    projection = Projection.from_axes(
        mix(first.projection.axes, second.projection.axes),
        mix(first.projection.translation, second.projection.translation),
    )
    labels = {name: mix(getattr(first, name), getattr(second, name)) for name in _AVERAGED}
    return first._replace(projection=projection, **labels)
