"""Landmark schemes: what each point is called, and how the points relate."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pifa.arrays import Integers
from pifa.errors import ModelError

BUILT_IN = "ibug68"
"""The shipped models' scheme, which every other is placed by."""
STEADY_POINTS = np.r_[0:3, 14:17, 27:48]
"""Its ears, nose and eyes: what expressions leave in place."""
_AFLW_POINTS: list[Sequence[int]] = [
    [17], [19], [21], [22], [24], [26], [36], range(36, 42), [39], [42], range(42, 48), [45],
    [2], [31], [30], [35], [14], [48], range(60, 68), [54], [8],
]  # fmt: skip
_FIVE_POINTS: list[Sequence[int]] = [range(36, 42), range(42, 48), [30], [48], [54]]
FROM_68 = {
    len(groups): np.array([np.isin(np.arange(68), group) / len(group) for group in groups])
    for groups in (_FIVE_POINTS, _AFLW_POINTS)
}
"""By their count, other schemes' points as the field takes them from the 68: (count,68) weights."""
_FOLDER = Path(__file__).with_name("schemes")


def built_in_schemes() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.json"))


@dataclass(frozen=True)
class Scheme:
    """Names, edges and mirror pairs. Left and right are the subject's."""

    name: str
    names: tuple[str, ...] = field(repr=False)
    edges: tuple[tuple[int, int], ...] = field(repr=False)
    mirror_pairs: tuple[tuple[int, int], ...] = field(repr=False)
    matches: tuple[tuple[int, int], ...] = field(default=(), repr=False)
    """Points of this scheme, each with the built-in point that it is the same as."""

    def __post_init__(self) -> None:
        paired = [point for pair in self.mirror_pairs for point in set(pair)]
        if len(set(self.names)) < len(self) or len(set(paired)) < len(paired):
            raise ValueError("a point is named twice, or is in two mirror pairs")
        if not all(isinstance(name, str) for name in (self.name, *self.names)):
            raise ValueError("a name in the scheme is not text")
        for point, built_in in self.matches:
            if not (0 <= point < len(self) and 0 <= built_in < 68):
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
        """Each point that is one of the built-in ones, and which."""
        return dict(
            enumerate(range(68)) if (self.name, len(self)) == (BUILT_IN, 68) else self.matches
        )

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
        return replace(self, mirror_pairs=tuple((a, int(b)) for a, b in enumerate(mirror) if a < b))

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Scheme":
        return cls(
            fields["name"],
            tuple(fields["names"]),
            tuple((int(a), int(b)) for a, b in fields["edges"]),
            tuple((int(a), int(b)) for a, b in fields["mirror_pairs"]),
            tuple((int(a), int(b)) for a, b in fields.get("matches", ())),
        )

    @staticmethod
    @cache
    def built_in(name: str) -> "Scheme":
        return Scheme.from_dict(json.loads((_FOLDER / f"{name}.json").read_bytes()))
