"""Make the `default` model. docs/recipes.md says what the folders must hold."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pifa import Model
from pifa.arrays import Flags, Pixels
from pifa.cascade.cascade import Cascade
from pifa.cascade.network import NetworkRegressor
from pifa.detection.detector import Detector
from pifa.geometry.shape_model import ShapeModel
from pifa.storage.network import Network
from pifa.training.data.faces import Faces
from pifa.training.data.starts import non_face_tile
from pifa.training.networks.cascade import COARSE, FINE, STEM
from pifa.training.networks.convnet import Conv
from pifa.training.networks.layer import SavedLayer, train_layer
from pifa.training.networks.layer_batches import LayerBatches, LayerPlan
from pifa.training.networks.loop import Schedule
from recipes.data.blinks import blinking
from recipes.data.facekit import facekit_model
from recipes.labels.crowds import crowd_scenes
from recipes.labels.fitted import labelled_faces
from recipes.labels.refitted import relabelled_faces
from recipes.labels.self_taught import fairface_paths, read_small, sure_faces
from recipes.labels.yunet_teacher import Teacher, backs_of_heads, labelled_scenes
from recipes.models import open_model
from recipes.training.detector import find_mistakes, train_detector
from recipes.training.scene_batches import Mistake, Scene, SceneBatches
from recipes.training.stages import (
    LARGE,
    LARGE_DETECTOR,
    SCHEME,
    Stages,
    mixture,
    portraits_of,
    stage,
)

SETTINGS = {"threshold": 0.2, "least_odds": 0.3, "least_score": 0.25}
DETECTOR = (STEM, Conv(48, stride=2), Conv(48), Conv(48), Conv(48))
LARGE_COARSE = COARSE._replace(
    convs=(STEM, Conv(64, stride=2), Conv(64), Conv(96, stride=2), Conv(160, padding=0))
)


class Recipe(Stages):
    @stage
    def labels(self) -> tuple[ShapeModel, Faces, Flags]:
        return labelled_faces(self.data, facekit_model(self.data / "ict-facekit", SCHEME), SCHEME)

    @cached_property
    def guide(self) -> Cascade:
        return Cascade(self.labels[0], (self.small_coarse, self.small_fine))

    @stage
    def relabelled(self) -> tuple[ShapeModel, Faces, Flags]:
        return relabelled_faces(self.data, self.guide, SCHEME)

    @stage
    def fairface(self) -> Faces:
        images = [
            *map(read_small, fairface_paths(self.photos / "EthnicityDetection/fair_face")[:16_000])
        ]
        return sure_faces(self.guide, images, SCHEME.mirror)

    @cached_property
    def profiles(self) -> Faces:
        """`open`'s rendered heads, for their exact pose. Their other labels follow other rules."""
        (work := self.work / "open").mkdir(exist_ok=True)
        faces = open_model.Recipe(self.data, self.photos, work, self.mediapipe).rendered
        faces = faces.take(np.flatnonzero(np.abs(faces.projection.yaw) > 45))
        unknown = np.full_like(faces.turned, np.nan)
        return faces._replace(
            contour_points=np.dstack([unknown] * 2), turned=unknown, covered=unknown
        )

    @cached_property
    def faces(self) -> Faces:
        _, faces, validation = self.labels
        return faces.take(np.flatnonzero(~validation))

    @cached_property
    def teacher(self) -> Teacher:
        sample = self.faces.take(np.arange(0, len(self.faces.images), 6))
        return Teacher(self.data / "yunet/face_detection_yunet_2023mar.onnx", sample)

    @stage
    def all_scenes(self) -> list[Scene]:
        return labelled_scenes(self.data, self.photos, self.teacher)

    @stage
    def crowds(self) -> tuple[list[Scene], Faces]:
        return crowd_scenes(
            self.photos / "faceDetect/Face-Detection-18", self.teacher, self.labels[0]
        )

    @cached_property
    def scenes(self) -> list[Scene]:
        """Every tenth photo is held out, for choosing the thresholds."""
        return [scene for i, scene in enumerate(self.all_scenes) if i % 10]

    def scene_batches(self, mistakes: list[Mistake]) -> SceneBatches:
        faces, often = mixture(
            [(self.faces, 0.7), (self.fairface, 0.3)] if mistakes else [(self.faces, 1)]
        )
        return SceneBatches(self.scenes, portraits_of(faces), mistakes, often)

    @stage
    def draft_detector(self) -> Network:
        schedule = Schedule(3_500, batch=48)
        return train_detector(self.scene_batches([]), DETECTOR, schedule, self.work / "draft.pt")

    @stage
    def mistakes(self) -> list[Mistake]:
        return find_mistakes(Detector(self.draft_detector, 0.15), self.scenes, min_face=36)

    @stage
    def small_detector(self) -> Network:
        batches, schedule = self.scene_batches(self.mistakes), Schedule(28_000, batch=48, seed=1)
        checkpoint = self.work / "small_detector.pt"
        return train_detector(batches, DETECTOR, schedule, checkpoint, self.draft_detector)

    @stage
    def large_detector(self) -> Network:
        stubborn = find_mistakes(Detector(self.small_detector, 0.15), self.scenes, min_face=30)
        batches = self.scene_batches(self.mistakes[::2] + stubborn)
        schedule = Schedule(30_000, batch=48, rate=0.002, weight_decay=0.05, seed=2)
        checkpoint = self.work / "large_detector.pt"
        return train_detector(batches, LARGE_DETECTOR, schedule, checkpoint, self.small_detector)

    @stage
    def detector(self) -> Network:
        """A last round, with masks and crowds."""
        scenes, masked = self.crowds
        faces, often = mixture([(self.faces, 0.62), (self.fairface, 0.26), (masked, 0.12)])
        stubborn = find_mistakes(Detector(self.large_detector, 0.15), self.scenes, min_face=30)
        batches = SceneBatches(self.scenes + 2 * scenes, portraits_of(faces), stubborn, often)
        schedule = Schedule(5_000, batch=48, rate=0.0007, weight_decay=0.05, seed=3)
        checkpoint = self.work / "detector.pt"
        return train_detector(batches, LARGE_DETECTOR, schedule, checkpoint, self.large_detector)

    @cached_property
    def non_faces(self) -> list[Pixels]:
        tiles = [
            non_face_tile(self.scenes[scene].image, np.array([x, y]), side, 120)
            for scene, x, y, side in self.mistakes
        ]
        return tiles + backs_of_heads(self.scenes, len(tiles) // 6, np.random.default_rng(0))

    def layer(
        self,
        name: str,
        plan: LayerPlan,
        schedule: Schedule,
        start: NetworkRegressor | None = None,
        **options: Any,
    ) -> NetworkRegressor:
        """Small layers learn from the labels as fitted, and grown ones from all there is."""
        grown = plan in (LARGE, LARGE_COARSE)
        model, everyone, held = self.relabelled if grown else self.labels
        faces, validation = (everyone.take(np.flatnonzero(part)) for part in (~held, held))
        shares = [(faces, 0.76), (blinking(faces, 1_500, np.random.default_rng(0)), 0.04)]
        if grown:
            shares += [(self.fairface, 0.06), (self.crowds[1], 0.04), (self.profiles, 0.1)]
        faces, often = mixture(shares)
        batches = LayerBatches(plan, faces, SCHEME.mirror, self.non_faces, often, **options)
        checkpoint = self.work / f"{name}.pt"
        return train_layer(
            batches, model, schedule, start and SavedLayer(start, model), validation, checkpoint
        )

    @stage
    def small_coarse(self) -> NetworkRegressor:
        schedule = Schedule(32_000, batch=160, weight_decay=0.05)
        return self.layer("small_coarse", COARSE, schedule, harshness=0.7)

    @stage
    def draft_fine(self) -> NetworkRegressor:
        return self.layer("draft_fine", FINE, Schedule(36_000, stop_at=31_500))

    @stage
    def small_fine(self) -> NetworkRegressor:
        plan = FINE._replace(shift=0.015, scale=0.03, roll=3)  # on top of the coarse layer's errors
        schedule = Schedule(36_000, batch=128, rate=0.0018, weight_decay=0.04, seed=1)
        earlier = Cascade(self.labels[0], (self.small_coarse,))
        return self.layer(
            "small_fine", plan, schedule, self.draft_fine, harshness=0.5, earlier=earlier
        )

    @stage
    def fine(self) -> NetworkRegressor:
        schedule = Schedule(30_000, batch=160, rate=0.0018, weight_decay=0.06, seed=2)
        earlier = Cascade(self.labels[0], (self.small_coarse,))
        return self.layer("fine", LARGE, schedule, self.small_fine, harshness=0.7, earlier=earlier)

    @stage
    def coarse(self) -> NetworkRegressor:
        schedule = Schedule(9_000, batch=144, rate=0.0015, weight_decay=0.05, seed=1)
        return self.layer("coarse", LARGE_COARSE, schedule, self.small_coarse, harshness=1.1)

    def model(self) -> Model:
        card = json.loads(Path(__file__).with_suffix(".json").read_bytes())
        cascade = Cascade(self.relabelled[0], (self.coarse, self.fine))
        return Model(SCHEME, cascade, Detector(self.detector, **SETTINGS), card)


if __name__ == "__main__":
    Recipe.main(__doc__, "default")
