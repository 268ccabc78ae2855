"""Make `default` and `accurate`, from the sources of research.json and all of the open track's."""

import copy
import json
import zipfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from pifa.arrays import Pixels
from pifa.readers.images import read_image
from pifa.training.data.faces import Faces
from pifa.training.data.guessing import guess
from recipes.data.blinks import blinking
from recipes.data.datasets import fairface_paths, read_zipped
from recipes.data.glances import glancing
from recipes.data.scenes import HELD_OUT_FOLDER, Scene, reduced
from recipes.data.wider import wider_photos
from recipes.labels.crowds import crowd_scenes
from recipes.labels.fitted import FittedSet
from recipes.labels.marking import faces_in
from recipes.labels.mixing import mixed
from recipes.labels.refitted import relabelled_faces
from recipes.labels.visibility import without_beards
from recipes.models.open_track import OpenTrack
from recipes.models.track import CROWD_WEIGHT, SCENE_SIDE, SCHEME, Track
from recipes.training.stages import stage
from recipes.training.teacher import Teacher
from recipes.training.teacher_training import train_teacher

CARD = json.loads(Path(__file__).with_name("research.json").read_bytes())
# Each set of whole photos, its files, one in how many of them is used, and whether it has animals.
SCENE_SETS = [
    ("imagen", "*.jpg", 1, False),
    ("things", "*/*.jpg", 6, True),
    ("web", "*.jpg", 2, False),
    ("pets", "*.jpg", 1, True),
]
ANIMALS = "n01", "n020", "n021", "n022", "n023", "n024", "n025", "n026"  # WordNet's ranges
TESTED_PETS = "imagenet/n02085620", "imagenet/n02130309"  # the range of names that is held out
SMALLEST_LABELLED = 34  # pixels
FAIRFACE_PHOTOS, LABELLED_PHOTOS = 20_000, 4_500  # that are looked through, and chosen
WILD_FACES, EXPRESSIONS, BLINKS, GLANCES = 3_000, 1_500, 4_000, 5_000
TEACHERS_SAY = 0.55  # its share in the labels of the faces that people have marked too
PROFILE_YAW = 45  # degrees, from which real faces with a sure pose are scarce
EXPRESSION_BOX = 0.0, 14.0, 100.0, 110.0  # where RAF-DB's crops have their face


class ResearchTrack(Track):
    name, accurate_name = "default", "accurate"
    card = CARD | {"data": CARD["data"] + OpenTrack.card["data"]}

    @cached_property
    def open_track(self) -> OpenTrack:
        return OpenTrack(self.data, self.photos, self.work, self.mediapipe, self.effort, self.anew)

    @stage
    def scenes(self) -> list[Scene]:
        crowds = crowd_scenes(self.source("crowds"), self.marker)
        return [*self._wider_scenes(), *crowds, *self._everyday_scenes()]

    def _wider_scenes(self) -> Iterator[Scene]:
        for photo in wider_photos(self.data, self.photos, "train"):
            scene = self.marker.by_boxes(read_image(photo.path).rgb, photo.boxes, photo.is_valid)
            yield scene._replace(weight=CROWD_WEIGHT)

    def _everyday_scenes(self) -> Iterator[Scene]:
        def marked(name: str, image: Pixels, has_animals: bool = False) -> Scene:
            has_animals = has_animals or name.startswith(ANIMALS)
            return self.marker.by_yunet(reduced(image, SCENE_SIDE), has_animals)

        archive, (first_pet, last_pet) = zipfile.ZipFile(self.source("everyday")), TESTED_PETS
        for name in archive.namelist():
            is_held_out = name.startswith(HELD_OUT_FOLDER) or first_pet <= name < last_pet
            if name.endswith(".webp") and not is_held_out:
                yield marked(Path(name).name, read_zipped(archive, name))
        for key, pattern, step, has_animals in SCENE_SETS:
            for path in sorted(self.source(key).glob(pattern))[::step]:
                yield marked(path.name, read_image(path).rgb, has_animals)

    @stage
    def teacher(self) -> Teacher:
        """The open track's goes on with people's labels. MediaPipe's still give the expressions."""
        marked, taught = self.fitted.training, self.open_track.taught
        expressions = _posed(taught)._replace(irises=taught.irises)
        shares = [
            (without_beards(marked), 0.76),
            (blinking(marked, BLINKS, np.random.default_rng(0)), 0.03),
            (expressions, 0.1),
            (self.profiles, 0.11),
        ]
        teacher, examples = copy.deepcopy(self.open_track.teacher), self.examples_of(shares)
        return train_teacher(teacher, examples, self.shape_model, self.run("research_teacher"))

    @stage
    def fitted(self) -> FittedSet:
        """AFLW and 300-W, with the labels that people gave them."""
        return relabelled_faces(self.data, self.guide.cascade, SCHEME)

    @stage
    def second_opinions(self) -> Faces:
        """The same training faces, as the teacher sees them."""
        return self.labeller.look(self.fitted.training).faces

    @stage
    def fairface(self) -> Faces:
        rough = self.rough_fairface(fairface_paths(self.source("fairface"))[:FAIRFACE_PHOTOS])
        return self.labeller.sure(self.most_telling(rough, LABELLED_PHOTOS))

    @stage
    def wild(self) -> Faces:
        """Faces from the scenes, and strong expressions."""
        cascade = self.guide.cascade
        in_scenes = faces_in(self.scenes, cascade, SMALLEST_LABELLED)
        crops = [read_image(p).rgb for p in sorted(self.source("expressions").glob("*/*.jpg"))]
        expressions = guess(cascade, crops, np.tile(EXPRESSION_BOX, (len(crops), 1))).faces
        chosen = (
            self.most_telling(in_scenes, WILD_FACES),
            self.most_telling(expressions, EXPRESSIONS),
        )
        return self.labeller.sure(Faces.concatenate(chosen))

    @cached_property
    def profiles(self) -> Faces:
        """The open track's renders, for their exact pose."""
        faces = self.open_track.rendered
        return _posed(faces.take(np.flatnonzero(np.abs(faces.projection.yaw) > PROFILE_YAW)))

    def shares(self) -> list[tuple[Faces, float]]:
        marked = self.corrected(mixed(self.fitted.training, self.second_opinions, TEACHERS_SAY))
        fairface, rng = self.corrected(self.fairface), np.random.default_rng(0)
        real = Faces.concatenate([marked, fairface])
        shares = [
            (marked, 0.6),
            (fairface, 0.12),
            (self.corrected(self.wild), 0.15),
            (blinking(real, BLINKS, rng), 0.17),
            (glancing(real, GLANCES, rng), 0.17),
            (self.corrected(self.london), 0.03),
            (self.true_portraits, 0.015),
            (self.profiles, 0.1),
        ]
        return [(without_beards(faces), share) for faces, share in shares]

    def detectors_scenes(self) -> list[Scene]:
        return self.learned_scenes + self.open_track.learned_scenes

    def tight_shares(self) -> list[tuple[Faces, float]]:
        return [(self.fitted.training, 0.12), (self.fairface, 0.03)]

    def all_non_faces(self) -> list[Pixels]:
        return self.non_faces + self.open_track.non_faces[::2]


def _posed(faces: Faces) -> Faces:
    """Faces of the open track, without their contour points, which have another convention."""
    posed = Faces.unlabelled(faces.images, faces.projection, faces.shapes, len(SCHEME))
    return posed._replace(blendshapes=faces.blendshapes)


if __name__ == "__main__":
    ResearchTrack.main(__doc__)
