"""`detection.overlap` and `duplicates` in a graph, on the same tables of squares."""

from collections.abc import Callable

import torch
from torch import Tensor

from pifa import duplicates
from pifa.detection import overlap
from pifa.detection.overlap import FURTHER_COLUMNS, SAME_FACE, SCORE, SIDE, X, Y
from pifa.exporting.cascade import centre_and_side
from pifa.exporting.layers import Values
from pifa.exporting.tracing import Step, count_of, repeat, rows_where
from pifa.training.networks.device import floats

# The further columns of a face's square: its head's centre, its origin, its scale and its number.
_HEAD, _ORIGIN, _SCALE, _NUMBER = (FURTHER_COLUMNS + i for i in (0, 2, 4, 5))


def largest_first(table: Tensor, column: int) -> Tensor:
    """Its rows by that column. Equal ones keep their order."""
    return table.index_select(0, table[:, column].sort(descending=True).indices)


def merge_overlaps(squares: Tensor) -> Tensor:
    """One row for each face: the mean of its group, weighted by score, with the best score."""

    def merged(rest: Tensor, is_member: Tensor) -> Tensor:
        weights = (rest[:, SCORE] * is_member)[None]
        mean = (weights @ rest)[0] / weights.sum()
        return rest[0].where(torch.arange(len(mean)) == SCORE, mean)

    return _for_each_group(largest_first(squares, SCORE), merged, nested=False)


def square_of_face(values: Values, face: Values) -> Tensor:
    """The row that `distinct_faces` needs of a face."""
    centre, side = centre_and_side(face["box"].reshape(1, 2, 2))
    axes, origin = values["axes"][0], values["translation"][0]
    head = axes @ floats(duplicates._HEAD_CENTRE[0]) + origin
    return torch.cat([centre[0], side, face["score"][None], head, origin, axes[0].norm()[None]])


def distinct_faces(squares: Tensor, min_score: float) -> Tensor:
    """The numbers of the faces that score enough, and are no twin or part. Largest first."""
    numbered = torch.cat([squares, torch.ones_like(squares[:, :1]).cumsum(0) - 1], 1)
    confirmed = rows_where(numbered, (squares[:, SCORE] >= min_score) & (squares[:, SIDE] > 0))
    faces = largest_first(_for_each_group(confirmed, lambda rest, _: rest[0], nested=True), SIDE)

    # Each row holds one face against all the others.
    scores, scales = faces[:, SCORE], faces[:, _SCALE]
    apart = faces[:, None, _ORIGIN : _ORIGIN + 2] - faces[None, :, _HEAD : _HEAD + 2]
    is_on_head = apart.norm(dim=2) < duplicates._HEAD_RADIUS * scales
    is_smaller = scales[:, None] < duplicates._PART_SIZE * scales
    is_part = (is_on_head & is_smaller & (scores[:, None] < scores)).float().sum(1) > 0
    return rows_where(faces[:, _NUMBER], (scores > duplicates._SURE_SCORE) | ~is_part).long()


def _for_each_group(
    squares: Tensor, summary: Callable[[Tensor, Tensor], Tensor], nested: bool
) -> Tensor:
    """Take away the first square and those that show the same face, until none is left.

    `summary` makes a row of the squares that are left and of the flags of that group.
    """

    def take_group(_: Tensor, rest: Tensor) -> Step[Tensor, Tensor]:
        leader, sides = rest[0], rest[:, SIDE]
        small, large = sides.minimum(leader[SIDE]), sides.maximum(leader[SIDE])
        apart = (rest[:, X : Y + 1] - leader[X : Y + 1]).abs()
        shared = (((small + large) / 2)[:, None] - apart).relu().minimum(small[:, None])
        intersection = shared[:, 0] * shared[:, 1]
        is_member = intersection > SAME_FACE * (small * small + large * large - intersection)
        if nested:
            is_member = is_member | (intersection > overlap._NESTED * small * small)
        others = rows_where(rest, ~is_member)
        return Step(others, count_of(others) > 0, summary(rest, is_member))

    return repeat(take_group, squares, most=count_of(squares), start=count_of(squares) > 0)[1]
