"""The one result type."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pifa.arrays import Flags, Floats, Integers
from pifa.camera import Camera
from pifa.errors import ModelError, OptionError
from pifa.geometry.blendshapes import BLENDSHAPES
from pifa.geometry.scheme import BUILT_IN, FROM_68, Scheme, built_in_indices
from pifa.named import Named

if TYPE_CHECKING:
    from pifa.face_mesh.dense import DenseFace

# The fields that have a row for each landmark.
_PER_LANDMARK = "points", "contour_points", "points_3d", "shape", "visibility", "self_occluded"

# The outline of an opening: its two corners, then its upper edge, then as many points of its lower.
_RIGHT_EYE, _LEFT_EYE = (
    built_in_indices(f"{eye}_outer {eye}_inner {eye}_upper_* {eye}_lower_*")
    for eye in ("right_eye", "left_eye")
)
_MOUTH = built_in_indices("*_mouth_corner *upper_lip_inner *lower_lip_inner")

# The yaws in degrees from which each view starts, as the multi-view ASM's paper has them.
_QUARTER_FROM, _HALF_FROM, _PROFILE_FROM = 15, 37.5, 60


def view_name(yaw: float) -> str:
    """The view that a yaw in degrees falls in. Right and left are the subject's."""
    turn = abs(yaw)
    if turn < _QUARTER_FROM:
        return "frontal"
    side = "right" if yaw > 0 else "left"
    view = "quarter" if turn < _HALF_FROM else "half" if turn < _PROFILE_FROM else "profile"
    return f"{side}_{view}"


@dataclass(eq=False, slots=True)
class Pose:
    """The head's rotation relative to the line of sight to it.

    The rotation is Rz(roll) Rx(pitch) Ry(yaw). All angles are zero for an upright face that looks
    at the camera.

    Attributes:
        rotation: (3,3), with x right, y down and z away from the camera.
        yaw: In degrees. Positive turns the nose to the image's left, the subject's right.
        pitch: In degrees. Positive lowers the nose.
        roll: In degrees. Positive is clockwise in the image.
    """

    rotation: Floats = field(repr=False)
    yaw: float
    pitch: float
    roll: float


@dataclass(eq=False, slots=True)
class Gaze:
    """Where the eyes look, relative to the line of sight to them, as a `Pose` is.

    Attributes:
        direction: (3,) of length 1, with x right, y down and z away from the camera. It is
            (0, 0, -1) for eyes that look into the camera.
        yaw: In degrees. Positive is to the image's left.
        pitch: In degrees. Positive is down.
    """

    direction: Floats = field(repr=False)
    yaw: float
    pitch: float

    @classmethod
    def along(cls, direction: Floats) -> "Gaze":
        """The gaze with this `direction`."""
        x, y, z = direction.tolist()
        yaw, pitch = math.atan2(-x, math.hypot(y, z)), math.atan2(y, -z)
        return cls(direction, yaw=math.degrees(yaw), pitch=math.degrees(pitch))


