import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnx
import pytest
import torch
from graphs import Graphs
from PIL import Image

import pifa
from pifa.detection.calibration import Calibration, Evidence
from pifa.exporting.assembling import graphs_in
from pifa.exporting.calibration import calibrated_score
from pifa.readers.images import read_image

FORMAT_1 = Path(__file__).parents[1] / "released/format1/network.pifa"
NO_BOXES = np.zeros((0, 4))


def fields_of(face):
    pose = face.pose
    same = "points", "contour_points", "points_3d", "shape", "visibility", "box", "score", "mesh"
    fields = {name: getattr(face, name) for name in same}
    fields |= {"rotation": pose.rotation, "angles": [pose.yaw, pose.pitch, pose.roll]}
    if face.irises is not None:
        fields |= {"irises": face.irises, "gaze": face.gaze.direction}
        fields["blendshapes"] = face.blendshape_weights
    return fields


def assert_alike(found, faces, one_exactly=True):
    """A rounding often tips an int8 network, so each face must be near, and one the very same."""
    assert len(found["score"]) == len(faces) > 0
    worst = []
    for i, face in enumerate(faces):
        side, fields = np.ptp(face.points, axis=0).max(), fields_of(face)
        assert np.abs(found["points"][i] - face.points).mean() < 0.02 * side
        assert found["score"][i] == pytest.approx(face.score, abs=0.1)
        assert (np.isnan(found["mesh"][i]) == np.isnan(face.mesh)).all()
        worst.append(max(np.nanmax(np.abs(found[name][i] - fields[name])) for name in fields))
    assert min(worst) < 0.02 or not one_exactly


def loose_boxes(face, rng, count=60):
    side = np.ptp(face.points, axis=0).max()
    return (face.box + rng.normal(0, 0.08 * side, (count, 4))).round()


@pytest.fixture(scope="module")
def crowd(labelled, faceless_photos):
    """Faces at every quarter turn, beside a clutter without any."""
    faces = [np.rot90(image, i) for i, image in enumerate(labelled[0][:8])]
    return np.vstack(
        [
            np.hstack(faces[:4]),
            np.hstack(faces[4:]),
            np.tile(faceless_photos[0][:200, :400], (1, 2, 1)),
        ]
    )


@pytest.mark.parametrize("zoom", [0.3, 1, 2.5])
def test_a_box_gives_the_aligners_face(graphs, aligner, portrait_path, rng, zoom):
    photo = Image.open(portrait_path).crop((210, 0, 512, 400))  # which cuts a cheek off
    image = np.array(photo.resize([round(zoom * side) for side in photo.size]))
    boxes = loose_boxes(aligner(image)[0], rng)
    found, faces = graphs(image, boxes), aligner(image, boxes)
    assert_alike(found, faces)
    assert set(found) == {*fields_of(faces[0]), "triangles"}
    assert (found["triangles"] == pifa.MESH.triangles).all()


def test_a_box_round_a_face_that_is_upside_down(graphs, aligner, astronaut, rng):
    image = np.rot90(astronaut, 2).copy()
    boxes = loose_boxes(aligner(image)[0], rng)
    assert_alike(graphs(image, boxes), aligner(image, boxes))
    assert np.abs(graphs(image, boxes, [170] * len(boxes))["angles"][:, 2]).min() > 160


def checked_distance(found, wanted, least=0.0):
    """A resized level or a verifier's crop may differ by a rounding, so most are only near.

    This gives the pixels between the nearest pair.
    """
    wanted = wanted[wanted.scores > least]
    apart = np.abs(wanted.boxes[:, None] - found["boxes"]).max(axis=2)
    nearest, sides = apart.argmin(axis=1), wanted.boxes[:, 2] - wanted.boxes[:, 0]
    gaps = apart.min(axis=1) / sides
    assert len(wanted) >= 4 and np.median(gaps) < 0.03 and gaps.max() < 0.2
    np.testing.assert_allclose(found["scores"][nearest], wanted.scores, atol=0.1)
    if wanted.rolls is not None:
        assert np.median(np.abs(found["rolls"][nearest] - wanted.rolls)) < 2
    return apart.min()


