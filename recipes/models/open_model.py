"""Make the `open` model, only from the sources that open.json lists. See docs/recipes.md."""

import json
import re
import zipfile
from functools import cached_property
from pathlib import Path

import numpy as np

from pifa import Model
from pifa.arrays import Floats, Pixels
from pifa.cascade.cascade import Cascade
from pifa.cascade.network import NetworkRegressor
from pifa.detection.detector import Detector
from pifa.geometry.scheme import BUILT_IN, Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.readers.images import read_image
from pifa.storage.network import Network
from pifa.training.data.augment import random_patch
from pifa.training.data.cutting import non_face_tile
from pifa.training.data.faces import Faces
from pifa.training.networks.cascade import COARSE
from pifa.training.networks.layer import SavedLayer, train_layer
from pifa.training.networks.layer_batches import LayerBatches, LayerPlan
from pifa.training.networks.loop import Schedule
from recipes.data.backdrops import clutter, photo_tiles
from recipes.data.blinks import blinking
from recipes.data.datasets import FAIRFACE_SIDE, fairface_paths, read_fairface, read_zipped
from recipes.data.facekit import facekit_model
from recipes.data.rendering import Studio
from recipes.data.scenes import Mistake, Scene, backs_of_heads, mistake_tiles, portraits_of
from recipes.data.whole_head import whole_head
from recipes.labels.mediapipe_teacher import mesh_points, taught_faces, teacher_offsets
from recipes.labels.self_taught import sure_faces
from recipes.labels.yunet_teacher import YuNetTeacher
from recipes.training.detector import find_mistakes, train_detector
from recipes.training.plans import LARGE_DETECTOR, OPEN_FINE
from recipes.training.sampling import mixture
from recipes.training.scene_batches import SceneBatches
from recipes.training.stages import Stages, stage

SCHEME = Scheme.built_in(BUILT_IN)
CARD = json.loads(Path(__file__).with_name("open.json").read_bytes())
# The second is lower, so that the detector's near misses are learned from too.
THRESHOLD, MISTAKE_THRESHOLD = 0.25, 0.12
HARSHNESS = 0.9

# Of FairFace's photos, MediaPipe labels the first so many, and the first of those are held out.
TAUGHT, HELD_OUT = 13_000, 200
FOR_DRAFT_LABELS, FOR_YUNETS_MAPPING, AS_SCENES = 800, 800, 900
RENDERED_FACES, BLINKS, CLUTTER, PATCHES, BACKS_OF_HEADS = 6_000, 1_000, 300, 4_000, 600
NON_FACE_TILE = 96  # pixels
RENDERED_YAW = 22  # degrees, within which a photo shows both sides of its face
SELF_TAUGHT_YAW = 38  # just beyond where MediaPipe is trusted
FAIRFACE_RISE = 0.1  # its crops are centred above the face's square, by this share of its side


