import json
import logging

import numpy as np
import pytest
from typer.testing import CliRunner

import pifa
from pifa.cli.app import app
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.scheme import Scheme
from pifa.geometry.state import FaceState
from pifa.geometry.surface import surface
from pifa.readers.meshes import read_mesh
from pifa.scans.render import render
from pifa.scans.views import view_box, view_camera
from pifa.storage.locks import locked
from pifa.training.asm import classifiers as asm
from pifa.training.checkpoints import checkpoint_files
from pifa.training.data.placing import extended_model, place_points
from pifa.training.data.symmetry import infer_mirror
from pifa.training.features import presets, run


@pytest.fixture(autouse=True)
def short_plans(monkeypatch):
    monkeypatch.setattr(presets, "_LAYERS", presets._LAYERS[1:6:2])
    monkeypatch.setattr(presets, "_SITES", 16)
    monkeypatch.setattr(presets, "_MAX_STARTS", 20)
    monkeypatch.setattr(presets, "PAPER_FERN_LAYERS", 25)


def own_scheme(points):
    """Eye centres, nose tip, mouth corners, and a point on the forehead."""
    eyes = [points[:, eye].mean(axis=1) for eye in (slice(36, 42), slice(42, 48))]
    forehead = 1.6 * points[:, 27] - 0.6 * points[:, 33]
    return np.stack([*eyes, *points[:, [30, 48, 54]].swapaxes(0, 1), forehead], axis=1)


@pytest.mark.parametrize(
    ("method", "preset", "most"),
    [("linear", "best", 2), ("fern", "best", 2.5), ("linear", "paper", 3), ("fern", "paper", 4)],
)
def test_a_tiny_set_is_learned(labelled, unseen, tmp_path, method, preset, most):
    model = pifa.train(labelled, method, preset=preset)
    model.save(tmp_path / "model.pifa")
    report = pifa.evaluate(tmp_path / "model.pifa", unseen)
    assert report.nme < most and report.found_by_yaw == {"0-30": 100}
    assert report == pifa.evaluate(model, unseen)
    assert (model.method, model.scheme.name) == (method, "ibug68")
    assert model.card["measured"]["validation"]["faces"] == 2
    assert "FairFace" in model.card["terms"] and "Non-commercial" not in model.card["terms"]
    if preset == "paper":
        first, second, *_ = (regressor.outputs for regressor in model.cascade.regressors)
        assert [*first.columns] == ["axes", "translation"]
        assert second.to_card() == [{"name": "coefficients", "size": 30}]


def test_an_own_scheme_with_partial_labels_is_inferred(labelled, unseen, portrait, rng, caplog):
    points = own_scheme(labelled[1])
    points[np.arange(12), rng.integers(6, size=12)] = np.nan
    with caplog.at_level(logging.INFO, "pifa"):
        model = pifa.train((labelled[0], points))
    assert model.scheme.mirror_pairs == ((0, 1), (3, 4)) and "nose_tip" in caplog.text
    assert dict(model.scheme.matches)[2] == 30 and 5 not in dict(model.scheme.matches)
    assert pifa.evaluate(model, (unseen[0], own_scheme(unseen[1]))).nme < 2
    (face,) = pifa.Aligner(model)(portrait)
    assert face.points_3d.shape == face.shape.shape == (6, 3) and face.visibility.min() > 0.5
    assert face.points_3d[:, 2].argmin() == 2


@pytest.mark.parametrize("chosen", [range(68), [36, 39, 45, 30, 48, 54, 19]])
def test_an_asm_learns_any_scheme_and_resumes(labelled, unseen, tmp_path, monkeypatch, chosen):
    monkeypatch.setattr(asm, "_CROPS", (200, 200))
    monkeypatch.setattr(asm, "_STUMPS", 32)
    data, stages = (labelled[0], labelled[1][:, chosen]), []
    pifa.train(data, "asm", checkpoints=tmp_path).save(tmp_path / "asm.pifa")
    report = pifa.evaluate(tmp_path / "asm.pifa", (unseen[0], unseen[1][:, chosen]))
    assert report.nme < 2.5 and report.found_by_yaw == {"0-30": 100}
    again = pifa.train(
        data, "asm", checkpoints=tmp_path, progress=lambda stage, *_: stages.append(stage)
    )
    assert "Training the classifiers" not in stages
    assert pifa.evaluate(again, (unseen[0], unseen[1][:, chosen])) == report