@pytest.mark.parametrize("min_face", [14, 20, 40, 57])
def test_the_detector_gives_the_same_candidates(graphs, aligner, crowd, min_face):
    image = crowd[:397, :601].copy()
    wanted = aligner.model.detector(read_image(image), min_face)
    nearest = checked_distance(graphs.candidates(image, min_face), wanted, least=0.7)
    assert nearest < 0.01 or min_face not in (20, 40)  # whose levels are exact


def test_the_two_graphs_find_the_aligners_faces(graphs, aligner, crowd, faceless_photos):
    found, faces = graphs(crowd), aligner(crowd)
    sides = (found["box"][:, 2:] - found["box"][:, :2]).max(axis=1)
    assert len(faces) == 8 and (np.diff(sides) <= 0).all()
    faces.sort(key=lambda face: np.abs(found["box"] - face.box).max(axis=1).argmin())
    assert_alike(found, faces, one_exactly=False)
    for photo in faceless_photos:
        assert len(graphs(photo, min_face=20)["score"]) == len(pifa.Aligner(min_face=20)(photo))


def test_twins_are_dropped_and_a_sure_find_that_cannot_be_aligned_stays(graphs, aligner, astronaut):
    picture = read_image(astronaut)
    candidates = aligner.model.detector(picture, 40)[[0, 0, 0]]
    candidates.boxes[1] += 3
    candidates.boxes[2] = 400, 400, 500, 500
    candidates.scores[2], candidates.hints["yaw"][2] = 0.999, -0.6
    candidates.hints["roll"][2] = np.cos(0.7), np.sin(0.7)
    faces = [sighting.face for sighting in aligner.examine(picture, candidates)]
    sureness = np.linalg.norm(candidates.hints["roll"], axis=1)
    inputs = {
        "boxes": candidates.boxes,
        "rolls": candidates.rolls,
        "hints": np.column_stack([candidates.scores, candidates.hints["yaw"], sureness]),
    }
    inputs = {name: np.float32(values) for name, values in inputs.items()}
    outputs = graphs.aligner.run(graphs.names, inputs | {"image": astronaut})
    found = dict(zip(graphs.names, outputs, strict=True))
    assert len(found["score"]) == len(faces) == 2 and faces[0].irises is None
    assert_alike({name: values[:1] for name, values in found.items()}, faces[:1])
    assert np.isnan(found["irises"][0]).all() and np.isnan(found["blendshapes"][0]).all()


def test_the_score_is_the_calibrations(rng):
    for _ in range(20):
        weights = Calibration(*rng.normal(0, 0.3, len(Calibration._fields)))
        known = *rng.uniform(-0.1, 1.1, 2).clip(0, 1), rng.integers(5), rng.uniform(1, 3000)
        score = calibrated_score(weights, *torch.tensor(known))
        assert float(score) == pytest.approx(weights.score(Evidence.of(*known)), abs=1e-5)


def test_a_fourth_channel_is_passed_over(graphs, pair):
    found, plain = graphs(np.dstack([pair, 255 - pair[..., 0]])), graphs(pair)
    assert len(plain["score"]) == 2 and all((found[name] == plain[name]).all() for name in plain)


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (1, 700), (45, 3), (64, 64)])
def test_no_face_gives_empty_outputs(graphs, size, capfd):
    image = np.zeros((*size, 3), np.uint8)
    for found in (
        graphs(image, NO_BOXES),
        *(graphs(image, min_face=n) for n in (0, 40, 900, np.nan)),
    ):
        assert found["mesh"].shape == (0, 478, 3) and found["score"].shape == (0,)
    assert graphs(image, [(-50, -50, 50, 50)])["score"] < 0.5
    assert not capfd.readouterr().err


