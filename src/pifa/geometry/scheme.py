"""Landmark schemes: what each point is called, and how the points relate."""

import fnmatch
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.errors import ModelError

BUILT_IN = "ibug68"
"""The shipped models' scheme. The points of every other scheme are placed relative to it."""
BUILT_IN_COUNT = 68
JAW_POINTS = 17
"""The first of the built-in points, from one ear to the other."""
_FOLDER = Path(__file__).with_name("schemes")


def built_in_schemes() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.json"))


@dataclass(frozen=True)
class Scheme:
    """What a model's landmarks are called, and how they relate. Left and right are the subject's.

    Attributes:
        name: The scheme's name, such as "ibug68".
        names: Each point's name, in the order of a face's arrays.
        edges: The pairs of points that a drawing joins with a line.
        mirror_pairs: The pairs of points that swap places in a mirrored picture.
        matches: Points of this scheme, each with the built-in point that it is the same as.
    """

    name: str
    names: tuple[str, ...] = field(repr=False)
    edges: tuple[tuple[int, int], ...] = field(repr=False)
    mirror_pairs: tuple[tuple[int, int], ...] = field(repr=False)
    matches: tuple[tuple[int, int], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        paired = [point for pair in self.mirror_pairs for point in set(pair)]
        if len(set(self.names)) < len(self) or len(set(paired)) < len(paired):
            raise ValueError("a point is named twice, or is in two mirror pairs")
        if not all(isinstance(name, str) for name in (self.name, *self.names)):
            raise ValueError("a name in the scheme is not text")
        for point, built_in in self.matches:
            if not (0 <= point < len(self) and 0 <= built_in < BUILT_IN_COUNT):
                raise ValueError(f"the scheme cannot match point {point} with {built_in}")
        for pair in self.edges + self.mirror_pairs:
            if not all(0 <= point < len(self) for point in pair):
                raise ValueError(f"the scheme has no points {pair}")

    def __len__(self) -> int:
        return len(self.names)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out what is cached, so that equal schemes always pickle to the same bytes."""
        return Scheme, (self.name, self.names, self.edges, self.mirror_pairs, self.matches)

    @property
    def mirror(self) -> Integers:
        """(N,): `points[mirror]` relabels the points of a mirrored picture."""
        order = np.arange(len(self))
        for left, right in self.mirror_pairs:
            order[left], order[right] = right, left
        return order

    @cached_property
    def built_in_points(self) -> dict[int, int]:
        """For each point that is one of the built-in ones, which one it is."""
        if self.name == BUILT_IN and len(self) == BUILT_IN_COUNT:
            return {point: point for point in range(BUILT_IN_COUNT)}
        return dict(self.matches)

    def find(self, wanted: tuple[int, ...]) -> Integers | None:
        """Where these built-in points are in this scheme, or None if it lacks any of them."""
        if wanted not in self._found:
            points = {built_in: point for point, built_in in self.built_in_points.items()}
            has_all = points.keys() >= set(wanted)
            self._found[wanted] = np.array([points[i] for i in wanted]) if has_all else None
        return self._found[wanted]

    @cached_property
    def _found(self) -> dict[tuple[int, ...], Integers | None]:
        """The answers of `find`, which writers ask for at every face."""
        return {}

    def places_of(self, wanted: Sequence[int], purpose: str) -> Integers:
        """As `find`, but a lacking point is a ModelError that says what it was needed for."""
        if (places := self.find(tuple(wanted))) is None:
            lacking = next(i for i in wanted if i not in self.built_in_points.values())
            name = Scheme.built_in(BUILT_IN).names[lacking]
            raise ModelError(f"{purpose} needs a point that the model's scheme lacks: {name}")
        return places

    def with_mirror(self, mirror: Integers) -> "Scheme":
        """With the mirror pairs that give this `mirror`."""
        return replace(self, mirror_pairs=tuple((a, int(b)) for a, b in enumerate(mirror) if a < b))

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Scheme":
        """From the JSON of a scheme file or of a model's card."""
        return cls(
            name=fields["name"],
            names=tuple(fields["names"]),
            edges=tuple((int(a), int(b)) for a, b in fields["edges"]),
            mirror_pairs=tuple((int(a), int(b)) for a, b in fields["mirror_pairs"]),
            matches=tuple((int(a), int(b)) for a, b in fields.get("matches", ())),
        )

    @staticmethod
    @cache
    def built_in(name: str) -> "Scheme":
        """A scheme that comes with pifa: "ibug68" or "aflw21"."""
        return Scheme.from_dict(json.loads((_FOLDER / f"{name}.json").read_bytes()))


def built_in_indices(patterns: str) -> tuple[int, ...]:
    """The built-in points of some names, which spaces separate. Wildcards are as in a shell."""
    names = Scheme.built_in(BUILT_IN).names
    # A pattern that matches nothing stays as it is, so that `index` raises for it.
    matches = (fnmatch.filter(names, pattern) or [pattern] for pattern in patterns.split())
    return tuple(names.index(name) for match in matches for name in match)


def _means(*groups: str) -> Floats:
    """(len(groups),68) weights that average each group of built-in points."""
    weights = np.zeros((len(groups), BUILT_IN_COUNT))
    for row, group in zip(weights, groups, strict=True):
        points = list(built_in_indices(group))
        row[points] = 1 / len(points)
    return weights


STEADY_POINTS = np.sort(built_in_indices("*_jaw_[123] nose_* *_nostril_* *_eye_*"))
"""The built-in points that expressions leave in place: by the ears, on the nose, and the eyes."""

FROM_68 = {
    5: _means("right_eye_*", "left_eye_*", "nose_tip", "right_mouth_corner", "left_mouth_corner"),
    21: _means(
        "right_brow_1", "right_brow_3", "right_brow_5", "left_brow_5", "left_brow_3", "left_brow_1",
        "right_eye_outer", "right_eye_*", "right_eye_inner",
        "left_eye_inner", "left_eye_*", "left_eye_outer",
        "right_jaw_3", "right_nostril_outer", "nose_tip", "left_nostril_outer", "left_jaw_3",
        "right_mouth_corner", "*_lip_inner *_mouth_corner_inner", "left_mouth_corner", "chin",
    ),
}  # fmt: skip
"""(count,68) weights, by their count, that give the usual 5 points and AFLW's 21 from the 68."""
