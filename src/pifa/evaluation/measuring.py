"""Run a model on labelled faces, and compare its answers with the labels."""

import logging
import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from pifa.aligner import Aligner
from pifa.arrays import Flags, Floats
from pifa.errors import DataError, listing
from pifa.evaluation.aflw2000 import pose_error
from pifa.evaluation.metrics import aligned, box_sizes, by_yaw_band, f1, point_errors
from pifa.evaluation.report import FAILED_FROM, FOUND_BELOW, VISIBLE_FROM, Report
from pifa.face import Face
from pifa.geometry.fitting import best_labelling, fit_faces, unfit_faces
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState
from pifa.geometry.windows import face_boxes, near_boxes, tight_boxes
from pifa.model import Model
from pifa.readers.labels.labels import Labels

log = logging.getLogger(__name__)

AnyModel = str | os.PathLike[str] | Model | Aligner

_SMALLEST_BOX = 0.01  # pixels. Errors are divided by the box's size
# Labels may fit this many times worse than in training before they are left out. Leaving out a
# face that is merely hard would flatter the model.
_LEEWAY = 2


class Measurements(NamedTuple):
    """A report, and what it was made from."""

    report: Report
    labels: Labels
    """Of the n faces that were measured."""
    faces: list[Face]
    """The model's answer for each, from its box."""
    errors: Floats
    """(n,N), in percent of the box."""
    yaws: Floats
    """(n,): from the labels, or fitted to them."""


class _Protocol(NamedTuple):
    """Where each face is aligned from, and which band of yaw it counts in."""

    boxes: Floats
    yaws: Floats
    box_source: str
    """For `Report.boxes`."""


class _Answers(NamedTuple):
    """For each labelled face."""

    from_box: list[Face]
    in_photo: list[list[Face]]
    """All that a search of its photo found."""


def measure(
    model: AnyModel,
    labels: Labels,
    search: bool = True,
    with_progress: Callable[[Any], Iterable[Any]] = iter,
) -> Measurements:
    """`search` also runs the detector. `with_progress` may wrap the photos in a progress bar."""
    aligner = model if isinstance(model, Aligner) else Aligner(model)
    scheme, shape_model = aligner.model.scheme, aligner.model.shape_model
    labels, count = labels.in_order(scheme.names), len(labels)
    if labels.points.shape[1] != len(scheme):
        raise DataError(
            f"{labels.places[0]}: has {labels.points.shape[1]} points, "
            f"but the model has {len(scheme)}"
        )
    protocol = _protocol(shape_model, labels)
    usable = np.flatnonzero(
        (box_sizes(protocol.boxes) > _SMALLEST_BOX) & np.isfinite(protocol.yaws)
    )
    if not len(usable):
        raise DataError(f"{labels.places[0]}, and every other face, has too few labelled points")
    labels, boxes, yaws = labels.take(usable), protocol.boxes[usable], protocol.yaws[usable]

    answers = _run(aligner, labels, boxes, search, with_progress)
    faces = answers.from_box
    compared, errors = _errors(faces, labels, boxes)
    by_face = np.nanmean(errors, axis=1)
    by_landmark = np.ma.masked_invalid(errors).mean(axis=0).tolist()
    by_yaw = by_yaw_band(by_face, yaws)
    is_found = _found(answers.in_photo, compared, labels, boxes)
    rotations = np.array([face.pose.rotation for face in faces])
    mean_shapes = np.tile(shape_model.mean[: len(scheme)], (len(faces), 1, 1))
    report = Report(
        faces=len(labels),
        skipped=count - len(labels),
        compared=compared,
        boxes=protocol.box_source,
        nme=float(by_face.mean() if labels.depths is None else np.mean(list(by_yaw.values()))),
        nme_by_yaw=by_yaw,
        nme_by_landmark=dict(zip(scheme.names, by_landmark, strict=True)),
        mape=float(np.nanmean(errors * box_sizes(boxes)[:, None]) / 100),
        failed=float(100 * (by_face >= FAILED_FROM).mean()),
        found_by_yaw=by_yaw_band(np.where(is_found, 100.0, 0.0), yaws) if search else None,
        hidden_f1=_hidden_f1(faces, labels),
        pose_mae=None if labels.angles is None else pose_error(rotations, labels.angles),
        nme_3d=_error_3d(np.array([face.shape for face in faces]), labels, boxes),
        mean_shape_nme_3d=_error_3d(mean_shapes, labels, boxes),
    )
    return Measurements(report, labels, faces, errors, yaws)


