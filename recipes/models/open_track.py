"""Make `open` and `open-accurate`, only from the sources that open.json lists."""

import json
import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pifa.arrays import Pixels
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.shape_model import ShapeModel
from pifa.models import OPEN_MODEL
from pifa.readers.images import read_image
from pifa.training.data.faces import Faces
from recipes.data.backdrops import clutter, photo_tiles
from recipes.data.blinks import blinking
from recipes.data.datasets import fairface_paths, read_fairface
from recipes.data.glances import glancing
from recipes.data.rendering import Studio
from recipes.data.scenes import Scene, reduced
from recipes.data.whole_head import whole_head
from recipes.labels.landmarker import Landmarker
from recipes.labels.mediapipe_teacher import find_meshes, taught_faces
from recipes.labels.teacher_labels import Labeller
from recipes.labels.visibility import with_real_covers, with_turned_by_rule
from recipes.models.track import CROWD_SIDE, CROWD_WEIGHT, SCENE_SIDE, SCHEME, Track, sharpness
from recipes.training.sampling import chances_of
from recipes.training.stages import stage
from recipes.training.teacher import Teacher
from recipes.training.teacher_training import new_teacher, train_teacher

LABELLED_PHOTOS, BLINKS, GLANCES = 19_000, 4_000, 5_000  # of FairFace's
RENDERED_FACES, VIEWS, CLUTTER = 4_000, 5, 200
# Degrees. Which pitch is level is a convention, and with this one both tracks have the same.
NEUTRAL_PITCH = 2.0
TAUGHT_RENDERS = 7_200  # faces
RENDERED_YAW = 22  # degrees, within which a photo shows both sides of its face
# Each set of whole photos, its files, one in how many of them is used, and whether it has animals.
SCENE_SETS = [
    ("nips", "*.png", 1, True),
    ("flowers", "*/*.jpg", 3, False),
    ("hands", "*/*.JPG", 8, False),
    ("generated", "*/256/*.jpg", 1, False),
    ("dogs", "*/*.jpg", 1, True),
    ("rooms", "????????????????.jpg", 2, False),
]
FAIRFACE_SCENES = 300
TESTED_FAIRFACE = 5_000  # of its validation photos, those up to this number are held out


