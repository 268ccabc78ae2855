"""The one result type."""

import math
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from pifa.arrays import Flags, Floats, Integers
from pifa.errors import ModelError, OptionError
from pifa.geometry.scheme import FROM_68, Scheme

# Built-in points: two corners, the upper edge, and the lower edge opposite it.
_RIGHT_EYE, _LEFT_EYE = (36, 39, 37, 38, 41, 40), (42, 45, 43, 44, 47, 46)
_MOUTH = 48, 54, 61, 62, 63, 67, 66, 65

ARRAYS = "box", "points", "contour_points", "points_3d", "shape", "visibility", "self_occluded"


def view_name(yaw: float) -> str:
    """The view that a yaw in degrees falls in. Right and left are the subject's."""
    turn = abs(yaw)
    if turn < 15:
        return "frontal"
    side = "right" if yaw > 0 else "left"
    return f"{side}_{'quarter' if turn < 37.5 else 'half' if turn < 60 else 'profile'}"


@dataclass(eq=False, slots=True)
class Pose:
    """The head's rotation relative to the line of sight: Rz(roll) Rx(pitch) Ry(yaw), in degrees."""

    rotation: Floats = field(repr=False)
    """(3,3), with x right, y down and z away from the camera."""
    yaw: float
    """Positive turns the nose to the image's left, the subject's right."""
    pitch: float
    """Positive lowers the nose."""
    roll: float
    """Positive is clockwise in the image."""


@dataclass(eq=False, slots=True, repr=False)
class Face:
    """One face of N landmarks. Pixels are (x, y), with the top-left pixel's centre at (0, 0)."""

    points: Floats
    """(N,2) pixels: points fixed on the head, hidden ones included."""
    contour_points: Floats
    """(N,2) pixels: the convention of dlib and 300-W, whose jaw follows the visible outline."""
    points_3d: Floats
    """(N,3): `points`, and depth in pixels, zero at their centroid and growing away from us."""
    shape: Floats
    """(N,3): the face without its pose, in the millimetres of an average head. An estimate."""
    visibility: Floats
    """(N,) 0..1: that one of `points` is seen, and not turned away, covered or out of the image."""
    self_occluded: Flags
    """(N,): that the head itself hides one of `points`."""
    box: Floats
    """(4,): x0, y0, x1, y1 round `points`."""
    pose: Pose
    score: float
    """0..1: the confidence that this is a face, and well aligned."""
    scheme: Scheme
    id: int | None = None
    """The track, in a video."""
    built_in: "Face | None" = None
    """With a model in your own scheme: the same face in the built-in 68 points, else None."""

    @property
    def view(self) -> str:
        """`frontal`, or `left_` or `right_` and then `quarter`, `half` or `profile`."""
        return view_name(self.pose.yaw)

    @property
    def eye_opening(self) -> tuple[float, float]:
        """Height over width, at any pose, of the subject's right and left eye: 0.3 when open."""
        return self._opening(_RIGHT_EYE), self._opening(_LEFT_EYE)

    @property
    def mouth_opening(self) -> float:
        """The gap between the lips over the mouth's width, at any pose."""
        return self._opening(_MOUTH)

    @property
    def pixels_per_mm(self) -> float:
        """The scale from `shape` to `points_3d`."""
        return math.sqrt(self.points_3d.var(axis=0).sum() / self.shape.var(axis=0).sum())

    def mapped(self, count: int, field: str = "points") -> Floats:
        """A field for AFLW's 21 points, or for 5: eye centres, nose tip and mouth corners."""
        if count not in FROM_68:
            raise OptionError(f"a face maps to 5 or 21 points, not to {count!r}")
        if field not in ARRAYS[1:]:
            raise OptionError(f"field must be one of {', '.join(ARRAYS[1:])}, not {field!r}")
        used = np.flatnonzero(FROM_68[count].any(axis=0))
        face, places = self._find(tuple(used.tolist()), f"mapping to {count} points")
        return np.asarray(FROM_68[count][:, used] @ getattr(face, field)[places])

    def to_dict(self) -> dict[str, Any]:
        """The fields, less `scheme` and `built_in`, and the openings, as lists and numbers."""
        pose = {name: np.asarray(value).tolist() for name, value in asdict(self.pose).items()}
        arrays = {name: getattr(self, name).tolist() for name in ARRAYS}
        fields = {"score": self.score, "id": self.id, "view": self.view, "pose": pose, **arrays}
        with suppress(ModelError):  # a face that was read from a file may lack the points
            fields |= {"eye_opening": list(self.eye_opening), "mouth_opening": self.mouth_opening}
        return fields

    def _opening(self, outline: tuple[int, ...]) -> float:
        face, places = self._find(outline, "an opening")
        # On so few numbers, plain Python is ten times as fast as NumPy.
        left, right, *edges = face.shape.take(places, axis=0).tolist()
        pairs, gaps = len(edges) // 2, 0.0
        for i in range(pairs):
            gaps += edges[pairs + i][1] - edges[i][1]
        width = math.dist(left, right)
        return max(gaps / pairs / width, 0.0) if width else math.nan

    def _find(self, wanted: tuple[int, ...], purpose: str) -> tuple["Face", Integers]:
        """The face that has these built-in points, this one if it can be, and their places."""
        if (places := self.scheme.find(wanted)) is not None:
            return self, places
        face = self.built_in or self
        return face, face.scheme.places_of(wanted, purpose)

    def __repr__(self) -> str:
        box, pose = ", ".join(f"{edge:.0f}" for edge in self.box), self.pose
        angles = f"yaw={pose.yaw:.0f}, pitch={pose.pitch:.0f}, roll={pose.roll:.0f}"
        identity = "" if self.id is None else f"id={self.id}, "
        return f"Face({identity}box=({box}), {angles}, score={self.score:.2f})"
