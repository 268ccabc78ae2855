"""Measure a model on labelled faces."""

import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pifa.aligner import Aligner
from pifa.arrays import Floats
from pifa.errors import DataError, listing
from pifa.evaluation.aflw2000 import pose_error
from pifa.evaluation.metrics import aligned, box_sizes, by_yaw_band, f1, point_errors
from pifa.evaluation.report import FAILED_FROM, FOUND_BELOW, Report
from pifa.face import Face
from pifa.geometry.fitting import best_labelling, fit_faces, unfit_faces
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState
from pifa.geometry.windows import face_boxes, near_boxes, tight_boxes
from pifa.model import Model
from pifa.readers.labels import Data, read_labels
from pifa.readers.labels.labels import Labels

log = logging.getLogger(__name__)

AnyModel = str | os.PathLike[str] | Model | Aligner


class Measured(NamedTuple):
    """A report, and what it was made from."""

    report: Report
    labels: Labels
    faces: list[Face]
    errors: Floats
    """(n,N), in percent of the box."""
    yaws: Floats
    """(n,): the labels' own, or fitted to them."""


def evaluate(
    model: AnyModel,
    data: Data,
    *,
    images: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
) -> Report:
    """Measure a model on labels in any format that `pifa.train` reads.

    `images` is the photos' folder, if they are not where the labels say. `report` names an HTML
    page to write.
    """
    measured = measure(model, read_labels(data, images))
    if report is not None:
        from pifa.evaluation.page import write_page

        write_page(Path(report), measured, model, data)
    return measured.report


def measure(
    model: AnyModel,
    labels: Labels,
    search: bool = True,
    track: Callable[[Any], Iterable[Any]] = iter,
) -> Measured:
    """`search` also runs the detector. `track` may wrap the photos in a progress bar."""
    aligner = model if isinstance(model, Aligner) else Aligner(model)
    scheme, shape_model = aligner.model.scheme, aligner.model.shape_model
    labels, count = labels.in_order(scheme.names), len(labels)
    if labels.points.shape[1] != len(scheme):
        raise DataError(
            f"{labels.places[0]}: has {labels.points.shape[1]} points, "
            f"but the model has {len(scheme)}"
        )
    boxes, yaws, boxes_from = _boxes_and_yaws(shape_model, labels)
    usable = np.flatnonzero((box_sizes(boxes) > 0.01) & np.isfinite(yaws))
    if not len(usable):
        raise DataError(f"{labels.places[0]}, and every other face, has too few labelled points")
    labels, boxes, yaws = labels.take(usable), boxes[usable], yaws[usable]

    from_boxes: dict[int, Face] = {}
    found: dict[int, list[Face]] = {}
    for pixels, own in track(labels.photos()):
        pixels = pixels[..., ::-1] if aligner.color == "bgr" else pixels
        from_boxes.update(zip(own, aligner(pixels, boxes[own]), strict=True))
        found.update(dict.fromkeys(own, aligner(pixels) if search else []))
    faces = [from_boxes[i] for i in range(len(labels))]

    by_field = {
        field: point_errors(
            np.array([getattr(face, field) for face in faces]), labels.points, boxes
        )
        for field in ("points", "contour_points")
    }
    in_3d = labels.depths is not None
    compared = "points" if in_3d else min(by_field, key=lambda field: np.nanmean(by_field[field]))
    errors = by_field[compared]
    by_face = np.nanmean(errors, axis=1)
    bands = by_yaw_band(by_face, yaws)
    hits = [
        any(
            np.nanmean(point_errors(getattr(face, compared), truth, box)) < FOUND_BELOW
            for face in found[i]
        )
        for i, (truth, box) in enumerate(zip(labels.points, boxes, strict=True))
    ]
    hidden = np.array([face.visibility < 0.5 for face in faces])
    marked = np.isfinite(labels.visible)
    truly_hidden = labels.visible[marked] < 0.5
    rotations = np.array([face.pose.rotation for face in faces])
    report = Report(
        len(labels),
        count - len(labels),
        compared,
        boxes_from,
        float(np.mean([*bands.values()]) if in_3d else by_face.mean()),
        bands,
        dict(zip(scheme.names, np.ma.masked_invalid(errors).mean(axis=0).tolist(), strict=True)),
        float(np.nanmean(errors * box_sizes(boxes)[:, None]) / 100),
        float(100 * (by_face >= FAILED_FROM).mean()),
        by_yaw_band(100 * np.array(hits), yaws) if search else None,
        f1(hidden[marked], truly_hidden) if truly_hidden.any() else None,
        None if labels.angles is None else pose_error(rotations, labels.angles),
        _error_3d(np.array([face.shape for face in faces]), labels, boxes),
        _error_3d(np.tile(shape_model.mean[: len(scheme)], (len(faces), 1, 1)), labels, boxes),
    )
    return Measured(report, labels, faces, errors, yaws)


def _boxes_and_yaws(model: ShapeModel, labels: Labels) -> tuple[Floats, Floats, str]:
    if labels.angles is not None:
        return tight_boxes(labels.points), labels.angles[:, 1], "round the labelled points"
    # Missing points, and the face round a scheme of few, come from the model fitted to the rest.
    fit = fit_faces(best_labelling(model, labels.points), labels.points)
    # More leeway than in training: leaving out a face that is only hard would flatter the model.
    wrong = np.flatnonzero(unfit_faces(model, fit, leeway=2) & fit.state.known)
    places = listing([labels.places[i] for i in wrong.tolist()])
    if len(wrong) > len(labels) / 2:
        raise DataError(f"most labels are not of the model's points, in its order:{places}")
    if len(wrong):
        log.warning(
            "Leaving out labels that no face fits, as when left and right are swapped:%s", places
        )
    fit.state[wrong] = FaceState.unknown(len(wrong), model.modes)
    points = fit.state.points(model)
    np.copyto(points[:, : labels.points.shape[1]], labels.points, where=np.isfinite(labels.points))
    boxes, yaws = face_boxes(points), fit.state.yaw
    own = near_boxes(labels.boxes, boxes)
    if own.mean() > 0.5:
        return np.where(own[:, None], labels.boxes, boxes), yaws, "the labels' own"
    return boxes, yaws, "round the labelled face, from brows to chin"


def _error_3d(shapes: Floats, labels: Labels, boxes: Floats) -> float | None:
    if labels.depths is None:
        return None
    truths = np.dstack([labels.points, labels.depths])
    return float(point_errors(aligned(shapes, truths), truths, boxes).mean())
