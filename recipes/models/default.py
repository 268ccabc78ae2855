"""Make the `default` model. docs/recipes.md says what the folders must hold."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np

from pifa import Model
from pifa.arrays import Pixels
from pifa.cascade.cascade import Cascade
from pifa.cascade.network import NetworkRegressor
from pifa.detection.detector import Detector
from pifa.geometry.scheme import BUILT_IN, Scheme
from pifa.storage.network import Network
from pifa.training.data.faces import Faces
from pifa.training.networks.cascade import COARSE, FINE
from pifa.training.networks.layer import SavedLayer, train_layer
from pifa.training.networks.layer_batches import LayerBatches, LayerPlan
from pifa.training.networks.loop import Schedule
from recipes.data.blinks import blinking
from recipes.data.datasets import fairface_paths, read_fairface
from recipes.data.facekit import facekit_model
from recipes.data.scenes import Mistake, Scene, backs_of_heads, mistake_tiles, portraits_of
from recipes.labels.crowds import Crowds, crowd_scenes
from recipes.labels.fitted import FittedSet, labelled_faces
from recipes.labels.refitted import relabelled_faces
from recipes.labels.self_taught import sure_faces
from recipes.labels.yunet_teacher import YuNetTeacher, labelled_scenes
from recipes.models import open_model
from recipes.training.detector import find_mistakes, train_detector
from recipes.training.plans import (
    LARGE_COARSE,
    LARGE_DETECTOR,
    LARGE_FINE,
    SMALL_DETECTOR,
    SMALL_FINE,
)
from recipes.training.sampling import Mixture, mixture
from recipes.training.scene_batches import SceneBatches
from recipes.training.stages import Stages, stage

SCHEME = Scheme.built_in(BUILT_IN)
# These were chosen on AFLW's validation faces and on the held-out photos.
THRESHOLDS = {"threshold": 0.2, "least_odds": 0.3, "least_score": 0.25}
MISTAKE_THRESHOLD = 0.15  # it is lower, so that near misses are learned from too
HELD_OUT_STEP = 10  # one photo in so many
FAIRFACE_PHOTOS, BLINKS = 16_000, 1_500
PROFILE_YAW = 45  # degrees, from which real faces with a sure pose are scarce
TEACHER_STEP = 6  # YuNet's mapping is fitted on one face in so many
NON_FACE_TILE, MISTAKES_PER_BACK_OF_HEAD = 120, 6


class Recipe(Stages):
    # The labels.

    @stage
    def labels(self) -> FittedSet:
        return labelled_faces(self.data, facekit_model(self.data / "ict-facekit", SCHEME), SCHEME)

    @cached_property
    def faces(self) -> Faces:
        return self.labels.training

    @cached_property
    def guide(self) -> Cascade:
        """The small layers, which label further faces for the large ones."""
        return Cascade(self.labels.shape_model, (self.small_coarse, self.small_fine))

    @stage
    def relabelled(self) -> FittedSet:
        return relabelled_faces(self.data, self.guide, SCHEME)

    @stage
    def fairface(self) -> Faces:
        paths = fairface_paths(self.photos / "EthnicityDetection/fair_face")[:FAIRFACE_PHOTOS]
        return sure_faces(self.guide, [read_fairface(path) for path in paths], SCHEME.mirror)

    @cached_property
    def profiles(self) -> Faces:
        """`open`'s rendered heads, for their exact pose. Their points follow another convention."""
        (work := self.work / "open").mkdir(exist_ok=True)
        faces = open_model.Recipe(self.data, self.photos, work, self.mediapipe).rendered
        faces = faces.take(np.flatnonzero(np.abs(faces.projection.yaw) > PROFILE_YAW))
        return Faces.unlabelled(faces.images, faces.projection, faces.shapes, len(SCHEME))

    @cached_property
    def teacher(self) -> YuNetTeacher:
        sample = self.faces.take(np.arange(0, len(self.faces.images), TEACHER_STEP))
        return YuNetTeacher(self.data / "yunet/face_detection_yunet_2023mar.onnx", sample)

    @stage
    def all_scenes(self) -> list[Scene]:
        return labelled_scenes(self.data, self.photos, self.teacher)

    @cached_property
    def scenes(self) -> list[Scene]:
        """Without the photos that are held out for choosing the thresholds."""
        return [scene for i, scene in enumerate(self.all_scenes) if i % HELD_OUT_STEP]

    @stage
    def crowds(self) -> Crowds:
        folder = self.photos / "faceDetect/Face-Detection-18"
        return crowd_scenes(folder, self.teacher, self.labels.shape_model)

    # The detector. Each round learns from the mistakes of the one before it.

    def mistakes_of(self, network: Network, min_face: float) -> list[Mistake]:
        return find_mistakes(Detector(network, MISTAKE_THRESHOLD), self.scenes, min_face)

    def scene_batches(self, portraits: Mixture, mistakes: list[Mistake]) -> SceneBatches:
        return SceneBatches(self.scenes, portraits_of(portraits.faces), mistakes, portraits.chances)

    @cached_property
    def portraits(self) -> Mixture:
        return mixture((self.faces, 0.7), (self.fairface, 0.3))

    @stage
    def draft_detector(self) -> Network:
        batches = self.scene_batches(mixture((self.faces, 1)), mistakes=[])
        schedule = Schedule(3_500, batch=48)
        return train_detector(batches, SMALL_DETECTOR, schedule, self.checkpoint("draft"))

    @stage
    def mistakes(self) -> list[Mistake]:
        return self.mistakes_of(self.draft_detector, min_face=36)

    @stage
    def small_detector(self) -> Network:
        batches = self.scene_batches(self.portraits, self.mistakes)
        schedule, checkpoint = Schedule(28_000, batch=48, seed=1), self.checkpoint("small_detector")
        return train_detector(batches, SMALL_DETECTOR, schedule, checkpoint, self.draft_detector)

    @stage
    def large_detector(self) -> Network:
        mistakes = self.mistakes[::2] + self.mistakes_of(self.small_detector, min_face=30)
        batches = self.scene_batches(self.portraits, mistakes)
        schedule = Schedule(30_000, batch=48, rate=0.002, weight_decay=0.05, seed=2)
        checkpoint = self.checkpoint("large_detector")
        return train_detector(batches, LARGE_DETECTOR, schedule, checkpoint, self.small_detector)

    @stage
    def detector(self) -> Network:
        """A last round, with masks and crowds. The crowds are few, so they are listed twice."""
        portraits = mixture((self.faces, 0.62), (self.fairface, 0.26), (self.crowds.faces, 0.12))
        batches = SceneBatches(
            scenes=self.scenes + 2 * self.crowds.scenes,
            portraits=portraits_of(portraits.faces),
            mistakes=self.mistakes_of(self.large_detector, min_face=30),
            chances=portraits.chances,
        )
        schedule = Schedule(5_000, batch=48, rate=0.0007, weight_decay=0.05, seed=3)
        checkpoint = self.checkpoint("detector")
        return train_detector(batches, LARGE_DETECTOR, schedule, checkpoint, self.large_detector)

    # The layers: first small ones, and then those grown.

    @cached_property
    def non_faces(self) -> list[Pixels]:
        tiles = mistake_tiles(self.scenes, self.mistakes, NON_FACE_TILE)
        heads = len(tiles) // MISTAKES_PER_BACK_OF_HEAD
        return tiles + backs_of_heads(self.scenes, heads, np.random.default_rng(0))

    def layer(
        self,
        name: str,
        plan: LayerPlan,
        schedule: Schedule,
        start: NetworkRegressor | None = None,
        harshness: float = 1.0,
        after_coarse: bool = False,
        is_large: bool = False,
    ) -> NetworkRegressor:
        """Small layers learn from the labels as first fitted, and large ones from all there is."""
        labels = self.relabelled if is_large else self.labels
        model, faces = labels.shape_model, labels.training
        shares = [(faces, 0.76), (blinking(faces, BLINKS, np.random.default_rng(0)), 0.04)]
        if is_large:
            shares += [(self.fairface, 0.06), (self.crowds.faces, 0.04), (self.profiles, 0.1)]
        mixed = mixture(*shares)
        earlier = Cascade(self.labels.shape_model, (self.small_coarse,)) if after_coarse else None
        batches = LayerBatches(
            plan, mixed.faces, SCHEME.mirror, self.non_faces, mixed.chances, harshness, earlier
        )
        saved = SavedLayer(start, model) if start else None
        return train_layer(
            batches,
            model,
            schedule,
            start=saved,
            validation=labels.validation,
            checkpoint=self.checkpoint(name),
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
        schedule = Schedule(36_000, batch=128, rate=0.0018, weight_decay=0.04, seed=1)
        return self.layer(
            "small_fine", SMALL_FINE, schedule, self.draft_fine, harshness=0.5, after_coarse=True
        )

    @stage
    def fine(self) -> NetworkRegressor:
        schedule = Schedule(30_000, batch=160, rate=0.0018, weight_decay=0.06, seed=2)
        return self.layer(
            "fine",
            LARGE_FINE,
            schedule,
            self.small_fine,
            harshness=0.7,
            after_coarse=True,
            is_large=True,
        )

    @stage
    def coarse(self) -> NetworkRegressor:
        schedule = Schedule(9_000, batch=144, rate=0.0015, weight_decay=0.05, seed=1)
        return self.layer(
            "coarse", LARGE_COARSE, schedule, self.small_coarse, harshness=1.1, is_large=True
        )

    def model(self) -> Model:
        card = json.loads(Path(__file__).with_suffix(".json").read_bytes())
        cascade = Cascade(self.relabelled.shape_model, (self.coarse, self.fine))
        return Model(SCHEME, cascade, Detector(self.detector, **THRESHOLDS), card)


if __name__ == "__main__":
    Recipe.main(__doc__, "default")
