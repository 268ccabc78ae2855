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
from pifa.geometry.shape_model import ShapeModel
from pifa.readers.images import read_image
from pifa.storage.network import Network
from pifa.training.data.augment import random_patch
from pifa.training.data.faces import Faces
from pifa.training.data.starts import non_face_tile
from pifa.training.networks.cascade import COARSE, FINE
from pifa.training.networks.layer import SavedLayer, train_layer
from pifa.training.networks.layer_batches import LayerBatches, LayerPlan
from pifa.training.networks.loop import Schedule
from recipes.data.backdrops import clutter, photo_tiles
from recipes.data.blinks import blinking
from recipes.data.facekit import facekit_model
from recipes.data.rendering import Studio
from recipes.data.whole_head import whole_head
from recipes.labels.fitted import read_zipped
from recipes.labels.mediapipe_teacher import mesh_points, taught_faces, teacher_offsets
from recipes.labels.self_taught import SMALL, fairface_paths, read_small, sure_faces
from recipes.labels.yunet_teacher import Teacher, backs_of_heads
from recipes.training.detector import find_mistakes, train_detector
from recipes.training.scene_batches import Mistake, Scene, SceneBatches
from recipes.training.stages import LARGE_DETECTOR, SCHEME, Stages, mixture, portraits_of, stage

CARD = json.loads(Path(__file__).with_name("open.json").read_bytes())
THRESHOLD = 0.25
TAUGHT, HELD_OUT = 13_000, 200  # FairFace photos that the teacher sees; of them, for validation
AFTER_COARSE = FINE._replace(shift=0.02, scale=0.035, roll=3)