def test_new_points_get_their_place_in_3d_and_the_skins_normal(shape_model, rng):
    skin, normals = surface()
    right = np.linalg.norm(skin - (-42, 8, -15), axis=1).argmin()
    cheeks = np.array([skin[right], skin[right] * (-1, 1, 1)])
    angles = rng.uniform((-30, -15, -20), (30, 15, 20), (40, 3))
    rotations = np.array([rotation_from_angles(*each) for each in angles])
    state = FaceState(np.ones(40), rotations, np.tile((90.0, 80.0), (40, 1)), np.zeros((40, 48)))
    labels = state.project(cheeks) + rng.normal(0, 1, (40, 2, 2))
    placement = place_points(shape_model, state, labels, {})
    model = extended_model(shape_model, placement)
    np.testing.assert_allclose(model.mean[:2], cheeks, atol=2)
    assert model.normals[0] @ normals[right] > 0.95 and not placement.sliding.any()
    assert infer_mirror(model.mean[:2]).tolist() == [1, 0]
    assert infer_mirror(model.mean[[0, 30]]) is None


def test_a_network_is_fine_tuned_to_an_own_scheme(labelled, unseen):
    data = labelled[0], own_scheme(labelled[1])
    model = pifa.train(data, start="default", steps=40)
    assert pifa.evaluate(model, (unseen[0], own_scheme(unseen[1]))).nme < 2.5
    assert pifa.train(data, start=model, steps=2).scheme == model.scheme


def test_fine_tuning_keeps_a_close_up_and_the_expressions(labelled, portrait):
    model = pifa.train((labelled[0], own_scheme(labelled[1])), start="open-accurate", steps=8)
    _, fine = model.cascade.regressors
    assert fine.close_up and fine.mirror
    (old,), (new,) = (pifa.Aligner(each)(portrait) for each in ("open-accurate", model))
    np.testing.assert_allclose(new.irises, old.irises, atol=2)
    assert new.blendshapes == pytest.approx(old.blendshapes, abs=0.15)


def test_fine_tuning_on_frontal_faces_keeps_the_answers_on_profiles(labelled, bust, tmp_path):
    bust[0].export(tmp_path / "head.glb")
    head, before = read_mesh(tmp_path / "head.glb"), pifa.Aligner("open")
    after = pifa.Aligner(pifa.train(labelled, start="open", steps=60, validation=0))
    for yaw in (-80, -65, 65, 80):
        image, _ = render(head, view_camera(np.eye(4), yaw, 0), 256)
        (old,), (new,) = (
            aligner(image, [view_box(bust[1], yaw, 0)]) for aligner in (before, after)
        )
        assert abs(old.pose.yaw - yaw) < 15 and abs(new.pose.yaw - old.pose.yaw) < 3
        assert np.linalg.norm(new.points - old.points, axis=1).mean() < 2.5
        assert new.score > old.score - 0.05


def test_a_network_trains_from_nothing(labelled, unseen):
    model = pifa.train(labelled, "network", steps=120)
    assert model.method == "network" and pifa.evaluate(model, unseen).nme < 5


def test_an_interrupted_run_resumes_and_spares_the_old_model(
    labelled, unseen, write_pts, tmp_path, monkeypatch, caplog
):
    caplog.set_level(logging.INFO, "pifa")
    folder, output, learned = write_pts(tmp_path / "set", *labelled), tmp_path / "m.pifa", []
    output.write_bytes(b"old")
    command = ["train", str(folder), "-o", str(output), "--overwrite"]
    learn = presets.Trainer._learn

    def interrupting(trainer, *arguments):
        learned.append(len(trainer.cascade.regressors))
        if len(learned) == 3:
            raise KeyboardInterrupt
        return learn(trainer, *arguments)

    monkeypatch.setattr(run, "SAVE_EVERY", 0)
    monkeypatch.setattr(presets.Trainer, "_learn", interrupting)
    assert isinstance(CliRunner().invoke(app, command[:-1]).exception, pifa.OutputError)
    assert CliRunner().invoke(app, command).exit_code == 130 and output.read_bytes() == b"old"
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 0 and "held-out faces" in result.stderr
    assert caplog.text.count("Resuming from") == 1 and "not used" not in caplog.text
    assert learned == [0, 1, 2, 2, 3] and sorted(p.name for p in tmp_path.iterdir()) == [
        "m.pifa",
        "set",
    ]
    assert str(tmp_path) not in json.dumps(pifa.Model.load(output).card)
    unbroken, other = (pifa.evaluate(pifa.train(folder, seed=seed), unseen).nme for seed in (0, 1))
    assert pifa.evaluate(output, unseen).nme == pytest.approx(unbroken, abs=1e-4) != other


@pytest.mark.parametrize("command", ["train", "shape-model"])
def test_two_runs_do_not_write_one_output(tmp_path, command):
    with locked(output := tmp_path / "model.pifa"):
        result = CliRunner().invoke(app, [command, str(tmp_path), "-o", str(output)])
    assert isinstance(result.exception, pifa.OutputError) and "another" in str(result.exception)