def _protocol(model: ShapeModel, labels: Labels) -> _Protocol:
    """AFLW2000-3D's for labels with angles. Others' come from the model, fitted to the labels."""
    if labels.angles is not None:
        _pitches, yaws, _rolls = labels.angles.T
        return _Protocol(tight_boxes(labels.points), yaws, "round the labelled points")

    # The fit fills in missing points, and gives the whole face round a scheme of few.
    state = _fitted(model, labels)
    points = state.points(model)
    np.copyto(points[:, : model.landmarks], labels.points, where=np.isfinite(labels.points))
    boxes = face_boxes(points)
    has_face_box = near_boxes(labels.boxes, boxes)
    if has_face_box.mean() > 0.5:
        boxes = np.where(has_face_box[:, None], labels.boxes, boxes)
        return _Protocol(boxes, state.yaw, "the labels' own")
    return _Protocol(boxes, state.yaw, "round the labelled face, from brows to chin")


def _fitted(model: ShapeModel, labels: Labels) -> FaceState:
    """The labels' poses and shapes, with NaN for labels that are of no face."""
    fit = fit_faces(best_labelling(model, labels.points), labels.points)
    wrong = np.flatnonzero(unfit_faces(model, fit, _LEEWAY) & fit.state.known)
    places = listing([labels.places[i] for i in wrong.tolist()])
    if len(wrong) > len(labels) / 2:
        raise DataError(f"most labels are not of the model's points, in its order:{places}")
    if len(wrong):
        log.warning(
            "Leaving out labels that no face fits, as when left and right are swapped:%s", places
        )
    fit.state[wrong] = FaceState.unknown(len(wrong), model.modes)
    return fit.state


def _run(
    aligner: Aligner,
    labels: Labels,
    boxes: Floats,
    search: bool,
    with_progress: Callable[[Any], Iterable[Any]],
) -> _Answers:
    from_box: dict[int, Face] = {}
    in_photo: dict[int, list[Face]] = {}
    for rgb, indices in with_progress(labels.photos()):
        pixels = rgb[..., ::-1] if aligner.color == "bgr" else rgb
        from_box.update(zip(indices, aligner(pixels, boxes[indices]), strict=True))
        in_photo.update(dict.fromkeys(indices, aligner(pixels) if search else []))
    order = range(len(labels))
    return _Answers([from_box[i] for i in order], [in_photo[i] for i in order])


def _errors(faces: list[Face], labels: Labels, boxes: Floats) -> tuple[str, Floats]:
    """The field of `Face` whose jaw suits the labels, and its (n,N) errors."""
    # Labels with depths are points of the head, so their jaw cannot follow the outline.
    fields = ["points", "contour_points"] if labels.depths is None else ["points"]
    errors = {
        field: point_errors(
            np.array([getattr(face, field) for face in faces]), labels.points, boxes
        )
        for field in fields
    }
    best = min(fields, key=lambda field: np.nanmean(errors[field]))
    return best, errors[best]


def _found(in_photo: list[list[Face]], field: str, labels: Labels, boxes: Floats) -> Flags:
    """(n,): whether any face that was found in its photo is near each labelled one."""
    is_found = np.zeros(len(labels), bool)
    for i, faces in enumerate(in_photo):
        errors = (point_errors(getattr(face, field), labels.points[i], boxes[i]) for face in faces)
        is_found[i] = any(np.nanmean(of_points) < FOUND_BELOW for of_points in errors)
    return is_found


def _hidden_f1(faces: list[Face], labels: Labels) -> float | None:
    is_marked = np.isfinite(labels.visible)
    truth = labels.visible[is_marked] < VISIBLE_FROM
    predicted = np.array([face.visibility < VISIBLE_FROM for face in faces])
    return f1(predicted[is_marked], truth) if truth.any() else None


def _error_3d(shapes: Floats, labels: Labels, boxes: Floats) -> float | None:
    if labels.depths is None:
        return None
    truths = np.dstack([labels.points, labels.depths])
    return float(point_errors(aligned(shapes, truths), truths, boxes).mean())
