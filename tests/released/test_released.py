"""Files that users saved with a release. Never make these again: mend the loader."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pifa
from pifa.models import METHODS
from pifa.readers.images import read_image
from pifa.storage.archive import FORMAT_VERSION, read_archive

FOLDERS = sorted(Path(__file__).parent.glob("format*"))
ANSWERS = {
    folder / f"{name}.pifa": answer
    for folder in FOLDERS
    for name, answer in json.loads((folder / "answers.json").read_bytes()).items()
}


def test_every_method_of_every_format_is_kept():
    """The present format may lack its folder, which is made when it is released."""
    names = [folder.name for folder in FOLDERS]
    assert names == [f"format{i + 1}" for i in range(max(len(names), FORMAT_VERSION - 1))]
    for folder in FOLDERS:
        kept = {answer["method"] for path, answer in ANSWERS.items() if path.parent == folder}
        assert kept == set(METHODS)


@pytest.mark.parametrize("path", ANSWERS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_gives_the_same_face(path, portrait):
    aligner, answer = pifa.Aligner(path), ANSWERS[path]
    (face,), wanted = aligner(portrait, [answer["box"]]), answer["face"]
    for field in "points_3d", "contour_points", "shape", "visibility", "score":
        np.testing.assert_allclose(getattr(face, field), wanted[field], atol=0.02)
    np.testing.assert_allclose(face.pose.rotation, wanted["pose"]["rotation"], atol=0.002)
    if wanted.get("irises"):
        np.testing.assert_allclose(face.irises, wanted["irises"], atol=0.02)
        assert face.blendshapes == pytest.approx(wanted["blendshapes"], abs=0.002)
    assert len(aligner(portrait)) == 1
    assert aligner.model.method == answer["method"] and "FairFace" in aligner.model.card["terms"]


@pytest.mark.parametrize("path", ANSWERS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_saved_again_it_is_the_same_model_in_the_present_format(path, portrait, tmp_path):
    old = pifa.Aligner(path)
    old.model.save(copy := tmp_path / "copy.pifa")
    written = json.loads(zipfile.Path(copy, "card.json").read_bytes())
    assert written.pop("format_version") == FORMAT_VERSION
    assert written == read_archive(path).card
    assert pifa.Aligner(copy)(portrait)[0].to_dict() == old(portrait)[0].to_dict()


@pytest.mark.parametrize(
    "path",
    [path for path in ANSWERS if "candidate" in ANSWERS[path]],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_a_saved_detector_gives_the_same_candidate(path, portrait):
    turned, wanted = read_image(Image.fromarray(portrait).rotate(40)), ANSWERS[path]["candidate"]
    found = pifa.Model.load(path).detector(turned, min_face=80)
    np.testing.assert_allclose(found.boxes[0], wanted["box"], atol=0.5)
    np.testing.assert_allclose(found.hints["roll"][0], wanted["roll"], atol=0.02)


def test_the_kept_network_of_format_2_has_every_part():
    model = pifa.Model.load(Path(__file__).with_name("format2") / "network.pifa")
    fine = model.cascade.regressors[-1]
    assert fine.local and fine.mirror and fine.close_up and model.detector.verifier
    assert "irises" in fine.outputs and "blendshapes" in fine.outputs


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_saved_shape_model_still_trains(folder, labelled):
    model = pifa.train(labelled, shape_model=folder / "shape.pifa")
    assert len(model.shape_model.basis) == 8 and model.card["measured"]["validation"]["nme"] < 3