class Recipe(Stages):
    def source(self, key: str) -> Path:
        """Every file is reached through the list that the card is written from."""
        (place,) = (entry["place"] for entry in CARD["data"] if entry["key"] == key)
        root, _, below = place.partition("/")
        return {"DATA": self.data, "PHOTOS": self.photos}[root] / below

    @stage
    def shape_model(self) -> ShapeModel:
        return facekit_model(self.source("facekit"), SCHEME)

    @cached_property
    def paths(self) -> list[Path]:
        return fairface_paths(self.source("fairface"))

    @cached_property
    def london(self) -> list[Pixels]:
        """Those with an odd number are left for measuring."""
        archive = zipfile.ZipFile(self.source("london"))
        return [
            read_zipped(archive, name)
            for name in archive.namelist()
            if re.search(r"/\d\d[02468]_", name)
        ]

    @stage
    def backdrops(self) -> list[Pixels]:
        tiles, rng = (
            photo_tiles([self.source("kodak"), self.source("clic")]),
            np.random.default_rng(0),
        )
        return tiles + [clutter(tiles, rng) for _ in range(300)]

    @cached_property
    def studio(self) -> Studio:
        head = whole_head(self.source("facekit"), self.shape_model)
        return Studio(self.shape_model, head, self.backdrops)

    def render(self, faces: Faces, count: int, views: int) -> Faces:
        """From the sharpest of the faces that look at the camera."""
        faces = faces.take(np.flatnonzero(np.abs(faces.projection.yaw) < 22))
        detail = [
            np.abs(np.diff(image[28:-28, 28:-28, 1].astype(int), 2)).mean()
            for image in faces.images
        ]
        faces, rng = faces.take(np.argsort(detail)[-count:]), np.random.default_rng(0)
        return self.studio.turned(faces, lambda i: read_image(self.paths[i]).rgb, views, rng)

    @stage
    def mesh_points(self) -> Floats:
        return mesh_points([*map(read_small, self.paths[:TAUGHT])], self.mediapipe)

    @stage
    def all_taught(self) -> Faces:
        images, known = [*map(read_small, self.paths[:TAUGHT])], (self.shape_model, SCHEME.mirror)
        draft = taught_faces(images[:800], self.mesh_points[:800], *known, np.zeros((68, 3)))
        offsets = teacher_offsets(self.render(draft, 300, 4), self.mediapipe, SCHEME.mirror)
        return taught_faces(images, self.mesh_points, *known, offsets)

    @cached_property
    def taught(self) -> Faces:
        return self.all_taught.take(np.flatnonzero(self.all_taught.photos >= HELD_OUT))

    @stage
    def rendered(self) -> Faces:
        return self.render(self.taught, 6_000, 5)

    @stage
    def validation(self) -> Faces:
        real = self.all_taught.take(np.flatnonzero(self.all_taught.photos < HELD_OUT))
        return mixture([(real, 1), (self.render(real, HELD_OUT, 4), 1)])[0]

    @cached_property
    def teacher(self) -> Teacher:
        faces = mixture([(own.take(np.arange(800)), 1) for own in (self.taught, self.rendered)])[0]
        return Teacher(self.source("yunet"), faces)

    @stage
    def self_taught(self) -> Faces:
        """Real faces that are turned further than the teacher follows, as the draft sees them."""
        known = set(self.all_taught.photos.tolist())
        images = [read_small(path) for i, path in enumerate(self.paths) if i not in known]
        for scene in (self.teacher.label("", photo) for photo in self.london):
            images += [
                non_face_tile(scene.image, row[:2] - (0, 0.1 * row[2]), row[2], SMALL)
                for row in scene.faces[:1]
            ] * 2
        faces = sure_faces(
            Cascade(self.shape_model, (self.draft_coarse, self.draft_fine)), images, SCHEME.mirror
        )
        return faces.take(np.flatnonzero(np.abs(faces.projection.yaw) > 38))

    @stage
    def scenes(self) -> list[Scene]:
        photos = (
            self.backdrops * 2
            + self.london[::2]
            + [read_image(path).rgb for path in self.paths[-900:]]
        )
        return [self.teacher.label("", photo) for photo in photos]

    def scene_batches(self, mistakes: list[Mistake]) -> SceneBatches:
        faces, often = mixture(
            [(self.taught, 0.35), (self.self_taught, 0.35), (self.rendered, 0.3)]
        )
        return SceneBatches(self.scenes, portraits_of(faces), mistakes, often)

    @stage
    def draft_detector(self) -> Network:
        schedule, checkpoint = Schedule(2_000, batch=48), self.work / "draft_detector.pt"
        return train_detector(self.scene_batches([]), LARGE_DETECTOR, schedule, checkpoint)

    @stage
    def mistakes(self) -> list[Mistake]:
        return find_mistakes(Detector(self.draft_detector, 0.12), self.scenes, min_face=24)

    @stage
    def detector(self) -> Network:
        batches, schedule = self.scene_batches(self.mistakes), Schedule(10_000, batch=48, seed=1)
        checkpoint = self.work / "detector.pt"
        return train_detector(batches, LARGE_DETECTOR, schedule, checkpoint, self.draft_detector)

    def layer(
        self,
        name: str,
        plan: LayerPlan,
        schedule: Schedule,
        earlier: NetworkRegressor | None = None,
        start: NetworkRegressor | None = None,
    ) -> NetworkRegressor:
        """A draft, which has no `start`, comes before there are self-taught faces or a detector."""
        rng, model = np.random.default_rng(0), self.shape_model
        shares = [
            (self.taught, 0.27),
            (blinking(self.taught, 1_000, rng), 0.04),
            (self.rendered, 0.45),
        ]
        non_faces = [random_patch(self.backdrops, 96, rng) for _ in range(4_000)]
        if start:
            shares.append((self.self_taught, 0.24))
            non_faces += backs_of_heads(self.scenes, 600, rng)
            non_faces += [
                non_face_tile(self.scenes[i].image, np.array([x, y]), side, 96)
                for i, x, y, side in self.mistakes
            ]
        faces, often = mixture(shares)
        before = earlier and Cascade(model, (earlier,))
        batches = LayerBatches(plan, faces, SCHEME.mirror, non_faces, often, 0.9, before)
        checkpoint = self.work / f"{name}.pt"
        return train_layer(
            batches,
            model,
            schedule,
            start and SavedLayer(start, model),
            self.validation,
            checkpoint,
        )

    @stage
    def draft_coarse(self) -> NetworkRegressor:
        return self.layer("draft_coarse", COARSE, Schedule(8_000, batch=96))

    @stage
    def draft_fine(self) -> NetworkRegressor:
        return self.layer("draft_fine", AFTER_COARSE, Schedule(8_000), self.draft_coarse)

    @stage
    def coarse(self) -> NetworkRegressor:
        schedule = Schedule(7_000, batch=128, rate=0.0018, weight_decay=0.05, seed=1)
        return self.layer("coarse", COARSE, schedule, start=self.draft_coarse)

    @stage
    def fine(self) -> NetworkRegressor:
        schedule = Schedule(10_000, batch=112, rate=0.002, weight_decay=0.06, seed=1)
        return self.layer("fine", AFTER_COARSE, schedule, self.coarse, self.draft_fine)

    def model(self) -> Model:
        listed = [
            {name: entry[name] for name in ("name", "use", "terms")} for entry in CARD["data"]
        ]
        cascade = Cascade(self.shape_model, (self.coarse, self.fine))
        return Model(SCHEME, cascade, Detector(self.detector, THRESHOLD), CARD | {"data": listed})


if __name__ == "__main__":
    Recipe.main(__doc__, "open")
