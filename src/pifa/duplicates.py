"""Remove the sightings that show a face a second time, or only a part of someone's head."""

import numpy as np

from pifa.detection.overlap import SIDE, find_leaders
from pifa.geometry.state import Projection
from pifa.sightings import Sighting

# A ball round an average head, in the shape model's millimetres: above and behind the landmarks.
_HEAD_CENTRE, _HEAD_RADIUS = np.array([[0.0, -20, 55]]), 90
_PART_SIZE = 0.75  # an ear or an eye that looks like a face is under this share of the real one
_SURE_SCORE = 0.96  # a face that scores higher is real, as a child's in front of a parent's is


def distinct(sightings: list[Sighting]) -> list[Sighting]:
    """Largest first. Of several that have settled on one face, the earliest in the list stays."""
    if len(sightings) < 2:
        return sightings
    # The tracker calls this in every frame, and on a few faces plain Python beats NumPy.
    boxes = [sighting.face.box.tolist() for sighting in sightings]
    squares = [((x0 + x1) / 2, (y0 + y1) / 2, max(x1 - x0, y1 - y0)) for x0, y0, x1, y1 in boxes]
    leaders = find_leaders(np.array(squares), True).tolist()
    largest_first = sorted(range(len(squares)), key=lambda i: -squares[i][SIDE])
    return [sightings[i] for i in largest_first if leaders[i] == i]


def without_parts(sightings: list[Sighting]) -> list[Sighting]:
    """Without the doubtful ones that lie on a larger and surer head: an ear, an eye or hair."""
    scores = np.array([sighting.face.score for sighting in sightings])
    if len(sightings) < 2 or scores.min() > _SURE_SCORE:
        return sightings
    poses = Projection.concatenate([sighting.alignment.state for sighting in sightings])
    head_centres = poses.project(_HEAD_CENTRE)[:, 0]

    def is_part(i: int) -> bool:
        distances = np.linalg.norm(head_centres - poses.translation[i], axis=1)
        is_on_head = distances < _HEAD_RADIUS * poses.scale
        is_smaller = poses.scale[i] < _PART_SIZE * poses.scale
        return bool((is_on_head & is_smaller & (scores[i] < scores)).any())

    return [
        sighting
        for i, sighting in enumerate(sightings)
        if scores[i] > _SURE_SCORE or not is_part(i)
    ]