class Recipe(Stages):
    # The sources.

    def source(self, key: str) -> Path:
        """Every file is reached through the list that the card is written from."""
        (place,) = (entry["place"] for entry in CARD["data"] if entry["key"] == key)
        root, _, below = place.partition("/")
        return {"DATA": self.data, "PHOTOS": self.photos}[root] / below

    @stage
    def shape_model(self) -> ShapeModel:
        return facekit_model(self.source("facekit"), SCHEME)

    @cached_property
    def fairface(self) -> list[Path]:
        return fairface_paths(self.source("fairface"))

    @cached_property
    def london(self) -> list[Pixels]:
        """The people with an even number. The others are left for measuring."""
        archive = zipfile.ZipFile(self.source("london"))
        names = [name for name in archive.namelist() if re.search(r"/\d\d[02468]_", name)]
        return [read_zipped(archive, name) for name in names]

    @stage
    def backdrops(self) -> list[Pixels]:
        tiles = photo_tiles([self.source("kodak"), self.source("clic")])
        rng = np.random.default_rng(0)
        return tiles + [clutter(tiles, rng) for _ in range(CLUTTER)]

    # The labelled faces: real ones, and renders of those.

    @cached_property
    def studio(self) -> Studio:
        head = whole_head(self.source("facekit"), self.shape_model)
        return Studio(self.shape_model, head, self.backdrops)

    def render(self, faces: Faces, count: int, views: int) -> Faces:
        """So many views of each of the `count` sharpest faces that look at the camera."""
        faces = faces.take(np.flatnonzero(np.abs(faces.projection.yaw) < RENDERED_YAW))
        sharpest = faces.take(np.argsort([_sharpness(image) for image in faces.images])[-count:])
        rng = np.random.default_rng(0)
        return self.studio.turned(sharpest, lambda i: read_image(self.fairface[i]).rgb, views, rng)

    @stage
    def mesh_points(self) -> Floats:
        return mesh_points([read_fairface(path) for path in self.fairface[:TAUGHT]], self.mediapipe)

    @stage
    def all_taught(self) -> Faces:
        """A draft of some faces is rendered first, to measure how deep the teacher's points lie."""
        images = [read_fairface(path) for path in self.fairface[:TAUGHT]]
        model, points, few = self.shape_model, self.mesh_points, slice(FOR_DRAFT_LABELS)
        no_offsets = np.zeros((len(SCHEME), 3))
        draft = taught_faces(images[few], points[few], model, SCHEME.mirror, no_offsets)
        renders = self.render(draft, count=300, views=4)
        offsets = teacher_offsets(renders, self.mediapipe, SCHEME.mirror)
        return taught_faces(images, points, model, SCHEME.mirror, offsets)

    @cached_property
    def taught(self) -> Faces:
        return self.all_taught.take(np.flatnonzero(self.all_taught.photos >= HELD_OUT))

    @stage
    def rendered(self) -> Faces:
        return self.render(self.taught, RENDERED_FACES, views=5)

    @stage
    def validation(self) -> Faces:
        real = self.all_taught.take(np.flatnonzero(self.all_taught.photos < HELD_OUT))
        return Faces.concatenate([real, self.render(real, HELD_OUT, views=4)])

    @cached_property
    def yunet(self) -> YuNetTeacher:
        some = np.arange(FOR_YUNETS_MAPPING)
        faces = Faces.concatenate([self.taught.take(some), self.rendered.take(some)])
        return YuNetTeacher(self.source("yunet"), faces)

    @stage
    def self_taught(self) -> Faces:
        """Real faces that are turned further than MediaPipe follows, as the draft sees them."""
        taught = set(self.all_taught.photos.tolist())
        images = [read_fairface(path) for i, path in enumerate(self.fairface) if i not in taught]
        for photo in self.london:
            if len(found := self.yunet.label(photo).faces):
                centre, side = found.centres[0], found.sides[0]
                crop = non_face_tile(photo, centre - (0, FAIRFACE_RISE * side), side, FAIRFACE_SIDE)
                images += [crop, crop]  # Full profiles are scarce, so they count twice.
        draft = Cascade(self.shape_model, (self.draft_coarse, self.draft_fine))
        faces = sure_faces(draft, images, SCHEME.mirror)
        return faces.take(np.flatnonzero(np.abs(faces.projection.yaw) > SELF_TAUGHT_YAW))

    # The detector.

    @stage
    def scenes(self) -> list[Scene]:
        portraits = [read_image(path).rgb for path in self.fairface[-AS_SCENES:]]
        photos = 2 * self.backdrops + self.london[::2] + portraits
        return [self.yunet.label(photo) for photo in photos]

    def scene_batches(self, mistakes: list[Mistake]) -> SceneBatches:
        mixed = mixture((self.taught, 0.35), (self.self_taught, 0.35), (self.rendered, 0.3))
        return SceneBatches(self.scenes, portraits_of(mixed.faces), mistakes, mixed.chances)

    @stage
    def draft_detector(self) -> Network:
        schedule, checkpoint = Schedule(2_000, batch=48), self.checkpoint("draft_detector")
        return train_detector(self.scene_batches([]), LARGE_DETECTOR, schedule, checkpoint)

    @stage
    def mistakes(self) -> list[Mistake]:
        detector = Detector(self.draft_detector, MISTAKE_THRESHOLD)
        return find_mistakes(detector, self.scenes, min_face=24)

    @stage
    def detector(self) -> Network:
        batches, schedule = self.scene_batches(self.mistakes), Schedule(10_000, batch=48, seed=1)
        checkpoint = self.checkpoint("detector")
        return train_detector(batches, LARGE_DETECTOR, schedule, checkpoint, self.draft_detector)

    # The layers.

    def layer(
        self,
        name: str,
        plan: LayerPlan,
        schedule: Schedule,
        coarse: NetworkRegressor | None = None,
        start: NetworkRegressor | None = None,
    ) -> NetworkRegressor:
        """A draft, which has no `start`, comes before there are self-taught faces or a detector."""
        rng, model = np.random.default_rng(0), self.shape_model
        blinks = blinking(self.taught, BLINKS, rng)
        shares = [(self.taught, 0.27), (blinks, 0.04), (self.rendered, 0.45)]
        non_faces = [random_patch(self.backdrops, NON_FACE_TILE, rng) for _ in range(PATCHES)]
        if start:
            shares.append((self.self_taught, 0.24))
            non_faces += backs_of_heads(self.scenes, BACKS_OF_HEADS, rng)
            non_faces += mistake_tiles(self.scenes, self.mistakes, NON_FACE_TILE)
        mixed, earlier = mixture(*shares), Cascade(model, (coarse,)) if coarse else None
        batches = LayerBatches(
            plan, mixed.faces, SCHEME.mirror, non_faces, mixed.chances, HARSHNESS, earlier
        )
        saved = SavedLayer(start, model) if start else None
        return train_layer(
            batches,
            model,
            schedule,
            start=saved,
            validation=self.validation,
            checkpoint=self.checkpoint(name),
        )

    @stage
    def draft_coarse(self) -> NetworkRegressor:
        return self.layer("draft_coarse", COARSE, Schedule(8_000, batch=96))

    @stage
    def draft_fine(self) -> NetworkRegressor:
        return self.layer("draft_fine", OPEN_FINE, Schedule(8_000), self.draft_coarse)

    @stage
    def coarse(self) -> NetworkRegressor:
        schedule = Schedule(7_000, batch=128, rate=0.0018, weight_decay=0.05, seed=1)
        return self.layer("coarse", COARSE, schedule, start=self.draft_coarse)

    @stage
    def fine(self) -> NetworkRegressor:
        schedule = Schedule(10_000, batch=112, rate=0.002, weight_decay=0.06, seed=1)
        return self.layer("fine", OPEN_FINE, schedule, self.coarse, start=self.draft_fine)

    def model(self) -> Model:
        listed = [{key: entry[key] for key in ("name", "use", "terms")} for entry in CARD["data"]]
        cascade = Cascade(self.shape_model, (self.coarse, self.fine))
        return Model(SCHEME, cascade, Detector(self.detector, THRESHOLD), CARD | {"data": listed})


def _sharpness(image: Pixels) -> float:
    """The mean second difference of the green channel, over the middle of a FairFace photo."""
    margin = FAIRFACE_SIDE // 4
    return np.abs(np.diff(image[margin:-margin, margin:-margin, 1].astype(int), 2)).mean()


if __name__ == "__main__":
    Recipe.main(__doc__, "open")