@dataclass(eq=False, repr=False)
class Face:
    """One face of N landmarks, as an `Aligner` or a `Tracker` gives it.

    Pixels are (x, y), with the centre of the top-left pixel at (0, 0). The mesh, the gaze, the
    transform and the head's box are computed when they are first read.

    Attributes:
        points: (N,2) pixels. These points are fixed on the head, and include hidden ones.
        contour_points: (N,2) pixels in the convention of dlib and 300-W, whose jaw follows the
            visible outline.
        points_3d: (N,3): `points`, and their depth in pixels. That is zero at their centroid, and
            grows away from the camera.
        shape: (N,3): the face without its pose, in the millimetres of an average head. It is an
            estimate, not a measurement.
        visibility: (N,), from 0 to 1: the chance that each of `points` is seen, and is not turned
            away, covered or outside the image.
        self_occluded: (N,): whether the head itself hides each of `points`.
        box: (4,): x0, y0, x1, y1 round `points`.
        pose: The head's rotation.
        score: From 0 to 1. After a search, it is the chance that this is a face. From a given box,
            it is the confidence that there is one, and that it is well aligned.
        scheme: What the landmarks are called, and how they relate.
        id: In a video, the number of the person's track. Otherwise None.
        built_in: With a model in your own scheme, the same face in the built-in 68 points.
            Otherwise None.
        extra_outputs: Any further outputs of the model's last layer, by name. Positions and
            displacements are in pixels.
        irises: (2,2) pixels: the centres of the subject's right and left iris. It is None if the
            model does not give them, or could not align the face.
        blendshape_weights: (51,): the values of `blendshapes` in their order, or None.
        camera: The one that `transform` holds for. For another, use `dataclasses.replace`.
        image_size: The image's width and height.
    """

    points: Floats
    contour_points: Floats
    points_3d: Floats
    shape: Floats
    visibility: Floats
    self_occluded: Flags
    box: Floats
    pose: Pose
    score: float
    scheme: Scheme
    id: int | None = None
    built_in: "Face | None" = None
    extra_outputs: dict[str, Floats] = field(default_factory=dict)
    irises: Floats | None = None
    blendshape_weights: Floats | None = None
    camera: Camera | None = None
    image_size: tuple[int, int] | None = None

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
        return math.sqrt(_spread(self.points_3d) / _spread(self.shape))

    @cached_property
    def blendshapes(self) -> dict[str, float] | None:
        """MediaPipe's 51 expressions, such as "jawOpen", from 0 to 1. It is None as `irises` is."""
        if self.blendshape_weights is None:
            return None
        return Named(zip(BLENDSHAPES, self.blendshape_weights.tolist(), strict=True))

    @cached_property
    def gaze(self) -> Gaze | None:
        """Where the eyes look. It is None as `irises` is."""
        return None if self.irises is None else Gaze.along(self._dense.gaze())

    @cached_property
    def mesh(self) -> Floats:
        """(478,3): MediaPipe's vertices, as `points_3d`. The last ten are the irises, or NaN."""
        return self._dense.head.posed(self.mesh_shape)

    @cached_property
    def mesh_shape(self) -> Floats:
        """(478,3): `mesh` without its pose, as `shape`."""
        return self._dense.vertices()

    @cached_property
    def mesh_visibility(self) -> Floats:
        """(478,): as `visibility`, for `mesh`. It is 0 for an iris that is NaN."""
        from pifa.face_mesh.visibility import mesh_visibility

        return mesh_visibility(self._dense, self.image_size)

    @cached_property
    def head_box(self) -> Floats:
        """(4,): x0, y0, x1, y1 round the whole head, from the crown to the chin, without hair."""
        return self._dense.box()

    @cached_property
    def transform(self) -> Floats:
        """(4,4): the rotation and shift from `shape` to the millimetres of `camera`.

        Its axes are OpenCV's. The distance is right for a head of the average size.
        """
        if self.camera is None:
            raise OptionError("a transform needs a face with a camera")
        return self._dense.transform(self.camera)

    @cached_property
    def _dense(self) -> "DenseFace":
        # This module is imported by processes that only write files, and need no compiler.
        from pifa.face_mesh.dense import DenseFace, SparseFace

        face = self.built_in or self
        if face.scheme.name != BUILT_IN:
            raise ModelError("this face lacks the built-in points, which a file does not hold")
        contour = face.contour_points
        if self.built_in and self.scheme.matches:  # only the scheme's own points are refined
            own, same = np.transpose(self.scheme.matches)
            contour = contour.copy()
            contour[same] = self.contour_points[own]
        sparse = SparseFace(
            points_3d=face.points_3d,
            contour_points=contour,
            shape=face.shape,
            visibility=face.visibility,
            self_occluded=face.self_occluded,
            rotation=self.pose.rotation,
            irises=self.irises,
        )
        return DenseFace(sparse)

    def mapped(self, count: int, field: str = "points") -> Floats:
        """Give a field for the points of a smaller, well-known scheme.

        Args:
            count: 21 for AFLW's points, or 5 for the eye centres, the nose tip and the mouth's
                corners, with the image's left first.
            field: "points", "contour_points", "points_3d", "shape", "visibility" or
                "self_occluded".

        Returns:
            That field, with `count` rows. Each is the mean over the landmarks that make the point.

        Raises:
            OptionError: The count or the field is not one of those.
            ModelError: The face's scheme lacks a point that is needed, and it has no `built_in`.
        """
        if count not in FROM_68:
            raise OptionError(f"a face maps to 5 or 21 points, not to {count!r}")
        if field not in _PER_LANDMARK:
            raise OptionError(f"field must be one of {', '.join(_PER_LANDMARK)}, not {field!r}")
        used = np.flatnonzero(FROM_68[count].any(axis=0))
        face, places = self._find(tuple(used.tolist()), f"mapping to {count} points")
        return np.asarray(FROM_68[count][:, used] @ getattr(face, field)[places])

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain lists and numbers, with the openings and any extra outputs.

        The mesh, `scheme` and `built_in` are left out.
        """
        arrays = {
            name: getattr(self, name) for name in ("box", *_PER_LANDMARK)
        } | self.extra_outputs
        fields: dict[str, Any] = {
            "score": self.score,
            "id": self.id,
            "view": self.view,
            "pose": _plain(self.pose),
            "irises": None if self.irises is None else self.irises.tolist(),
            "blendshapes": self.blendshapes and dict(self.blendshapes),
            "camera": _plain(self.camera),
        }
        fields |= {name: array.tolist() for name, array in arrays.items()}
        with suppress(ModelError):  # a face that was read from a file may lack the points
            fields |= {"eye_opening": list(self.eye_opening), "mouth_opening": self.mouth_opening}
            fields |= {"gaze": _plain(self.gaze), "head_box": self.head_box.tolist()}
            fields["transform"] = self.camera and self.transform.tolist()
        return fields

    def _opening(self, outline: tuple[int, ...]) -> float:
        """The mean height of an outline over its width."""
        face, places = self._find(outline, "an opening")
        # On so few numbers, plain Python is many times as fast as NumPy.
        corner, other_corner, *edges = face.shape.take(places, axis=0).tolist()
        pairs, gaps = len(edges) // 2, 0.0
        for i in range(pairs):
            gaps += edges[pairs + i][1] - edges[i][1]
        width = math.dist(corner, other_corner)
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


def checked_faces(faces: Face | Iterable[Face]) -> list[Face]:
    """A caller's face, or faces, as a list."""
    listed = list(faces) if isinstance(faces, Iterable) else [faces]
    for face in listed:
        if not isinstance(face, Face):
            raise OptionError(f"each of the faces must be a pifa.Face, not {type(face).__name__}")
    return listed


def _spread(points: Floats) -> np.float64:
    """The sum of the squared distances from the centroid."""
    centred = points - points.sum(axis=0) / len(points)
    return np.float64(np.vdot(centred, centred))


def _plain(record: Pose | Gaze | Camera | None) -> dict[str, Any] | None:
    if record is None:
        return None
    return {name: np.asarray(value).tolist() for name, value in asdict(record).items()}
