"""Glasses for a rendered head. Lengths are millimetres, and were set by eye."""

import numpy as np

from pifa.arrays import Floats
from pifa.geometry.scheme import built_in_indices
from pifa.training.data.symmetry import MIRROR
from recipes.data.meshes import Piece, coloured, grid_triangles

_EYES = list(built_in_indices("*_eye_*"))
_TOP_OF_NOSE, _LEFT_EAR = built_in_indices("nose_bridge_1 left_jaw_1")
_RIM_EDGES = 16
_WIRE_HALF_WIDTHS = 0.7, 3
_ROUNDNESS = 0.5, 1  # an exponent: 1 gives an ellipse, and less a squarer lens
_LENS_HALF_WIDTHS, _LENS_HALF_HEIGHTS = (25, 30), (13, 23)
_BRIDGE_HALF_WIDTH = 7
_WRAP = 0.2  # how far a lens bends back, for each millimetre outwards
_DARK_LENS_CHANCE = 0.4
_GREYS, _TINTS = [15, 30, 60, 150], (0.7, 1.3)


def glasses(shape: Floats, rng: np.random.Generator) -> Piece:
    """Rims, temples and sometimes dark lenses, for a face of (68,3) points."""
    half_width = rng.uniform(*_WIRE_HALF_WIDTHS)
    centre, rim = _left_rim(shape, rng)
    wire = _left_wire(shape, centre, rim)
    # A sheet is two rows of vertices. Three crossed ones make a wire that shows from every side.
    sheets = [
        np.concatenate([wire - half_width * way, wire + half_width * way]) for way in np.eye(3)
    ]
    if rng.random() < _DARK_LENS_CHANCE:
        sheets.append(np.concatenate([rim, np.broadcast_to(rim.mean(axis=0), rim.shape)]))
    sheets += [sheet * MIRROR for sheet in sheets]

    firsts = np.cumsum([0] + [len(sheet) for sheet in sheets[:-1]])
    triangles = np.concatenate(
        [
            first + grid_triangles(2, len(sheet) // 2)
            for first, sheet in zip(firsts, sheets, strict=True)
        ]
    )
    colour = rng.choice(_GREYS) * rng.uniform(*_TINTS, 3)
    part = coloured(triangles.astype(np.int32), np.full((len(triangles), 3, 3), colour, np.float32))
    vertices = np.concatenate(sheets)
    return Piece(vertices, np.zeros_like(vertices), part)


def _left_rim(shape: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Its centre, and its points from the outer corner all round and back to it."""
    roundness = rng.uniform(*_ROUNDNESS)
    half_width, half_height = rng.uniform(*_LENS_HALF_WIDTHS), rng.uniform(*_LENS_HALF_HEIGHTS)
    angles = np.linspace(0, 2 * np.pi, _RIM_EDGES + 1)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    x, y = (np.sign(circle) * np.abs(circle) ** roundness * (half_width, half_height)).T
    below_eyes, before_nose = shape[_EYES, 1].mean() + 3, shape[_TOP_OF_NOSE, 2] - 2
    centre = np.array([half_width + _BRIDGE_HALF_WIDTH, below_eyes, before_nose])
    return centre, centre + np.column_stack([x, y, _WRAP * (x + half_width)])


def _left_wire(shape: Floats, centre: Floats, rim: Floats) -> Floats:
    """From the bridge once round the rim, over its top again, and back to the ear."""
    _, centre_y, centre_z = centre
    inner_corner, ear = _RIM_EDGES // 2, shape[_LEFT_EAR] + (9, -12, 25)
    bridge, hinge = (0, centre_y - 8, centre_z - 2), (ear[0] - 5, centre_y - 6, rim[0, 2] + 4)
    all_round = np.roll(rim[:-1], inner_corner, axis=0)
    return np.vstack([bridge, all_round, rim[inner_corner:], hinge, ear])
