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
    image: File
    points: Floats
    visible: Floats | None = None
    box: Floats = NO_BOX


class Items(list[Item]):
    """The faces of one source, and all that is wrong with it: one run should tell it all."""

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
        """How many points every place has. Otherwise, or after any other fault, raise them all."""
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
        places, images, points, visible, boxes = zip(*self, strict=True)
        known = [np.full(usual, np.nan) if flags is None else flags for flags in visible]
        return Labels.of(images, points, boxes, known, places=places, **more)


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
    width, height = image.get("width"), image.get("height")
    return (round(float(width)), round(float(height))) if width and height else None
