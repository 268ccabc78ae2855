"""From a method's alignment to the `Face`s that users get."""

import math
from dataclasses import replace

import numpy as np

from pifa.alignment import Alignment
from pifa.arrays import Flags, Floats, Integers
from pifa.camera import Camera, camera_for
from pifa.compiled import kernel, small_kernel
from pifa.errors import ModelError
from pifa.face import Face, Pose
from pifa.geometry.contour import slide, sliding_points
from pifa.geometry.eyes import EYE_POINTS, mean_over
from pifa.geometry.pose import angles_from_rotation, project
from pifa.geometry.scheme import BUILT_IN, BUILT_IN_COUNT, Scheme
from pifa.geometry.shape_model import ShapeModel, synthesize
from pifa.geometry.state import FaceState
from pifa.geometry.visibility import turned_logits, with_unbroken_jaw
from pifa.geometry.windows import extent
from pifa.imaging.picture import Picture
from pifa.model import Model

# The details that every face needs, and all that it has fields for. Others are `extra_outputs`.
_NEEDED_DETAILS = frozenset({"move", "turned", "covered"})
_USED_DETAILS = _NEEDED_DETAILS | {"irises", "blendshapes"}
_NOT_COVERED = -100.0  # log odds. Minus infinity would become NaN in the tracker's averages
_ABSURD = 1e12  # pixels: far beyond any box that is let in


def with_usual_details(model: ShapeModel, alignment: Alignment) -> Alignment:
    """With a stand-in for each detail that a face needs and that the method does not give.

    Afterwards "turned" covers all the tracked points, and not only the landmarks.
    """
    given = alignment.details
    if given.keys() >= _NEEDED_DETAILS and given["turned"].shape[1] == model.tracked:
        return alignment
    details, shape = dict(given), (len(alignment), model.landmarks)
    if "move" not in given:
        details["move"] = np.zeros((*shape, 2))
    if "covered" not in given:
        details["covered"] = np.full(shape, _NOT_COVERED)
    details["turned"] = _turned_by_geometry(model, alignment.state)
    if "turned" in given:
        details["turned"][:, : model.landmarks] = given["turned"]
    return Alignment(alignment.state, alignment.scores, details)


def build_faces(
    model: Model, picture: Picture, alignment: Alignment, mean_axes: Floats | None = None
) -> list[Face]:
    """A face for each of an alignment's, which `with_usual_details` has completed.

    The tracker gives `mean_axes` (n,2,3), its running mean of the state's `axes`. A mean of
    rotations is not quite a rotation: the points follow that mean, and the pose follows the state.
    """
    shape_model, state, details = model.shape_model, alignment.state, alignment.details
    faces, (height, width, _) = [], picture.pixels.shape
    camera = camera_for((width, height), picture.lens)
    for i, score in enumerate(alignment.scores.tolist()):
        rotation = state.rotation[i].copy()
        # A kernel is called by position, since keywords or records would slow every call.
        points, contour_points, points_3d, shape, visibility, self_occluded, box = _face_arrays(
            i,
            state.scale,
            rotation,
            rotation if mean_axes is None else mean_axes[i] / state.scale[i],
            state.translation,
            state.coefficients,
            details["move"],
            details["turned"],
            details["covered"],
            shape_model.mean,
            shape_model.basis,
            shape_model.paths,
            shape_model.contour_offsets,
            height,
            width,
        )
        x0, y0, x1, y1 = box.tolist()
        is_in_range = 0 < max(x1 - x0, y1 - y0) < _ABSURD and abs(x0) + abs(y0) < _ABSURD
        if not (is_in_range and 0 <= score <= 1):
            raise ModelError("the model is damaged: it gives points that no face has")
        yaw, pitch, roll = angles_from_rotation(rotation)
        face = Face(
            points=points,
            contour_points=contour_points,
            points_3d=points_3d,
            shape=shape,
            visibility=visibility,
            self_occluded=self_occluded,
            box=box,
            pose=Pose(rotation=rotation, yaw=yaw, pitch=pitch, roll=roll),
            score=score,
            scheme=model.scheme,
            camera=camera,
            image_size=(width, height),
        )
        if "irises" in details:
            face.irises = _irises(i, details["irises"], details["move"], points)
        if "blendshapes" in details:
            face.blendshape_weights = _probabilities(i, details["blendshapes"])
        if len(points) > len(shape_model.paths):
            face = _split_off_built_in(face, shape_model)
        if not details.keys() <= _USED_DETAILS:
            names = [name for name in details if name not in _USED_DETAILS]
            face.extra_outputs = {name: np.array(details[name][i]) for name in names}
        faces.append(face)
    return faces


def set_camera(faces: list[Face], camera: Camera) -> None:
    """In place of the one that they were built with."""
    for face in faces:
        face.camera = (face.built_in or face).camera = camera


def _turned_by_geometry(model: ShapeModel, state: FaceState) -> Floats:
    """(n,T) log odds that the head hides each tracked point."""
    logits = np.empty((len(state), model.tracked))
    for i in range(len(state)):
        head = synthesize(model.mean, model.basis, state.coefficients[i], model.tracked)
        logits[i] = turned_logits(head, state.rotation[i], model.normals)
    return logits


