"""The one result type."""

from dataclasses import dataclass, field

from pifa.arrays import Flags, Floats
from pifa.geometry.scheme import Scheme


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

    @property
    def view(self) -> str:
        """`frontal`, or `left_` or `right_` and then `quarter`, `half` or `profile`."""
        return view_name(self.pose.yaw)

    def __repr__(self) -> str:
        box, pose = ", ".join(f"{edge:.0f}" for edge in self.box), self.pose
        angles = f"yaw={pose.yaw:.0f}, pitch={pose.pitch:.0f}, roll={pose.roll:.0f}"
        return f"Face(box=({box}), {angles}, score={self.score:.2f})"