def test_a_bad_box_gives_no_face_and_spares_the_others(graphs, portrait):
    good = [170, 160, 360, 335]
    bad = [[5, 5, 5, 5], good[::-1], [np.nan, 0, 9, 9], [0, 0, np.inf, 9]]
    found = graphs(portrait, [*bad, good])
    assert not found["score"][:-1].any() and not found["points"][:-1].any()
    assert (found["points"][-1] == graphs(portrait, [good])["points"]).all()


@pytest.mark.parametrize("name", ["detector", "aligner"])
def test_a_file_is_standard_and_has_the_card(exported, aligner, name, capfd):
    content = (exported / f"{name}.onnx").read_bytes()
    onnx.checker.check_model(model := onnx.load_from_string(content), full_check=True)
    assert {node.domain for graph in graphs_in(model.graph) for node in graph.node} == {""}
    assert [(each.domain, each.version) for each in model.opset_import] == [("", 18)]
    assert str(Path(pifa.__file__).parent).encode() not in content
    metadata = getattr(Graphs(exported), name).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["card"]) == aligner.model.card
    assert metadata["terms"] == aligner.model.card["terms"]
    assert not capfd.readouterr().err


def test_an_own_scheme_with_a_mirror_a_close_up_and_a_verifier(labelled, crowd, rng, tmp_path):
    torch.set_num_threads(1)
    images, points = labelled
    own = points[:, [36, 45, 30, 48, 54, 2, 14, 8]]
    model = pifa.train((images, own), start="open-accurate", steps=2, validation=0)
    assert model.cascade.regressors[1].mirror and model.cascade.regressors[1].close_up
    assert model.detector.verifier
    pifa.export(model, tmp_path)
    aligner, graphs = pifa.Aligner(model), Graphs(tmp_path)
    found, wanted = graphs.candidates(crowd), model.detector(read_image(crowd), 40)
    assert checked_distance(found, wanted) < 0.01 and len(found["scores"]) == len(wanted)
    assert not len(graphs(np.zeros((64, 64, 3), np.uint8))["score"])
    boxes = loose_boxes(pifa.Aligner()(images[0])[0], rng, 200)
    assert_alike(graphs(images[0], boxes), aligner(images[0], boxes))
    metadata = graphs.aligner.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["scheme"])["names"] == list(model.scheme.names)


def test_a_model_of_the_first_release_replaces_older_files(portrait, pair, rng, tmp_path):
    (tmp_path / "aligner.onnx").write_text("older")
    pifa.export(FORMAT_1, tmp_path, min_score=0.2, overwrite=True)
    aligner, graphs = pifa.Aligner(FORMAT_1, min_score=0.2), Graphs(tmp_path)
    boxes = loose_boxes(aligner(portrait)[0], rng)
    assert_alike(found := graphs(portrait, boxes), aligner(portrait, boxes))
    assert not {"irises", "gaze", "blendshapes"} & set(found)
    assert graphs(pair)["score"] == pytest.approx([face.score for face in aligner(pair)], abs=0.05)


@pytest.mark.parametrize("name", ["linear", "fern", "asm"])
def test_other_methods_are_refused(name, tmp_path):
    with pytest.raises(pifa.ModelError, match=f"{name}: only networks .* is {name}"):
        pifa.export(name, tmp_path / "new")
    assert not list(tmp_path.iterdir())


def test_older_files_outlive_a_refusal_and_a_failure(tmp_path, monkeypatch):
    (tmp_path / "aligner.onnx").write_text("older")
    with pytest.raises(pifa.OutputError, match=r"aligner\.onnx: exists"):
        pifa.export("open", tmp_path)
    with pytest.raises(pifa.OutputError, match="cannot be made a folder"):
        pifa.export("open", tmp_path / "aligner.onnx")
    monkeypatch.setattr("pifa.exporting.graphs.detector_graph", lambda *_: b"newer")
    monkeypatch.setattr("pifa.exporting.graphs.aligner_graph", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        pifa.export("open", tmp_path, overwrite=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"aligner.onnx": "older"}
