"""What the recipes of `default` and `open` share: networks, sampling and stages."""

import argparse
import logging
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pifa import Model, evaluate
from pifa.arrays import Floats
from pifa.geometry.scheme import Scheme
from pifa.geometry.windows import box_centres, box_sides, tight_boxes
from pifa.outputs import LAYER_OUTPUTS
from pifa.storage.files import replacing
from pifa.training.data.faces import Faces
from pifa.training.networks.cascade import STEM
from pifa.training.networks.convnet import Conv
from pifa.training.networks.layer_batches import LayerPlan
from recipes.training.scene_batches import Scene

SCHEME = Scheme.built_in("ibug68")
LARGE_DETECTOR = (
    STEM,
    Conv(32),
    Conv(64, stride=2),
    Conv(64),
    Conv(64),
    Conv(64),
    Conv(64, kernel=1, padding=0),
)
LARGE = LayerPlan(
    (STEM, Conv(32), Conv(64, stride=2), Conv(64), Conv(128, stride=2), Conv(128), Conv(128),
     Conv(160, stride=2), Conv(384, padding=0), Conv(384, kernel=1, padding=0)),
    size=80, zoom=1.2, from_box=False, shift=0.015, scale=0.03, roll=3,
    outputs=tuple(LAYER_OUTPUTS),
)  # fmt: skip


@dataclass
class Stages:
    """Each stage is kept in the work folder, and training goes on from its last checkpoint."""

    data: Path
    photos: Path
    work: Path
    mediapipe: str | None = None

    def model(self) -> Model:
        raise NotImplementedError

    @classmethod
    def main(cls, description: str | None, name: str) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("data", type=Path, help="the labelled data sets")
        parser.add_argument("photos", type=Path, help="the further photos")
        parser.add_argument("work", type=Path, help="where stages and checkpoints are kept")
        parser.add_argument("--mediapipe", metavar="PYTHON", help="for open: one with MediaPipe")
        parser.add_argument("--only", nargs="+", help="make these stages, on one core")
        *places, only = vars(parser.parse_args()).values()
        logging.basicConfig(format="%(asctime)s %(message)s")
        logging.getLogger("pifa").setLevel(logging.DEBUG)
        recipe = cls(*places)
        recipe.work.mkdir(parents=True, exist_ok=True)
        if only:
            torch.set_num_threads(1)
            for own in only:
                getattr(recipe, own)
            return
        measured(recipe.model(), recipe.data).save(recipe.work / f"{name}.pifa")


def measured(model: Model, data: Path) -> Model:
    report = evaluate(model, data / "aflw2000/AFLW2000.zip")
    return replace(model, card=model.card | {"measured": {"AFLW2000-3D": report.rounded()}})


def stage(make: Callable[[Any], Any]) -> cached_property:
    @wraps(make)
    def kept(recipe: Any) -> Any:
        path = recipe.work / f"{make.__name__}.pkl"
        if not path.exists():
            made = pickle.dumps(make(recipe))
            with replacing(path) as partial:
                partial.write_bytes(made)
        return pickle.loads(path.read_bytes())

    return cached_property(kept)


def chances(faces: Faces) -> Floats:
    """Profiles, nods, closed eyes and wide-open mouths are rare, so they are drawn more often."""
    yaws, nods = faces.projection.yaw, faces.projection.line_of_sight[:, 1]
    opening = faces.shapes[:, 66, 1] - faces.shapes[:, 62, 1]
    weights = (
        (1 + np.abs(yaws).clip(0, 80) / 60)
        * (1 + np.abs(nods))
        * np.clip((opening / 11) ** 2, 1, 8)
    )
    lids = faces.contour_points[:, [37, 38, 43, 44]] - faces.contour_points[:, [41, 40, 47, 46]]
    gaps = np.linalg.norm(lids, axis=2) / faces.projection.scale[:, None]
    weights *= np.where(np.fmax.reduce(gaps, axis=1) < 3.5, 4, 1)  # mm
    weights *= np.where(np.isfinite(faces.contour_points).any(axis=(1, 2)), 1.4, 1)  # they say more
    return weights / weights.sum()


def mixture(shares: list[tuple[Faces, float]]) -> tuple[Faces, Floats]:
    """Several sets as one, and how often each face is drawn."""
    often = np.concatenate([share * chances(faces) for faces, share in shares])
    return Faces.concatenate([faces for faces, _ in shares]), often / often.sum()


def portraits_of(faces: Faces) -> list[Scene]:
    boxes, yaws = tight_boxes(faces.points), faces.projection.yaw
    rows = np.column_stack([box_centres(boxes), box_sides(boxes), yaws])[:, None]
    return [Scene(*pair, rows[0, :0]) for pair in zip(faces.images, rows, strict=True)]
