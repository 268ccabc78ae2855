"""What the cascade's layers and the detector can give, by name.

The two tables here serve training, the model file and decoding alike. A new output is a new row:
docs/architecture.md has the steps.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby
from typing import Any, TypeVar

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.compiled import kernel, small_kernel
from pifa.geometry.blendshapes import BLENDSHAPE_MIRROR, BLENDSHAPES

Array = TypeVar("Array", bound=Any)  # NumPy's or PyTorch's

# The named axes of an output's shape.
XY = "x and y"
LANDMARKS = "landmarks"
MODES = "modes"


class Kind(Enum):
    """How a layer's values, which are in its window's coordinates, are decoded for the image."""

    PLAIN = auto()
    """They stay as they are."""
    PROBABILITY = auto()
    """They are log odds, and become numbers from 0 to 1."""
    VECTOR = auto()
    """Along the `XY` axis they are a displacement, which is turned and scaled into pixels."""
    POSITION = auto()
    """Along the `XY` axis they are a place in the window, which becomes a pixel of the image."""


@dataclass(frozen=True)
class Output:
    """One row of a table."""

    shape: tuple[int | str, ...]
    """For one face, in numbers and named axes."""
    kind: Kind = Kind.PLAIN
    typical: Any = 0.0
    """What an untrained network gives, before decoding: a number, or a tuple that broadcasts."""
    spread: float = 1.0
    """How far the values vary. Training divides by it, so that all outputs learn equally fast."""
    twins: Integers | None = None
    """If its first axis has a left and a right but is not `LANDMARKS`: each entry's twin."""

    def of_landmarks(self, values: Array, landmarks: Integers) -> Array:
        """Values of this shape for those landmarks, if it has that axis. Others may lead."""
        if LANDMARKS not in self.shape:
            return values
        picked: Array = values.take(landmarks, self.shape.index(LANDMARKS) - len(self.shape))
        return picked

    def mirrored(self, values: Floats, landmark_twins: Integers) -> Floats:
        """What (n,...) decoded details become in an image that is mirrored about x = 0."""
        values = self.of_landmarks(values, landmark_twins)
        if self.twins is not None:
            values = values.take(self.twins, 1)
        return values * (-1.0, 1.0) if self.shape[-1:] == (XY,) else values


LAYER_OUTPUTS = {
    # The pose, as `Projection.axes` and `translation`. The axes' typical value and spread are in
    # multiples of the scale at which a face fills the layer's window.
    "axes": Output((XY, 3), Kind.VECTOR, typical=((1, 0, 0), (0, 1, 0)), spread=0.3),
    "translation": Output((XY,), Kind.POSITION, spread=0.06),
    # The confidence that this is a face, and that the layer has aligned it.
    "score": Output((), Kind.PROBABILITY, typical=2, spread=2),
    # The shape, as `FaceState.coefficients`.
    "coefficients": Output((MODES,), spread=0.5),
    # The rest are details, which the shape model cannot express. First comes the way from where
    # it puts each landmark to where the landmark is seen.
    "move": Output((LANDMARKS, XY), Kind.VECTOR, spread=0.004),
    # The log odds that the head hides each landmark, and that something else does. They are not
    # of the kind PROBABILITY, as the second look and the tracker average them as log odds.
    "turned": Output((LANDMARKS,), typical=-2, spread=2),
    "covered": Output((LANDMARKS,), typical=-2, spread=1),
    # The way to the centre of the subject's right and left iris, from the mean of that eye's
    # built-in points as the shape model puts them.
    "irises": Output((2, XY), Kind.VECTOR, spread=0.01, twins=np.array([1, 0])),
    # The log odds of each of `BLENDSHAPES`.
    "blendshapes": Output((len(BLENDSHAPES),), typical=-3, spread=1.5, twins=BLENDSHAPE_MIRROR),
}
POSE = "axes", "translation"
STATE_AND_SCORE = *POSE, "score", "coefficients"
"""The outputs that every network layer gives. All others are details."""

# A detector's cell has no window, so all of these are plain.
DETECTOR_OUTPUTS = {
    # The log odds that a face is centred near this cell. Few cells have one, so they start low.
    "score": Output((), typical=-4, spread=2),
    # The way from the cell's centre to the face's, in cells.
    "offset": Output((XY,), spread=0.5),
    # The log of the face's side over `detector.TYPICAL_SIDE`.
    "log_side": Output((), spread=0.3),
    # The rest are hints at how to start aligning the face. The yaw is in right angles.
    "yaw": Output((), spread=0.5),
    # The cosine and the sine of the roll. The less sure the detector is, the shorter this is.
    "roll": Output((2,), typical=(0.8, 0), spread=0.4),
}
BOX_AND_SCORE = "score", "offset", "log_side"
"""The outputs that every detector gives. All others are hints."""
DEGREES_PER_YAW = 90


