from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

import pifa
from pifa.cli.app import app
from pifa.geometry.mesh import Mesh, Part
from pifa.geometry.pose import rotation_from_angles
from pifa.model import unpack_shapes
from pifa.readers.meshes import read_mesh
from pifa.scans.estimating import Observations, estimate_points
from pifa.scans.landmarks import landmarks_of
from pifa.scans.marking import output_files
from pifa.scans.orienting import find_head
from pifa.scans.render import BACKGROUND, render
from pifa.scans.views import render_views
from pifa.storage.archive import read_archive


def run(folder, *arguments):
    outputs = ["-o", str(folder / "shapes.pifa"), "--landmarks", str(folder / "marks")]
    return CliRunner().invoke(app, ["shape-model", *map(str, arguments), *outputs])


def marks(folder, name):
    return np.loadtxt(folder / "marks" / f"{name}.landmarks.csv", delimiter=",", skiprows=1)


def test_the_nearest_surface_is_drawn_with_its_depth_and_texture():
    texture = np.array(
        [[(255, 0, 0, 255)] * 8 + [(0, 0, 255, 255)] * 4 + [(0, 0, 0, 0)] * 4], np.uint8
    )
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
    square = np.array([(0, 1, 2), (0, 2, 3)], np.int32)
    both = np.c_[16 * corners - 0.5, 4 * corners[:, 0]]
    green = np.tile(np.float32([0, 200, 0]), (2, 3, 1))
    parts = Part(square, corners[square], texture), Part(square + 4, green, texture)
    mesh = Mesh(np.r_[both, np.c_[16 * corners - 0.5, [9] * 4]], parts)
    image, depths = render(mesh, np.eye(3, 4), 20)
    assert image[5, [2, 10, 14]].argmax(axis=1).tolist() == [0, 2, 1]
    np.testing.assert_allclose(depths[7, :12], (np.arange(12) + 0.5) / 4)
    assert (depths[:16, 13:16] == 9).all() and np.isinf(depths[16:]).all()
    assert (image[:, 16:] == BACKGROUND).all()


def observations(points, rng, noise):
    axes = np.array(
        [
            rotation_from_angles(yaw, pitch, 0.0)
            for yaw in np.arange(-60.0, 61, 20)
            for pitch in (-15.0, 15.0)
        ]
    )
    places = points @ axes.mT + rng.normal(0, noise, (len(axes), len(points), 3))
    return Observations(axes, places, np.zeros((*places.shape[:2], 2)))


def test_points_are_recovered_with_a_third_of_the_observations_wrong(rng):
    points = rng.normal(0, 40, (30, 3))
    seen, wrong = observations(points, rng, 0.5), rng.random((14, 30)) < 0.33
    seen.positions[wrong] += rng.uniform(10, 40, (wrong.sum(), 3))
    seen.positions[1:, 0] = np.nan
    found, agreeing = estimate_points(seen, rng)
    assert np.isnan(found[0]).all() and np.abs(found - points)[1:].max() < 1
    np.testing.assert_array_equal(agreeing[:, 1:], ~wrong[:, 1:])


def test_depth_counts_for_less_on_a_steep_surface(rng):
    seen = observations(np.zeros((2, 3)), rng, 0)
    seen.positions[..., 2], seen.depth_gradients[:, 1] = 1, 6
    flat, steep = np.linalg.norm(estimate_points(seen, rng)[0], axis=1)
    assert flat > 1 and steep < 0.1


@pytest.mark.parametrize(("suffix", "model"), [("obj", "open"), ("glb", "asm"), ("ply", "default")])
def test_one_scan_in_any_frame_gives_landmarks_and_no_model(bust, tmp_path, rng, suffix, model):
    mesh, placing = bust[0].copy(), np.eye(4)
    if suffix == "ply":
        mesh = mesh.subdivide().subdivide()
        mesh.visual = mesh.visual.to_color()
    placing[:3] = 0.001 * np.c_[Rotation.random(rng=rng).as_matrix(), (900, -40, 70)]
    mesh.apply_transform(placing).export(path := tmp_path / f"head.{suffix}")
    assert run(tmp_path, path, "--model", model).exit_code == 0
    errors = 1000 * np.linalg.norm(
        marks(tmp_path, "head") - trimesh.transform_points(bust[1], placing), axis=1
    )
    assert errors[17:].mean() < 4 and not (tmp_path / "shapes.pifa").exists()
    assert Image.open(tmp_path / "marks/head.landmarks.jpg").size == (1536, 512)
    assert "exists" in str(run(tmp_path, path).exception)
    assert "nope: is not a scan" in str(run(tmp_path, path, "nope", "--overwrite").exception)


@pytest.mark.parametrize("written", ["T.PNG", '-s 1 1 1 -o 0 -0.0 0 "t.png"', "C:\\scans\\t.png"])
def test_a_texture_is_found_as_tools_name_it(bust, tmp_path, written):
    bust[0].export(path := tmp_path / "head.obj")
    wanted = read_mesh(path).parts[0].texture
    next(tmp_path.glob("*.png")).rename(tmp_path / "t.png")
    material = next(tmp_path.glob("*.mtl"))
    material.write_text(material.read_text().replace("material_0.png", written))
    np.testing.assert_array_equal(read_mesh(path).parts[0].texture, wanted)
    (tmp_path / "t.png").write_text("junk")
    with pytest.raises(pifa.DataError, match="is damaged"):
        read_mesh(path)


