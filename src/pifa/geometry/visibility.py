"""Visibility from surface normals (PIFA, Eq. 10)."""

from pifa.arrays import Floats
from pifa.compiled import kernel

# A point on the outline is edge-on and still seen, so "hidden" begins a little past zero.
HIDDEN_BELOW = -0.2
_SHARPNESS = 10.0


@kernel
def face_camera(rotation: Floats, normals: Floats, facing: Floats) -> None:
    """Write how squarely each of (N,3) normals faces the camera, -1 to 1, into `facing` (N,)."""
    for i in range(len(normals)):
        # Our z points away from the camera, the paper's towards it: hence the sign.
        facing[i] = -(
            rotation[2, 0] * normals[i, 0]
            + rotation[2, 1] * normals[i, 1]
            + rotation[2, 2] * normals[i, 2]
        )


@kernel
def turned_logit(facing: float) -> float:
    """The log odds that the head hides a point which faces the camera so squarely."""
    return _SHARPNESS * (HIDDEN_BELOW - facing)
