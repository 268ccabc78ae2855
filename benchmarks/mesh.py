"""The mesh and the blendshapes beside FaceLandmarker's, from the front to full profile."""

from pathlib import Path

import numpy as np
import sets
from comparison import Comparison
from london import foremost, from_silhouette, views
from scipy.ndimage import map_coordinates
from tables import table

import pifa
from pifa.arrays import Floats, Pixels
from pifa.evaluation.metrics import point_errors
from pifa.face_mesh.parts import SKIN_VERTICES, VERTICES
from pifa.geometry.blendshapes import BLENDSHAPES
from pifa.geometry.windows import near_boxes, tight_boxes
from recipes.labels.landmarker import Landmarked

PEER = "FaceLandmarker"
# The vertices at whose heights a profile's outline is measured. Of the two lips, the mean counts.
OUTLINE = {"Forehead": [151], "Bridge": [197], "Tip": [4], "Lips": [0, 17], "Chin": [199]}
FULL_PROFILE = 75  # degrees of yaw
SMILES = [BLENDSHAPES.index(f"mouthSmile{side}") for side in ("Left", "Right")]


def answers(run: Comparison, images: list[Pixels]) -> dict[str, Landmarked]:
    """Of each model and of the peer, for the largest face in each image."""
    found = {}
    for name, aligner in run.aligners.items():
        meshes, weights = (
            np.full((len(images), VERTICES, 3), np.nan),
            np.full((len(images), len(BLENDSHAPES)), np.nan),
        )
        for i, image in enumerate(images):
            for face in aligner(image)[:1]:
                meshes[i], weights[i] = face.mesh, face.blendshape_weights
        found[name] = Landmarked(meshes, weights, transforms=np.empty(0), seconds=np.empty(0))
    return found | {PEER: run.landmarker(images)}


def from_the_front(run: Comparison) -> None:
    found = answers(run, views(run.data, "front"))
    theirs, rows = found.pop(PEER).meshes[..., :2], {}
    for name, ours in found.items():
        errors = point_errors(ours.meshes[..., :2], theirs, tight_boxes(theirs))
        parts = [pifa.MESH.regions[part] for part in ("face", "lips", "eyes")]
        rows[name] = [np.nanmean(errors[:, part]) for part in (*parts, slice(SKIN_VERTICES, None))]
    table("To FaceLandmarker's mesh, in % of its box", ["All", "Lips", "Eyes", "Irises"], rows)


def outlines(run: Comparison) -> None:
    left, right = (views(run.data, f"{side}_profile") for side in ("left", "right"))
    photos, to_left = left + right, [True] * len(left) + [False] * len(right)
    silhouettes = list(map(from_silhouette, photos, to_left))
    ruler = next(iter(run.aligners.values()))
    scales, rows = [ruler(photo)[0].pixels_per_mm for photo in photos], {}
    for name, found in answers(run, photos).items():
        distances = []
        for i in np.flatnonzero(found.found):
            mesh = found.meshes[i]
            edges = (
                foremost(mesh, pifa.MESH.triangles, mesh[at, 1], to_left[i])
                for at in OUTLINE.values()
            )
            away = [
                np.abs(map_coordinates(silhouettes[i], e.T[::-1], order=1)).mean() for e in edges
            ]
            distances.append(np.divide(away, scales[i]))
        rows[name] = [f"{found.found.mean():.0%}", *np.median(distances, axis=0)]
    table("Median mm to a profile's silhouette", ["Found", *OUTLINE], rows)


def at_full_profile(run: Comparison) -> None:
    """The mesh is turned into the 68 points, of which people marked those that they saw."""
    _, faces = sets.aflw2000(run.data)
    is_marked = np.isfinite(faces.points68[:, sets.INNER, 0]).any(axis=1)
    faces = faces.take(np.flatnonzero(is_marked & (np.abs(faces.yaws) > FULL_PROFILE)))
    to_68, rows = np.load(Path(run.data, "mesh/mesh_to_68.npy")), {}
    meshes = {
        name: np.array(
            [
                aligner(image, [box])[0].mesh
                for image, box in zip(faces.images, faces.boxes, strict=True)
            ]
        )
        for name, aligner in run.aligners.items()
    }
    meshes[PEER] = run.landmarker(faces.images).meshes
    for name, mesh in meshes.items():
        points = to_68 @ mesh[:, :SKIN_VERTICES, :2]
        is_found = near_boxes(tight_boxes(points), faces.boxes)
        errors = point_errors(points, faces.points68, faces.boxes)[is_found, sets.INNER]
        rows[name] = [f"{is_found.mean():.0%}", np.nanmean(errors, axis=1).mean()]
    table(f"{len(faces.images)} profiles of AFLW2000, to manual points", ["Found", "NME"], rows)


def smiles(run: Comparison) -> None:
    """Each view's photos are the neutral ones and then the smiling ones, of the same people."""
    angles = {
        "0°": ["front"],
        "45°": ["left_3quarter", "right_3quarter"],
        "90°": ["left_profile", "right_profile"],
    }
    values: dict[str, dict[str, list[Floats]]] = {}
    for angle, parts in angles.items():
        for part in parts:
            for name, found in answers(run, views(run.data, part)).items():
                smile = found.blendshapes[:, SMILES].mean(axis=1).reshape(2, -1)
                values.setdefault(name, {}).setdefault(angle, []).append(smile)
    rows = {}
    for name, by_angle in values.items():
        front, *turned = (np.hstack(smile) for smile in by_angle.values())
        rows[name] = [*map(area_under_curve, [front, *turned])]
        rows[name] += [correlation(np.tile(front, 2), smile) for smile in turned]
    heads = [*(f"AUC at {angle}" for angle in angles), "45° to 0°", "90° to 0°"]
    table("`mouthSmile`: smile from neutral, and correlation", heads, rows)


def area_under_curve(neutral_and_smiling: Floats) -> float:
    neutral, smiling = (values[np.isfinite(values)] for values in neutral_and_smiling)
    return (smiling[:, None] > neutral).mean()


def correlation(first: Floats, second: Floats) -> float:
    both = np.isfinite(first + second)
    return np.corrcoef(first[both], second[both])[0, 1]


if __name__ == "__main__":
    comparison = Comparison.from_arguments(__doc__)
    for measure in from_the_front, outlines, at_full_profile, smiles:
        measure(comparison)