def _split_off_built_in(tracked: Face, model: ShapeModel) -> Face:
    """From a face of all the tracked points to one of the landmarks, with its `built_in`."""

    def part(points: slice, box: Floats, scheme: Scheme) -> Face:
        return replace(
            tracked,
            points=tracked.points[points],
            contour_points=tracked.contour_points[points],
            points_3d=tracked.points_3d[points],
            shape=tracked.shape[points],
            visibility=tracked.visibility[points],
            self_occluded=tracked.self_occluded[points],
            box=box,
            scheme=scheme,
            extra_outputs={},
        )

    face = part(slice(model.landmarks), tracked.box, tracked.scheme)
    built_in_box = np.array(extent(tracked.points[model.built_in], 1.0, 0.0))
    face.built_in = part(model.built_in, built_in_box, Scheme.built_in(BUILT_IN))
    return face


@small_kernel
def _face_arrays(
    index: int,
    scales: Floats,
    rotation: Floats,
    seen_along: Floats,
    translations: Floats,
    coefficients: Floats,
    moves: Floats,
    turned: Floats,
    covered: Floats,
    mean: Floats,
    basis: Floats,
    paths: Integers,
    contour_offsets: Floats,
    height: int,
    width: int,
) -> tuple[Floats, Floats, Floats, Floats, Floats, Flags, Floats]:
    """The arrays of one face of a batch for all T tracked points, and its landmarks' box."""
    landmarks, tracked, sliding = len(paths), turned.shape[1], sliding_points(paths)
    scale, translation = scales[index], translations[index]
    points, contour = np.empty((tracked, 2)), np.empty((tracked, 2))
    head = synthesize(mean, basis, coefficients[index], len(mean))
    on_outline = slide(seen_along, head, paths, contour_offsets)
    project(scale, seen_along, translation, head, points)
    project(scale, seen_along, translation, on_outline, contour[:landmarks])

    visibility, self_occluded = np.empty(tracked), np.empty(tracked, np.bool_)
    hidden = with_unbroken_jaw(turned[index])
    for i in range(tracked):
        if i < landmarks:
            for axis in range(2):
                contour[i, axis] += moves[index, i, axis]
                # A jaw point's move corrects the outline, and says nothing of the bone behind it.
                if not sliding[i]:
                    points[i, axis] += moves[index, i, axis]
            covered_odds = math.exp(covered[index, i])
        else:
            contour[i, 0], contour[i, 1], covered_odds = points[i, 0], points[i, 1], 0.0
        inside = -0.5 <= points[i, 0] <= width - 0.5 and -0.5 <= points[i, 1] <= height - 0.5
        visibility[i] = inside / ((1 + math.exp(hidden[i])) * (1 + covered_odds))
        self_occluded[i] = hidden[i] > 0

    points_3d, shape = _lift(points, head, scale, rotation, landmarks)
    box = np.empty(4)
    box[0], box[1], box[2], box[3] = extent(points[:landmarks], 1.0, 0.0)
    return points, contour, points_3d, shape, visibility, self_occluded, box


@small_kernel
def _irises(index: int, offsets: Floats, moves: Floats, points: Floats) -> Floats:
    """(2,2) for one face of a batch. Its offsets start from the eyes' points before their moves."""
    irises, were_moved = np.empty((2, 2)), len(points) == BUILT_IN_COUNT
    for eye in range(2):
        for axis in range(2):
            middle = mean_over(points[:, axis], EYE_POINTS[eye])
            if were_moved:
                middle -= mean_over(moves[index, :, axis], EYE_POINTS[eye])
            irises[eye, axis] = middle + offsets[index, eye, axis]
    return irises


@small_kernel
def _probabilities(index: int, log_odds: Floats) -> Floats:
    """Of one face of a batch."""
    probabilities = np.empty(log_odds.shape[1])
    for i in range(len(probabilities)):
        probabilities[i] = 1 / (1 + math.exp(-log_odds[index, i]))
    return probabilities


@kernel
def _lift(
    points: Floats, head: Floats, scale: float, rotation: Floats, landmarks: int
) -> tuple[Floats, Floats]:
    """`points_3d`, which is the points with the head's depth, and `shape`, which undoes the pose.

    Both are centred on (x, y, z), the centroid of the landmarks.
    """
    points_3d, shape = np.empty((len(points), 3)), np.empty((len(points), 3))
    x = y = z = 0.0
    for i in range(len(points)):
        depth = scale * (
            rotation[2, 0] * head[i, 0] + rotation[2, 1] * head[i, 1] + rotation[2, 2] * head[i, 2]
        )
        points_3d[i, 0], points_3d[i, 1], points_3d[i, 2] = points[i, 0], points[i, 1], depth
        if i < landmarks:
            x, y = x + points[i, 0] / landmarks, y + points[i, 1] / landmarks
            z += depth / landmarks
    for i in range(len(points)):
        points_3d[i, 2] -= z
        for axis in range(3):
            shape[i, axis] = (
                rotation[0, axis] * (points_3d[i, 0] - x)
                + rotation[1, axis] * (points_3d[i, 1] - y)
                + rotation[2, axis] * points_3d[i, 2]
            ) / scale
    return points_3d, shape