def test_an_obj_may_have_tabs_and_a_comment_in_latin_1(bust, tmp_path):
    bust[0].export(path := tmp_path / "head.obj")
    wanted = read_mesh(path).vertices
    path.write_bytes(b"# Gr\xf6\xdfe\n" + path.read_bytes().replace(b" ", b"\t"))
    np.testing.assert_array_equal(read_mesh(path).vertices, wanted)


def test_scans_of_one_name_get_their_own_outputs():
    tables, _ = zip(
        *output_files([*map(Path, ["d/a/x.ply", "d/b/x.ply", "d/b/x.obj"])], Path("o")), strict=True
    )
    assert [table.as_posix()[:-14] for table in tables] == ["o/a/x", "o/b/x.ply", "o/b/x.obj"]


def test_bad_scans_are_named_and_the_others_make_a_model(
    bust, shape_model, labelled, tmp_path, rng
):
    (scans := tmp_path / "scans").mkdir()
    for i in range(5):
        bust[0].copy().apply_scale(rng.uniform(0.93, 1.07, 3)).export(scans / f"good{i}.glb")
    holed = bust[0].copy()
    holed.update_faces(np.linalg.norm(holed.triangles_center - bust[1][37], axis=1) > 11)
    holed.export(scans / "holed.glb")
    trimesh.PointCloud(bust[0].vertices).export(scans / "cloud.ply")
    trimesh.Trimesh(bust[0].vertices, bust[0].faces).export(scans / "bare.ply")
    ball = trimesh.creation.icosphere()
    ball.visual.vertex_colors = rng.integers(0, 256, (len(ball.vertices), 3))
    ball.export(scans / "ball.ply")
    bust[0].export(scans / "lost.obj")
    next(scans.glob("*.png")).unlink()
    (scans / "junk.glb").write_text("junk")

    result = run(tmp_path, scans)
    for fault in (
        "holed.glb: is left out of the model: the mesh has a hole at right_eye",
        "cloud.ply: the mesh has no faces",
        "bare.ply: the mesh has no texture",
        "ball.ply: no face was found",
        "lost.obj: its texture or material, material_0.png, is missing",
        "junk.glb: ",
        "from 5 heads",
    ):
        assert fault in result.stderr
    assert result.exit_code == 1
    assert "\n,,\n" in (tmp_path / "marks/holed.landmarks.csv").read_text()
    _, model, card = unpack_shapes(read_archive(tmp_path / "shapes.pifa"))
    assert np.linalg.norm(model.mean[17:68] - shape_model.mean[17:68], axis=1).mean() < 5
    assert np.median((model.normals * shape_model.normals).sum(axis=1)) > 0.9
    assert "model-labelled" in card["terms"] and "Non-commercial" not in str(card)
    trained = pifa.train(labelled, shape_model=tmp_path / "shapes.pifa")
    assert trained.card["measured"]["validation"]["nme"] < 3
    assert "FairFace" in trained.card["terms"] and "Non-commercial" not in str(trained.card)


def test_a_shape_model_inherits_the_terms_of_the_model_that_it_is_told_to_use(bust, tmp_path, rng):
    for i in range(5):
        bust[0].copy().apply_scale(rng.uniform(0.93, 1.07, 3)).export(tmp_path / f"{i}.glb")
    assert run(tmp_path, *tmp_path.glob("*.glb"), "--model", "linear").exit_code == 0
    terms = read_archive(tmp_path / "shapes.pifa").card["terms"]
    assert "face finder: MIT" in terms and "model-labelled points: Non-commercial" in terms


def test_a_point_that_floats_above_the_skin_is_put_on_it(aligner, bust, tmp_path):
    bust[0].export(tmp_path / "head.glb")
    renders = render_views(read_mesh(tmp_path / "head.glb"), np.eye(4))
    floating, on_nose = bust[1].copy(), 30
    floating[on_nose, 2] -= 7
    in_views = floating @ renders.cameras[:, :2, :3].mT + renders.cameras[:, None, :2, 3]
    found = landmarks_of(renders, in_views, np.eye(4), aligner)
    assert np.linalg.norm(found.points[on_nose] - bust[1][on_nose]) < 3
    assert "nose" not in (found.fault or "")


def test_a_picture_of_a_face_does_not_beat_the_head(aligner, bust, tmp_path):
    poster = bust[0].copy().apply_scale((1.2, 1.2, 0.05)).apply_translation((260, 0, 0))
    trimesh.Scene([poster, bust[0]]).export(tmp_path / "both.glb")
    head = find_head(read_mesh(tmp_path / "both.glb"), aligner)
    np.testing.assert_allclose(head[:3, 3], 0, atol=10)
