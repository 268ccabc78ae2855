"""AFLW's and 300-W's training faces, with 3D labels fitted to their 2D ones."""

import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.geometry.contour import sliding_points
from pifa.geometry.fitting import Fit, Labelling, fit_faces
from pifa.geometry.scheme import FROM_68, Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.visibility import HIDDEN_BELOW
from pifa.training.data.faces import Faces, calibrate

AFLW_MIRROR = Scheme.built_in("aflw21").mirror
AFLW_EARS = [12, 16]
MAX_DISAGREEMENT = 7.0  # mm between a face's two labellings, beyond which the 68 are misplaced
MAX_RESIDUAL = 6.0  # mm, beyond which the labels are of no face


class Marks(NamedTuple):
    """The data sets' own labels."""

    images: list[Pixels]
    points: Floats
    """(n,89,2): the 68 contour points, then AFLW's 21."""
    states: Integers
    """(n,68): 2 seen, 1 covered, 0 turned away, -1 not known."""
    photos: Integers
    validation: Flags
    from_300w: Flags


def read_zipped(archive: zipfile.ZipFile, name: str) -> Pixels:
    return np.asarray(Image.open(archive.open(name)).convert("RGB"))


def read_300w(path: Path) -> tuple[list[Pixels], Floats]:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if name.endswith(".pts") and "testset" not in name]
    points = [np.loadtxt(archive.open(name), skiprows=3, max_rows=68) - 1 for name in names]
    return [read_zipped(archive, name.replace(".pts", ".webp")) for name in names], np.array(points)


def joint_labelling(model: ShapeModel) -> Labelling:
    """The 68 contour points and then AFLW's 21, all on one model."""
    own = len(model.mean) + np.arange(21)
    return Labelling(
        mean=np.concatenate([model.mean, FROM_68[21] @ model.mean[:68]]),
        basis=np.hstack([model.basis, FROM_68[21] @ model.basis[:, :68]]).astype(np.float32),
        paths=np.concatenate([model.paths, np.repeat(own[:, None], model.paths.shape[1], axis=1)]),
        offsets=np.zeros((89, 3)),
        noise=np.full(89, 3.0),
    )


def read_marks(data: Path) -> Marks:
    aflw = dict(np.load(data / "aflw/labels.npz"))
    archive = zipfile.ZipFile(data / "aflw/images.zip")
    frontal_images, frontal_points = read_300w(data / "300w/300w.zip")
    images = [read_zipped(archive, name) for name in aflw["image"]] + frontal_images
    added = (0, len(frontal_images))
    points68 = np.concatenate([aflw["points68"], frontal_points])
    points21 = np.pad(aflw["points21"], (added, (0, 0), (0, 0)), constant_values=np.nan)
    states = np.pad(aflw["state68"], (added, (0, 0)), constant_values=-1)
    photos = np.unique(aflw["photo"], return_inverse=True)[1]
    photos = np.r_[photos, photos.max() + 1 + np.arange(len(frontal_images))]

    single = np.setdiff1d(np.flatnonzero(FROM_68[21].max(axis=1) == 1), AFLW_EARS)
    gaps = np.linalg.norm(points68[:, FROM_68[21][single].argmax(1)] - points21[:, single], axis=2)
    pixels_per_mm = 85 / 135  # a face's side in AFLW's crops, and on the mean head
    gap = np.ma.median(np.ma.masked_invalid(gaps), axis=1).filled(0) / pixels_per_mm
    points68[gap > MAX_DISAGREEMENT], states[gap > MAX_DISAGREEMENT] = np.nan, -1
    points, validation = np.hstack([points68, points21]), np.pad(aflw["validation"], added)
    return Marks(
        images, points, states, photos, validation, np.arange(len(images)) >= len(aflw["image"])
    )


def calibrated(marks: Marks, model: ShapeModel, scheme: Scheme) -> Labelling:
    # The jaw's labels follow the outline: they tell its width and height, but not its depth.
    trusted = np.ones((89, 3))
    trusted[:17, 2], trusted[68 + np.array(AFLW_EARS)] = 0, 0
    both = np.flatnonzero((marks.states[:, 0] >= 0) & ~marks.validation)[::3]
    mirror = np.r_[scheme.mirror, 68 + AFLW_MIRROR]
    return calibrate(joint_labelling(model), marks.points[both], mirror, trusted)


def fitted_faces(marks: Marks, model: ShapeModel, fit: Fit) -> tuple[Faces, Flags]:
    """The faces that fit well, and which of them are for validation."""
    turned = np.where(marks.states < 0, np.nan, marks.states == 0)
    covered = np.where(marks.states <= 0, np.nan, marks.states == 1)
    # On the jaw the states speak of the outline. Whether the bone is seen comes from its normal.
    jaw = sliding_points(model.paths)
    turned[:, jaw] = fit.state.facing(model.normals[jaw]) < HIDDEN_BELOW

    shapes, no_boxes = model.shapes(fit.state.coefficients), np.full((len(turned), 4), np.nan)
    faces = Faces(
        images=marks.images,
        projection=fit.state.projection,
        shapes=shapes,
        contour_points=marks.points[:, :68],
        turned=turned,
        covered=covered,
        boxes=no_boxes,
        photos=marks.photos,
    )
    lengths = np.ma.masked_invalid(np.linalg.norm(fit.residuals[:, :89], axis=2))
    good = (lengths.count(axis=1) >= 7) & (np.ma.median(lengths, axis=1) < MAX_RESIDUAL).filled(0)
    return faces.take(np.flatnonzero(good)), marks.validation[good]


def labelled_faces(
    data: Path, model: ShapeModel, scheme: Scheme
) -> tuple[ShapeModel, Faces, Flags]:
    """The model with its contour offsets, the faces, and which of them are for validation."""
    marks = read_marks(data)
    labelling = calibrated(marks, model, scheme)
    faces = fitted_faces(marks, model, fit_faces(labelling, marks.points))
    return model._replace(contour_offsets=labelling.offsets[:68]), *faces
