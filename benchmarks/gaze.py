"""The gaze and the irises on rendered avatars whose eyes are turned by known angles."""

import numpy as np
from comparison import Comparison
from tables import table

from pifa.arrays import Floats
from pifa.face_mesh.parts import IRIS_CENTRES, VERTICES
from recipes.data.avatars import AHEAD, avatar_paths, looks, read_avatar

LOOKS = 50  # of each avatar
FRONTAL = 30  # degrees of yaw
CORNERS = [33, 133, 362, 263]


def degrees_between(first: Floats, second: Floats) -> Floats:
    return np.degrees(np.arccos((first * second).sum(axis=-1).clip(-1, 1)))


def correlations(meshes: Floats, turns: Floats) -> list[float]:
    """Of the irises' place between the eyes' corners with the eyes' turn, across and down."""
    places = (meshes[:, IRIS_CENTRES].mean(axis=1) - meshes[:, CORNERS].mean(axis=1))[:, :2]
    places /= np.ptp(meshes[:, CORNERS, 0], axis=1, keepdims=True)
    known = np.isfinite(places[:, 0])
    return [np.corrcoef(places[known, axis], turns[known, axis])[0, 1] for axis in range(2)]


def main(run: Comparison) -> None:
    rng, rows = np.random.default_rng(1), {}
    shown = [
        look
        for path in avatar_paths(run.data, "M")
        for look in looks(read_avatar(path), LOOKS, rng)
    ]
    truth, turns = (
        np.array([look.direction for look in shown]),
        np.array([look.in_head for look in shown]),
    )
    frontal = np.abs([look.yaw for look in shown]) < FRONTAL
    for name, aligner in run.aligners.items():
        gazes, heads = np.full((2, len(shown), 3), np.nan)
        meshes = np.full((len(shown), VERTICES, 3), np.nan)
        for i, look in enumerate(shown):
            if (faces := aligner(look.photo)) and (face := faces[0]).gaze:
                gazes[i], heads[i], meshes[i] = (
                    face.gaze.direction,
                    face.pose.rotation @ AHEAD,
                    face.mesh,
                )
        errors = degrees_between(gazes, truth)
        rows[name] = [
            *map(
                np.nanmean,
                (errors, errors[frontal], errors[~frontal], degrees_between(heads, truth)),
            )
        ]
        rows[name] += correlations(meshes[frontal], turns[frontal])
    theirs = run.landmarker([look.photo for look in shown]).meshes
    rows["FaceLandmarker"] = [*[""] * 4, *correlations(theirs[frontal], turns[frontal])]
    heads = ["Gaze, °", f"Under {FRONTAL}° of yaw", "Beyond", "The head's direction alone"]
    table(f"{len(shown)} looks", [*heads, "Irises' correlation across", "Down"], rows)


if __name__ == "__main__":
    main(Comparison.from_arguments(__doc__))