def test_checkpoints_of_another_run_are_named_and_not_used(tmp_path, caplog):
    first = checkpoint_files(tmp_path, "data", 0)("linear")
    first.touch()
    assert checkpoint_files(tmp_path, "data", 0)("linear") == first and not caplog.text
    assert not checkpoint_files(tmp_path, "data", 1)("linear").exists()
    assert "They are not used" in caplog.text


def test_labels_that_no_face_fits_are_listed_and_left_out(aligner, labelled, rng, caplog):
    points = labelled[1].copy()
    points[3], points[5] = points[3, aligner.model.scheme.mirror], rng.uniform(0, 200, (68, 2))
    points[7], points[9, 30] = points[7] / 200, (3, 3)
    model = pifa.train((labelled[0], points), validation=0)
    for fault in (
        "face 3: left and right are swapped",
        "face 5: no face fits",
        "face 7: the face is only",
        "face 9: nose_tip",
    ):
        assert fault in caplog.text
    assert "21 faces" in model.card["summary"]


def test_bad_labels_and_options_are_refused_before_training(labelled):
    images, points = labelled
    unlabelled = np.where(np.arange(68)[:, None] == 8, np.nan, points)
    swapped = Scheme("swapped", tuple("abcdef"), (), (), ((0, 45), (2, 30)))
    for data, options, fault in (
        ((images[:9], points[:9]), {}, "has 9 faces, and training needs 20"),
        ((images, points[:, :3]), {}, "has 3 points a face"),
        ((images, unlabelled), {"scheme": "ibug68"}, "point chin is never labelled"),
        (labelled, {"scheme": "aflw21"}, "face 0: has 68 points, but aflw21 has 21"),
        ((["gone.jpg", *images[1:]], points), {}, r"face 0: gone\.jpg: No such file"),
        ((images, points / 200), {}, "in pixels"),
        ((images, own_scheme(points) / 200), {}, "in pixels"),
        ((images, points / 2), {}, "do not lie on the faces"),
        (
            (images, own_scheme(points)),
            {"scheme": swapped},
            "matches a to left_eye_outer, but it lies",
        ),
        (labelled, {"method": "forest"}, "method must be one of"),
        (labelled, {"method": "fern", "start": "default"}, "only a network"),
        (labelled, {"start": "linear"}, "only a network"),
        (labelled, {"validation": 2}, "validation must be"),
    ):
        with pytest.raises(pifa.PifaError, match=fault):
            pifa.train(data, **options)


@pytest.mark.parametrize("chosen", [range(68), [36, 45, 30, 48, 54, 8, 2, 14]])
def test_a_shape_model_from_3d_landmarks_trains(
    shape_model, labelled, unseen, tmp_path, rng, chosen
):
    heads = shape_model.shapes(rng.normal(size=(30, 48)))[:, chosen]
    turns = np.array([rotation_from_angles(*rng.uniform(-180, 180, 3)) for _ in heads])
    scans = heads @ turns * (0.001, 0.001, -0.001) + 5  # metres, and left-handed
    np.save(tmp_path / "heads.npy", scans[1:])
    np.savetxt(tmp_path / "head.csv", scans[0], delimiter=",", header="x,y,z", comments="")
    np.savetxt(tmp_path / "junk.txt", rng.normal(size=scans[0].shape))
    command = ["shape-model", str(tmp_path), "-o", str(shapes := tmp_path / "shapes.pifa")]
    if len(chosen) < 68:
        scheme = {"names": [*"abcdefgh"], "matches": [*enumerate(chosen)]}
        (tmp_path / "s.json").write_text(json.dumps(scheme))
        command += ["--scheme", str(tmp_path / "s.json")]
    assert "from 30 heads" in CliRunner().invoke(app, command).stderr

    model = pifa.train((labelled[0], labelled[1][:, chosen]), shape_model=shapes)
    mean = model.shape_model.mean[: len(chosen)]
    np.testing.assert_allclose(
        mean - mean[0], shape_model.mean[chosen] - shape_model.mean[chosen[0]], atol=5
    )
    assert pifa.evaluate(model, (unseen[0], unseen[1][:, chosen])).nme < 2.5
    with pytest.raises(pifa.ModelError, match="only a shape model"):
        pifa.Aligner(shapes)


def test_a_model_inherits_research_terms_only_when_it_is_told_to(labelled):
    tuned, told = (
        pifa.train(labelled, start="open", steps=2),
        pifa.train(labelled, detector="default"),
    )
    free = pifa.Model.load("open")
    assert "non-commercial" not in str(tuned.card).lower()
    assert tuned.detector.network.graph == free.detector.network.graph
    np.testing.assert_array_equal(
        tuned.shape_model.contour_offsets, free.shape_model.contour_offsets
    )
    assert "detector: Non-commercial" in told.card["terms"]
    assert told.detector.network.graph == pifa.Model.load("default").detector.network.graph