class Outputs:
    """The outputs that one layer or detector gives, and where each lies among its values.

    The values follow the order of the names. Neighbours whose shapes start with the same named
    axis are interleaved along it: all of one landmark's values lie together, and the pose's lie
    as the rows of the paper's 2x4 matrix.

    Attributes:
        rows: The table's row for each name.
        columns: For each name, the index of each of its values, in the output's shape.
        length: How many values there are in all.
        pairs: (P,3): the x and the y column of each vector or position, and 1 for a position.
        probabilities: The columns of that kind.
    """

    def __init__(
        self, table: Mapping[str, Output], names: Iterable[str], landmarks: int = 0, modes: int = 0
    ) -> None:
        self.rows = {name: table[name] for name in names}
        self.columns: dict[str, Integers] = {}
        self.length = 0
        sizes: dict[int | str, Any] = {XY: 2, LANDMARKS: landmarks, MODES: modes}
        shapes = {
            name: [sizes.get(axis, axis) for axis in row.shape] for name, row in self.rows.items()
        }
        for axis, neighbours in groupby(self.rows, self._interleaving_axis):
            self._lay_out({name: shapes[name] for name in neighbours}, sizes.get(axis, 1))

        pairs, probabilities = [], []
        for name, row in self.rows.items():
            if row.kind in (Kind.VECTOR, Kind.POSITION):
                xs, ys = np.moveaxis(self.columns[name], row.shape.index(XY), 0).reshape(2, -1)
                pairs += [(x, y, row.kind is Kind.POSITION) for x, y in zip(xs, ys, strict=True)]
            elif row.kind is Kind.PROBABILITY:
                probabilities += self.columns[name].ravel().tolist()
        self.pairs = np.array(pairs, np.int64).reshape(-1, 3)
        self.probabilities = np.array(probabilities, np.int64)

        # For `decode`: the columns output by output, and where each output lies in that order.
        self._order = np.concatenate([columns.ravel() for columns in self.columns.values()])
        self._bounds = np.cumsum([0, *(columns.size for columns in self.columns.values())])
        self._records: dict[int, np.dtype[np.void]] = {}

    def _interleaving_axis(self, name: str) -> str:
        """The named axis that an output's shape starts with, or else the output's own name."""
        first = next(iter(self.rows[name].shape), None)
        return first if isinstance(first, str) else name

    def _lay_out(self, shapes: dict[str, list[int]], turns: int) -> None:
        """Give the next columns to these outputs, which take so many turns each."""
        widths = {name: math.prod(shape) // turns for name, shape in shapes.items()}
        block = self.length + np.arange(turns * sum(widths.values())).reshape(turns, -1)
        self.length += block.size
        for name, width in widths.items():
            self.columns[name] = block[:, :width].reshape(shapes[name]).copy()
            block = block[:, width:]

    def __contains__(self, name: str) -> bool:
        return name in self.rows

    def split(self, values: Array) -> dict[str, Array]:
        """(...,length) values by name, each in its shape. They are not decoded."""
        return {name: values[..., columns] for name, columns in self.columns.items()}

    def join(self, parts: Mapping[str, Any], leading: tuple[int, ...] = ()) -> Floats:
        """The reverse of `split`: (*leading,length) values. Each part is broadcast."""
        values = np.empty((*leading, self.length))
        for name, columns in self.columns.items():
            values[..., columns] = parts[name]
        return values

    def typical_values(self) -> Floats:
        """(length,): each value's `Output.typical`."""
        return self.join({name: row.typical for name, row in self.rows.items()})

    def spreads(self) -> Floats:
        """(length,): each value's `Output.spread`."""
        return self.join({name: row.spread for name, row in self.rows.items()})

    def decode(self, values: Floats, windows: Floats) -> dict[str, Floats]:
        """(n,length) values that a layer gave in (n,4) windows, by name and in the image."""
        # Indexing by the columns here would be slower, and would give up the GIL for each output.
        block = _decode(values, windows, self.pairs, self.probabilities, self._order, self._bounds)
        if (faces := len(values)) not in self._records:
            fields = [(name, np.float64, (faces, *c.shape)) for name, c in self.columns.items()]
            self._records[faces] = np.dtype(fields)
        record = np.ndarray((), self._records[faces], block)
        return {name: record[name] for name in self.rows}

    def to_card(self) -> list[dict[str, Any]]:
        return [{"name": name, "size": columns.size} for name, columns in self.columns.items()]

    @classmethod
    def from_card(
        cls,
        table: Mapping[str, Output],
        listed: list[dict[str, Any]],
        landmarks: int = 0,
        modes: int = 0,
    ) -> "Outputs":
        """Raises a ValueError unless the list suits the table. It may use fewer of the `modes`."""
        sizes = {entry["name"]: entry["size"] for entry in listed}
        if unknown := [name for name in sizes if name not in table]:
            raise ValueError(f"it gives {unknown[0]!r}, an output that may need a newer pifa")
        modes = max(min(sizes.get("coefficients", modes), modes), 1)
        outputs = cls(table, sizes, landmarks, modes)
        if outputs.to_card() != listed:
            raise ValueError("the sizes of a layer's or the detector's outputs do not suit it")
        return outputs


@small_kernel
def _decode(
    values: Floats,
    windows: Floats,
    pairs: Integers,
    probabilities: Integers,
    order: Integers,
    bounds: Integers,
) -> Floats:
    """The decoded values in one flat block: the first output of all the faces, then the next."""
    decoded = to_image(values, windows, pairs, probabilities)
    block, at = np.empty(values.size), 0
    for output in range(len(bounds) - 1):
        for face in range(len(values)):
            for i in range(bounds[output], bounds[output + 1]):
                block[at] = decoded[face, order[i]]
                at += 1
    return block


@kernel
def to_image(values: Floats, windows: Floats, pairs: Integers, probabilities: Integers) -> Floats:
    """(n,C) values, each decoded as its kind says. `Outputs` gives the last two arguments."""
    decoded = np.empty(values.shape)
    for face in range(len(values)):
        for column in range(values.shape[1]):
            decoded[face, column] = values[face, column]
        for i in range(len(probabilities)):
            decoded[face, probabilities[i]] = 1 / (1 + math.exp(-values[face, probabilities[i]]))
        x, y, a, b = windows[face, 0], windows[face, 1], windows[face, 2], windows[face, 3]
        for i in range(len(pairs)):
            x_column, y_column, is_position = pairs[i, 0], pairs[i, 1], pairs[i, 2]
            u, v = values[face, x_column], values[face, y_column]
            decoded[face, x_column] = a * u - b * v + is_position * x
            decoded[face, y_column] = b * u + a * v + is_position * y
    return decoded
