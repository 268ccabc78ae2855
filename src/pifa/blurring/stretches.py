"""Where a person may be in the frames just before, between and after those that show their face.

A face that turns, comes in at the edge or is blurred by its speed is recognised by people some
frames before it is found.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats

_LEAD = 0.5  # seconds that are hidden before and after each stretch, and at least one frame
_SPEED_FRAMES = 5  # at a stretch's end, over which its speed is measured
_SPREAD = 0.5  # a box grows on each side by so many of its sizes a second, as the doubt does


class Seen(NamedTuple):
    frame: int
    box: Floats


def unseen_boxes(sightings: list[Seen], times: Floats) -> Iterator[tuple[int, Floats]]:
    """One box for each frame near one person's sightings. `times` are those of all frames."""
    stretches = _stretches(sightings)
    yield from _leads(stretches[0][::-1], range(sightings[0].frame - 1, -1, -1), times).items()
    for before, after in pairwise(stretches):
        gap = range(before[-1].frame + 1, after[0].frame)
        onward, backward = _leads(before, gap, times), _leads(after[::-1], gap[::-1], times)
        # An id lasts only through a short gap. All the way from one end to the other is hidden.
        way = _round_all(before[-1].box, after[0].box)
        for frame in gap:
            yield frame, _round_all(way, onward.get(frame, way), backward.get(frame, way))
    yield from _leads(stretches[-1], range(sightings[-1].frame + 1, len(times)), times).items()


def _stretches(sightings: list[Seen]) -> list[list[Seen]]:
    """The runs of frames that follow one another."""
    stretches = [[sightings[0]]]
    for last, seen in pairwise(sightings):
        if seen.frame > last.frame + 1:
            stretches.append([])
        stretches[-1].append(seen)
    return stretches


def _leads(stretch: list[Seen], frames: range, times: Floats) -> dict[int, Floats]:
    """Boxes for the first of the frames past a stretch's end. Both may run back in time."""
    end, earlier = stretch[-1], stretch[-_SPEED_FRAMES:][0]
    measured_over = abs(times[end.frame] - times[earlier.frame])
    shift = np.tile((end.box - earlier.box).reshape(2, 2).mean(axis=0), 2)
    velocity = shift / measured_over if measured_over else np.zeros(4)
    spread = _SPREAD * (end.box - np.roll(end.box, 2))
    boxes: dict[int, Floats] = {}
    for frame in frames:
        seconds = abs(times[frame] - times[end.frame])
        if boxes and seconds > _LEAD:
            break
        # The head may have kept its speed, or have stopped.
        boxes[frame] = _round_all(end.box, end.box + seconds * velocity)
        boxes[frame] += min(seconds, _LEAD) * spread
    return boxes


def _round_all(*boxes: Floats) -> Floats:
    stacked = np.array(boxes)
    return np.concatenate([stacked[:, :2].min(axis=0), stacked[:, 2:].max(axis=0)])
