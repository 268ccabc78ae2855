"""What the two tracks share. A track makes a teacher, its packs, and two models."""

import math
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pifa import Model
from pifa.arrays import Floats, Pixels
from pifa.cascade.cascade import Cascade
from pifa.cascade.mirror import Mirror
from pifa.cascade.network import CloseUp, NetworkRegressor
from pifa.detection.detector import Detector
from pifa.detection.verifier import Verifier
from pifa.geometry.eyes import eye_means
from pifa.geometry.scheme import BUILT_IN, Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.storage.network import Network
from pifa.training.data.cutting import Cutout
from pifa.training.data.faces import Faces
from pifa.training.data.guessing import guess
from pifa.training.data.patches import random_patch
from pifa.training.networks.close_up import train_close_up
from pifa.training.networks.device import hardware_name, training_device
from pifa.training.networks.face_table import Examples
from pifa.training.networks.layer import LayerPlan, train_layer
from pifa.training.networks.layer_network import SavedLayer
from recipes.data.blinks import with_shut_lids
from recipes.data.datasets import FAIRFACE_BOX, fairface_paths, london_photos, read_fairface
from recipes.data.scenes import Mistake, Scene, backs_of_heads, find_mistakes
from recipes.data.tiles import Tiles, face_tiles, scene_tiles
from recipes.labels.london_edges import Correction, Portrait, on_true_edges, portraits
from recipes.labels.marking import Marker, faces_in
from recipes.labels.teacher_labels import Labeller
from recipes.training import plans
from recipes.training.calibrating import fit_calibration
from recipes.training.detector import train_detector
from recipes.training.portraits import Portraits
from recipes.training.sampling import chances_of, mixture
from recipes.training.scene_batches import SceneBatches
from recipes.training.scene_table import SceneTable
from recipes.training.stages import Stages, stage
from recipes.training.teacher import Teacher
from recipes.training.tile_batches import TileBatches
from recipes.training.verifier import train_verifier

SCHEME = Scheme.built_in(BUILT_IN)
SCENE_SIDE = 384
"""Pixels that a whole photo is reduced to."""
CROWD_SIDE, CROWD_WEIGHT = 1024, 3
"""The same for a photo that has small faces, and how much more often that is drawn."""

_MISTAKE_THRESHOLD, _MISTAKE_MIN_FACE = 0.1, 24  # both are low, to learn from near misses too
_PATCHES, _PATCH_SIDE, _BACKS_OF_HEADS = 2_000, 96, 700
_HELD_OUT_STEP = 7  # one scene in so many
_CREDITS = "name", "use", "terms"  # what a card says of each source
_PORTRAITS = 40_000
_THRESHOLD = 0.17  # of the squares that the detector's first stage passes on
_KEPT_SIDE, _MOST_PLAIN_SCENES = 640, 7_500  # pixels, and a number that fits the memory
_HELD_OUT_PHOTOS = 700  # of FairFace's validation part


