"""Visibility from surface normals (PIFA, Eq. 10)."""

from pifa.arrays import Floats
from pifa.compiled import kernel

# A point on the outline is edge-on and still seen, so "hidden" begins a little past zero.
HIDDEN_BELOW = -0.2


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
