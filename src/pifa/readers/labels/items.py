"""What every label format is read into: one item a face."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from pifa.arrays import Floats
from pifa.errors import DataError, blaming
from pifa.readers.labels.labels import Labels
from pifa.storage.contents import File

Size = tuple[int, int]

MAX_FACE_BYTES = 16 * 2**20
"""Of a file that labels one face."""
NO_BOX = np.full(4, np.nan)


class Item(NamedTuple):
    place: str
    """Where the face's labels are written, for messages."""
    image: File
    points: Floats
    visible: Floats | None = None
    box: Floats = NO_BOX


class Items(list[Item]):
    """The faces of one source, and its faults, which are collected so that one run lists all."""

    def __init__(self) -> None:
        self.faults: list[str] = []

    @contextmanager
    def reading(self, place: object) -> Iterator[None]:
        try:
            with blaming(place):
                yield
        except DataError as error:
            self.faults.append(str(error))

    def usual_count(self, counts: list[tuple[str, int]]) -> int:
        """The number of points that all places have. Raises if they differ, or after any fault."""
        usual = statistics.mode([count for _, count in counts] or [0])
        odd = [
            f"{at}: has {count} points, but most have {usual}"
            for at, count in counts
            if count != usual
        ]
        DataError.raise_any(self.faults + odd)
        return usual

    def labels(self, source: object, **more: Any) -> Labels:
        usual = self.usual_count([(item.place, len(item.points)) for item in self])
        if not usual:
            raise DataError(f"{source}: holds no labelled points")
        unknown = np.full(usual, np.nan)
        return Labels.of(
            images=[item.image for item in self],
            points=[item.points for item in self],
            boxes=[item.box for item in self],
            visible=[unknown if item.visible is None else item.visible for item in self],
            places=tuple(item.place for item in self),
            **more,
        )


def number(text: Any, what: str) -> float:
    """A finite number, or NaN for one that is not known."""
    try:
        value = math.nan if text is None else float(text)
    except (TypeError, ValueError, OverflowError):
        value = math.inf
    if math.isinf(value):
        raise ValueError(f"{what} is {str(text)[:40]!r}, not a number")
    return value


def numbers(texts: Sequence[Any], what: Callable[[int], str]) -> Floats:
    """As `number`, all at once. `what` names one by its index."""
    with suppress(TypeError, ValueError, OverflowError):
        if not np.isinf(values := np.fromiter(map(float, texts), np.float64)).any():
            return values
    return np.array([number(text, what(i)) for i, text in enumerate(texts)])


def stated_size(image: dict[str, Any]) -> Size | None:
    """The width and the height that a labelling tool wrote down, if it did."""
    width, height = (round(float(image.get(side) or 0)) for side in ("width", "height"))
    return (width, height) if width and height else None