class OpenTrack(Track):
    name, accurate_name = OPEN_MODEL, f"{OPEN_MODEL}-accurate"
    card = json.loads(Path(__file__).with_name("open.json").read_bytes())

    @stage
    def backdrops(self) -> list[Pixels]:
        tiles = photo_tiles([self.source("kodak"), self.source("clic")])
        rng = np.random.default_rng(0)
        return tiles + [clutter(tiles, rng) for _ in range(CLUTTER)]

    @stage
    def scenes(self) -> list[Scene]:
        def marked(path: Path, has_animals: bool = False) -> Scene:
            return self.marker.by_yunet(reduced(read_image(path).rgb, SCENE_SIDE), has_animals)

        scenes = [*map(self.marker.by_yunet, self.backdrops), *self.london_scenes[::2]]
        scenes += map(marked, fairface_paths(self.source("fairface"))[-FAIRFACE_SCENES:])
        for key, pattern, step, has_animals in SCENE_SETS:
            paths = sorted(self.source(key).glob(pattern))[::step]
            scenes += [marked(path, has_animals) for path in paths]
        for path in sorted(self.source("people").glob("*.jpg")):
            scene = self.marker.by_two_looks(reduced(read_image(path).rgb, CROWD_SIDE))
            scenes.append(scene._replace(weight=CROWD_WEIGHT))
        wide = fairface_paths(self.source("wide_fairface"), "val")
        return scenes + [marked(path) for path in wide if int(path.stem) > TESTED_FAIRFACE]

    # The teacher. It learns from MediaPipe and from renders, and then from itself.

    @stage
    def taught(self) -> Faces:
        paths = fairface_paths(self.source("fairface"))
        images = [*map(read_fairface, paths[: math.ceil(len(paths) * min(self.effort, 1))])]
        meshes = find_meshes(images, Landmarker(self.mediapipe, self.photos))
        return taught_faces(images, meshes, np.load(self.source("to_68")), self.shape_model)

    @stage
    def taught_renders(self) -> Faces:
        renders = self.render(self.taught, TAUGHT_RENDERS)
        return with_turned_by_rule(renders, self.shape_model)

    def teachers_shares(self) -> list[tuple[Faces, float]]:
        blinks = blinking(self.taught, BLINKS, np.random.default_rng(0))
        return [(self.taught, 0.35), (blinks, 0.05), (self.taught_renders, 0.6)]

    @stage
    def first_teacher(self) -> Teacher:
        from safetensors.torch import load_file  # Only this stage needs it.

        teacher = new_teacher(load_file(self.source("dino")), self.shape_model)
        examples = self.examples_of(self.teachers_shares())
        return train_teacher(teacher, examples, self.shape_model, self.run("first_teacher"))

    @stage
    def teacher(self) -> Teacher:
        """Real faces that are turned too far for MediaPipe join in, as the teacher sees them."""
        paths = fairface_paths(self.source("fairface"))
        untaught = np.setdiff1d(range(self.taught.photos.max()), self.taught.photos)
        labeller = Labeller.of(self.first_teacher, self.shape_model, SCHEME.mirror)
        own = labeller.sure(self.rough_fairface([paths[i] for i in untaught]))
        examples = self.examples_of([*self.teachers_shares(), (own, 0.27)])
        run = self.run("self_taught_teacher")
        return train_teacher(self.first_teacher, examples, self.shape_model, run)

    # The students' faces.

    @stage
    def fairface(self) -> Faces:
        rough = self.rough_fairface(fairface_paths(self.source("fairface")))
        return self.labeller.sure(self.most_telling(rough, LABELLED_PHOTOS))

    @cached_property
    def studio(self) -> Studio:
        head = whole_head(self.source("facekit"), self.shape_model)
        return Studio(self.shape_model, head, self.backdrops)

    def render(self, faces: Faces, count: int = RENDERED_FACES, views: int = VIEWS) -> Faces:
        """So many views of each of the sharpest and most expressive faces that look ahead."""
        faces = faces.take(np.flatnonzero(np.abs(faces.projection.yaw) < RENDERED_YAW))
        best = np.argsort(sharpness(faces.images) * chances_of(faces))[-count:]
        return self.studio.turned(faces.take(best), views, np.random.default_rng(0))

    @stage
    def rendered(self) -> Faces:
        return self.render(self.fairface)

    def tight_shares(self) -> list[tuple[Faces, float]]:
        return [(self.fairface, 0.2), (self.rendered, 0.06)]

    def shares(self) -> list[tuple[Faces, float]]:
        real = self.corrected(with_real_covers(self.fairface))
        shares = [
            (real, 0.55),
            (blinking(real, BLINKS, np.random.default_rng(0)), 0.2),
            (glancing(real, GLANCES, np.random.default_rng(0)), 0.2),
            (self.corrected(self.london), 0.035),
            (self.true_portraits, 0.015),
            (self.corrected(self.rendered), 0.42),
        ]
        model = self.shape_model
        return [
            (with_turned_by_rule(_levelled(faces, model), model), share) for faces, share in shares
        ]


def _levelled(faces: Faces, model: ShapeModel) -> Faces:
    """With the heads pitched in their own frame, and their shapes turned back to stay in place."""
    nod = rotation_from_angles(0.0, NEUTRAL_PITCH, 0.0)
    projection = replace(faces.projection, rotation=faces.projection.rotation @ nod)
    shapes = model.shapes(model.coefficients_of(faces.shapes @ nod))
    return faces._replace(projection=projection, shapes=shapes)


if __name__ == "__main__":
    OpenTrack.main(__doc__)