class Track(Stages):
    name: ClassVar[str]
    """Of the shipped model that it makes anew. That also guides the labelling."""
    accurate_name: ClassVar[str]
    card: ClassVar[dict[str, Any]]

    def source(self, key: str) -> Path:
        """Every file is reached through the list that the card is written from."""
        (place,) = (entry["place"] for entry in self.card["data"] if entry["key"] == key)
        root, _, below = place.partition("/")
        return {"DATA": self.data, "PHOTOS": self.photos}[root] / below

    @cached_property
    def guide(self) -> Model:
        return Model.load(self.name)

    @property
    def shape_model(self) -> ShapeModel:
        return self.guide.shape_model

    # Whole photos, and what in them is not a face.

    @cached_property
    def marker(self) -> Marker:
        return Marker(self.source("yunet"), self.guide.cascade)

    @property
    @abstractmethod
    def scenes(self) -> list[Scene]: ...

    @cached_property
    def learned_scenes(self) -> list[Scene]:
        """Without those that are held out for the score's calibration."""
        return [scene for i, scene in enumerate(self.scenes) if i % _HELD_OUT_STEP]

    @property
    def held_out_scenes(self) -> list[Scene]:
        return self.scenes[::_HELD_OUT_STEP]

    def detectors_scenes(self) -> list[Scene]:
        return self.learned_scenes

    @cached_property
    def small_scenes(self) -> list[Scene]:
        """For the first stage, which holds them all in memory. Only plain ones are left out."""
        scenes = self.detectors_scenes()
        step = math.ceil(len(scenes) / _MOST_PLAIN_SCENES)
        kept = [s for i, s in enumerate(scenes) if s.weight > 1 or i % step == 0]
        return [scene.reduced(_KEPT_SIDE) for scene in kept]

    @stage
    def mistakes(self) -> list[Mistake]:
        detector = self.guide.detector
        lenient = Detector(detector.network, _MISTAKE_THRESHOLD, outputs=detector.outputs)
        return find_mistakes(lenient, self.small_scenes, _MISTAKE_MIN_FACE)

    @stage
    def non_faces(self) -> list[Pixels]:
        rng = np.random.default_rng(0)
        empty = [scene for scene in self.scenes if not len(scene.faces) + len(scene.doubtful)]
        photos = (empty[i].decode() for i in rng.integers(len(empty), size=_PATCHES))
        patches = [random_patch([photo], _PATCH_SIDE, rng) for photo in photos]
        heads = backs_of_heads(self.scenes, _BACKS_OF_HEADS, rng)
        return [mistake.tile for mistake in self.mistakes] + patches + heads

    # The faces that the teacher labels.

    @property
    @abstractmethod
    def teacher(self) -> Teacher: ...

    @cached_property
    def labeller(self) -> Labeller:
        return Labeller.of(self.teacher, self.shape_model, SCHEME.mirror)

    def rough_fairface(self, paths: list[Path]) -> Faces:
        images = [read_fairface(path) for path in paths]
        return guess(self.guide.cascade, images, np.tile(FAIRFACE_BOX, (len(images), 1))).faces

    @staticmethod
    def most_telling(faces: Faces, count: int) -> Faces:
        """A teacher's look is costly, so rare poses and expressions and sharp photos go first."""
        weights = chances_of(faces) ** 2 * sharpness(faces.images)
        rng, count = np.random.default_rng(0), min(count, len(weights))
        return faces.take(rng.choice(len(weights), count, replace=False, p=weights / weights.sum()))

    @stage
    def held_out(self) -> Faces:
        """FairFace photos that nothing learns from. Their `photos` are their files' numbers."""
        paths = fairface_paths(self.source("fairface"), "val")[:_HELD_OUT_PHOTOS]
        rough = self.rough_fairface(paths)._replace(photos=np.array([int(p.stem) for p in paths]))
        return self.labeller.sure(rough)

    @cached_property
    def london_scenes(self) -> list[Scene]:
        return [self.marker.by_yunet(photo) for photo in london_photos(self.source("london"))]

    @stage
    def london(self) -> Faces:
        return self.labeller.sure(faces_in(self.london_scenes, self.guide.cascade, smallest=0))

    @cached_property
    def delineated(self) -> tuple[list[Portrait], list[Cutout]]:
        photos = portraits(self.source("edges"), parity=0)
        return photos, [photo.cutout() for photo in photos]

    @stage
    def portraits(self) -> Faces:
        """The delineated photos, as the teacher sees them."""
        photos, cutouts = self.delineated
        pairs = zip(photos, cutouts, strict=True)
        boxes = np.array([cut.zoom * (photo.box - np.tile(cut.corner, 2)) for photo, cut in pairs])
        rough = guess(self.guide.cascade, [cutout.image for cutout in cutouts], boxes).faces
        return self.labeller.both_looks(rough)

    @stage
    def true_portraits(self) -> Faces:
        return on_true_edges(self.portraits, *self.delineated)

    @cached_property
    def correction(self) -> Correction:
        return Correction.between(self.portraits, self.true_portraits, SCHEME.mirror)

    def corrected(self, faces: Faces) -> Faces:
        """Without the teacher's usual errors on lids, lips and irises."""
        return with_shut_lids(self.correction.apply(faces))

    # The students.

    @abstractmethod
    def shares(self) -> list[tuple[Faces, float]]:
        """The sets of faces that they learn from, each with its share of the draws."""

    @cached_property
    def examples(self) -> Examples:
        return self.examples_of(self.shares())

    def examples_of(self, shares: list[tuple[Faces, float]]) -> Examples:
        faces, chances = mixture(*shares)
        # Nobody can tell where an eye looks that is turned away.
        faces.irises[eye_means(faces.turned, axis=1) > 0.5] = np.nan
        return Examples(faces, SCHEME.mirror, self.all_non_faces(), chances)

    def all_non_faces(self) -> list[Pixels]:
        return self.non_faces

    def layer(self, name: str, plan: LayerPlan, index: int) -> NetworkRegressor:
        model = self.shape_model
        start = None if self.anew else SavedLayer(self.guide.cascade.regressors[index], model)
        run = self.run(name)
        return train_layer(plan, self.examples, model, run, start=start, validation=self.held_out)

    @stage
    def coarse(self) -> NetworkRegressor:
        return self.layer("coarse", plans.COARSE, index=0)

    @stage
    def fine(self) -> NetworkRegressor:
        return self.layer("fine", plans.FINE, index=1)

    @stage
    def close_up(self) -> CloseUp:
        size, run = plans.CLOSE_UP_SIZE, self.run("close_up")
        return train_close_up(self.fine, size, self.examples, self.shape_model, run)

    @stage
    def detector(self) -> Network:
        portraits = Portraits(
            self.examples, self.shape_model, math.ceil(_PORTRAITS * min(self.effort, 1))
        )
        table = SceneTable(self.small_scenes, training_device())
        batches, start = SceneBatches(table, portraits, self.mistakes), self.guide.detector
        return train_detector(
            batches, plans.DETECTOR, self.run("detector"), None if self.anew else start
        )

    @abstractmethod
    def tight_shares(self) -> list[tuple[Faces, float]]:
        """Further faces for the verifier, each set with its weight beside the scenes' faces."""

    @stage
    def tiles(self) -> Tiles:
        return scene_tiles(Detector(self.detector, _THRESHOLD), self.detectors_scenes())

    @stage
    def verifier(self) -> Verifier:
        in_scenes = self.tiles.weights[self.tiles.is_face].sum()
        tight = [face_tiles(faces, share * in_scenes) for faces, share in self.tight_shares()]
        size, zoom = plans.VERIFIER_SIZE, plans.VERIFIER_ZOOM
        tiles = Tiles.concatenate([self.tiles, *tight])
        batches = TileBatches(tiles, size, zoom, self.shape_model, training_device())
        return train_verifier(batches, plans.VERIFIER, self.run("verifier"), self.detector)

    def models(self) -> dict[str, Model]:
        mirror = Mirror.of(self.shape_model, SCHEME.mirror)
        layers = {
            self.name: self.fine,
            self.accurate_name: replace(self.fine, mirror=mirror, close_up=self.close_up),
        }
        return {name: self.model(name, fine) for name, fine in layers.items()}

    def model(self, name: str, fine: NetworkRegressor) -> Model:
        cascade = Cascade(self.shape_model, (self.coarse, fine))
        detector = Detector(self.detector, _THRESHOLD, verifier=self.verifier)
        model = Model(SCHEME, cascade, detector, self.card_of(name))
        calibration = fit_calibration(model, self.held_out_scenes)
        return replace(model, detector=replace(model.detector, calibration=calibration))

    def card_of(self, name: str) -> dict[str, Any]:
        sources = [{key: entry[key] for key in _CREDITS} for entry in self.card["data"]]
        return self.card | {
            "summary": self.card["summary"][name],
            "data": sources,
            "teacher": self.card["teacher"].format(hardware=self.teacher.hardware),
            "hardware": hardware_name(training_device()),
        }


def sharpness(images: list[Pixels]) -> Floats:
    """(n,): each image's fine detail beside its contrast, so that dark skin counts no less."""

    def of(image: Pixels) -> float:
        top, left = (side // 4 for side in image.shape[:2])
        green = image[top : -top - 1, left : -left - 1, 1].astype(np.float32)
        return float(np.abs(np.diff(green, 2)).mean() / (green.std() + 10)) + 1e-6

    return np.array([of(image) for image in images])
