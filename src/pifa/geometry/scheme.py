"""Landmark schemes: what each point is called, and how the points relate."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pifa.arrays import Integers


@dataclass(frozen=True)
class Scheme:
    """Names, edges and mirror pairs. Left and right are the subject's."""

    name: str
    names: tuple[str, ...] = field(repr=False)
    edges: tuple[tuple[int, int], ...] = field(repr=False)
    mirror_pairs: tuple[tuple[int, int], ...] = field(repr=False)

    def __post_init__(self) -> None:
        for pair in self.edges + self.mirror_pairs:
            if not all(0 <= point < len(self) for point in pair):
                raise ValueError(f"the scheme has no points {pair}")

    def __len__(self) -> int:
        return len(self.names)

    @property
    def mirror(self) -> Integers:
        """(N,): `points[mirror]` relabels the points of a mirrored picture."""
        order = np.arange(len(self))
        for left, right in self.mirror_pairs:
            order[left], order[right] = right, left
        return order

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Scheme":
        return cls(
            fields["name"],
            tuple(fields["names"]),
            tuple((int(a), int(b)) for a, b in fields["edges"]),
            tuple((int(a), int(b)) for a, b in fields["mirror_pairs"]),
        )

    @classmethod
    def built_in(cls, name: str) -> "Scheme":
        path = Path(__file__).with_name("schemes") / f"{name}.json"
        return cls.from_dict(json.loads(path.read_bytes()))
