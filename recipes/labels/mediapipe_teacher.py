"""Near-frontal photos, model-labelled by MediaPipe's FaceLandmarker and fitted with our shapes."""

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.geometry.fitting import Labelling, fit_faces
from pifa.geometry.shape_model import ShapeModel
from pifa.training.data.faces import Faces
from pifa.training.networks.layer_loss import PRESUMED_CLEAR
from recipes.labels.landmarker import Landmarked, Landmarker
from recipes.labels.visibility import with_turned_by_rule

_SKIN, _IRISES = slice(468), [468, 473]  # among the mesh's vertices
_MARGIN = 24  # pixels round a tight crop, as MediaPipe misses a face that fills the image
_CHUNK = 2000  # images in one file

_TRUSTED_YAW = 35  # degrees. Beyond it, MediaPipe turns a face less than it is turned
_TRUSTED_SINE_OF_PITCH = 0.55
_NOISE, _MAX_RESIDUAL = 2.0, 2.5  # mm. A mesh that our model fits worse is seldom right


def find_meshes(images: list[Pixels], landmarker: Landmarker) -> Landmarked:
    """In tight crops of one size."""
    margins = [(0, 0), (_MARGIN, _MARGIN), (_MARGIN, _MARGIN), (0, 0)]
    chunks = (images[first : first + _CHUNK] for first in range(0, len(images), _CHUNK))
    parts = [landmarker(np.pad(chunk, margins)) for chunk in chunks]
    found = Landmarked(*map(np.concatenate, zip(*parts, strict=True)))
    return found._replace(meshes=found.meshes - (_MARGIN, _MARGIN, 0))


def taught_faces(
    images: list[Pixels], found: Landmarked, to_68: Floats, model: ShapeModel
) -> Faces:
    """The faces that MediaPipe can be trusted on. Their `photos` are their indices.

    `to_68` (68,468) takes its vertices to `contour_points`. Those stay just as it gives them: their
    mean distance from the mean head is no error, but how eyes and mouths are usually held.
    """
    in_image, noise = found.meshes[..., :2], np.full(model.landmarks, _NOISE)
    contour = to_68 @ in_image[:, _SKIN]
    labelling = Labelling(model.mean, model.basis, model.paths, model.contour_offsets, noise)
    fit = fit_faces(labelling, contour)
    state, shapes = fit.state, model.shapes(fit.state.coefficients)
    faces = Faces.unlabelled(images, state.projection, shapes, model.landmarks)._replace(
        contour_points=contour,
        covered=np.full(contour.shape[:2], PRESUMED_CLEAR),
        irises=in_image[:, _IRISES],
        blendshapes=found.blendshapes,
    )
    is_frontal = np.abs(state.yaw) < _TRUSTED_YAW
    is_level = np.abs(state.line_of_sight[:, 1]) < _TRUSTED_SINE_OF_PITCH
    fits = np.linalg.norm(fit.residuals, axis=2).mean(axis=1) < _MAX_RESIDUAL
    return with_turned_by_rule(faces.take(np.flatnonzero(is_frontal & is_level & fits)), model)
