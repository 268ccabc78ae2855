"""`face_builder` in a graph, for one face."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from pifa import face_builder
from pifa.exporting.layers import Values
from pifa.exporting.mesh import eyes, skin
from pifa.exporting.visibility import turned_logits, with_unbroken_jaw
from pifa.face_mesh.parts import SKIN_VERTICES, VERTICES
from pifa.face_mesh.stored import stored_mesh
from pifa.geometry.contour import sliding_points
from pifa.geometry.scheme import BUILT_IN_COUNT, JAW_POINTS
from pifa.model import Model
from pifa.outputs import STATE_AND_SCORE
from pifa.training.networks.device import floats
from pifa.training.networks.head_model import HeadModel, Look
from pifa.training.networks.windows import rolls_of

_IS_INNER = np.arange(BUILT_IN_COUNT)[:, None] >= JAW_POINTS


class FaceBuilder(nn.Module):
    """From a layer's outputs to the fields of a `Face`, by their names there."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model, self.head_model = model.shape_model, HeadModel(model.shape_model)
        self.mesh_map = stored_mesh().map
        self.is_fixed = ~sliding_points(self.model.paths)[:, None]
        # For each built-in point, the tracked one whose contour point is the most exact.
        self.edges = np.arange(self.model.tracked)[self.model.built_in]
        if self.model.tracked > self.model.landmarks:
            for own, same in model.scheme.matches:
                self.edges[same] = own

    def forward(self, values: Values, last_pixel: Tensor) -> Values:
        landmarks = self.model.landmarks
        look = self.head_model({"move": torch.zeros(1, landmarks, 2)} | values)
        scale, rotation, posed = look.scale, look.rotation[0], look.points[0]
        # A jaw point's move corrects the outline, and says nothing of the bone behind it.
        moves = look.values["move"][0] * floats(self.is_fixed)
        posed = posed + pad(moves, (0, 1, 0, len(posed) - landmarks))
        centroid = posed[:landmarks].mean(0)
        shape, points = (posed - centroid) @ rotation / scale, posed[:, :2]
        origin = centroid * torch.tensor([1.0, 1.0, 0.0])
        visibility = self._visibility(look, last_pixel, points)
        face = {
            "points": points[:landmarks],
            "contour_points": look.contour_points[0],
            "points_3d": (posed - (centroid - origin))[:landmarks],
            "shape": shape[:landmarks],
            "visibility": visibility[:landmarks],
            "box": torch.cat([points[:landmarks].amin(0), points[:landmarks].amax(0)]),
            "rotation": rotation,
            "angles": _angles(rotation),
            "score": values["score"][0],
        }

        # As `geometry.head.Head`: all but the jaw lies where the contour points have it.
        edges = torch.cat([face["contour_points"], points[landmarks:]])[torch.tensor(self.edges)]
        ways = (edges - points[-BUILT_IN_COUNT:]) * floats(_IS_INNER)
        head = shape[-BUILT_IN_COUNT:] + ways @ rotation[:2] / scale
        irises = torch.full((VERTICES - SKIN_VERTICES, 3), torch.nan)
        if "irises" in values:
            face["irises"] = look.irises[0]
            seen = (face["irises"] - origin[:2]) / scale
            direction, irises = eyes(seen, head, rotation, visibility[-BUILT_IN_COUNT:])
            face["gaze"] = rotation @ direction
        mesh = torch.cat([skin(head, self.mesh_map), irises])
        face["mesh"] = mesh @ (scale * rotation.mT) + origin
        if "blendshapes" in values:
            face["blendshapes"] = values["blendshapes"][0].sigmoid()
        used = face_builder._USED_DETAILS.union(STATE_AND_SCORE)
        return face | {name: own[0] for name, own in values.items() if name not in used}

    def turned_by_geometry(self, look: Look) -> Tensor:
        """(T,)"""
        return turned_logits(look.shapes[0], look.rotation[0], floats(self.model.normals))

    def _visibility(self, look: Look, last_pixel: Tensor, points: Tensor) -> Tensor:
        """(T,). Geometry stands in where the layer does not tell what is turned away."""
        turned = look.values["turned"][0] if "turned" in look.values else torch.zeros(0)
        if len(turned) < len(points):
            turned = torch.cat([turned, self.turned_by_geometry(look)[len(turned) :]])
        is_inside = ((points >= -0.5) & (points <= last_pixel + 0.5)).float().amin(1)
        visibility = is_inside * (-with_unbroken_jaw(turned)).sigmoid()
        if "covered" not in look.values:
            return visibility
        is_bare = (-look.values["covered"][0]).sigmoid()
        return visibility * pad(is_bare, (0, len(points) - len(is_bare)), value=1)


def _angles(rotation: Tensor) -> Tensor:
    """Yaw, pitch and roll in degrees."""
    x, y, z = rotation[2].split(1)
    yaw_and_pitch = torch.atan2(torch.cat([-x, y]), torch.cat([z, torch.hypot(x, z)]))
    return torch.cat([yaw_and_pitch, rolls_of(rotation[None])]).rad2deg()
