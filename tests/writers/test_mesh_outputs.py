import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
import trimesh
from photos import turned
from PIL import Image

import pifa
from pifa.imaging.picture import Picture
from pifa.sightings import from_candidates
from pifa.writers.textures import texture_of

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture
def face(aligner, astronaut):
    Image.fromarray(astronaut).save("a.png", compress_level=1)
    return aligner(astronaut)[0]


def write(path, faces, format=None, **options):
    with pifa.Writer(path, format, **options) as writer:
        writer.write("a.png", faces)
    return path


@pytest.mark.parametrize("name", ["head.glb", "my head.obj"])
def test_trimesh_reads_a_mesh_with_the_photos_colours(face, astronaut, name):
    painted = astronaut.copy()
    painted[pifa.mask(face, (512, 512), "left_eye")] = 0, 0, 255
    pifa.save_mesh(name, face, painted)
    mesh = trimesh.load_mesh(name, process=False)
    np.testing.assert_allclose(mesh.vertices * (1e3, -1e3, -1e3), face.mesh_shape[:468], atol=0.01)
    assert mesh.is_winding_consistent and mesh.vertex_normals[4, 2] > 0.7
    material = mesh.visual.material
    texture = getattr(material, "baseColorTexture", None) or material.image
    eyes = mesh.visual.uv[[[159, 145], [386, 374]]].mean(axis=1)
    right, left = trimesh.visual.uv_to_color(eyes, texture)
    assert left[2] > 180 > right[2] and left[0] < 80
    with pytest.raises(pifa.OutputError, match="exists"):
        pifa.save_mesh(name, face, astronaut)
    pifa.save_mesh(name, face, astronaut, overwrite=True)
    with pytest.raises(pifa.OptionError, match=r"\.glb or \.obj"):
        pifa.save_mesh("head.stl", face, astronaut)


def test_the_hidden_side_takes_the_colours_of_the_seen_one(face):
    profile, photo = turned(face, 70), np.zeros((512, 512, 3), np.uint8)
    photo[pifa.mask(profile, (512, 512), "left_brow")] = 255
    texture = np.asarray(texture_of(profile, Picture.of(photo)))
    x, y = (len(texture) * pifa.MESH.uv[[105, 52]].mean(axis=0)).astype(int)  # the right brow
    assert texture[y, x, 0] > 150


@pytest.mark.parametrize(
    ("path", "format", "read"),
    [
        ("a.csv", None, pandas.read_csv),
        ("a.parquet", None, pandas.read_parquet),
        ("out", "pts", lambda path: pandas.read_csv(f"{path}/index.csv")),
    ],
)
def test_every_table_has_blendshapes_gaze_and_translation(face, path, format, read):
    plain = replace(face, irises=None, blendshape_weights=None)
    full, lacking = (row for _, row in read(write(path, [face, plain], format)).iterrows())
    cells = full[["jawOpen", "gaze_yaw", "gaze_z", "translation_z", "iris_left_x", "head_y0"]]
    gaze = face.gaze.yaw, face.gaze.direction[2]
    wanted = (
        face.blendshapes["jawOpen"],
        *gaze,
        face.transform[2, 3],
        face.irises[1, 0],
        face.head_box[1],
    )
    np.testing.assert_allclose(cells.astype(float), wanted, atol=0.006)
    assert lacking[["jawOpen", "gaze_yaw"]].isna().all() and lacking.translation_z > 0


@pytest.mark.parametrize("path", ["a.jsonl", "a.csv", "a.parquet"])
@pytest.mark.parametrize("mesh", [False, True])
def test_the_new_fields_come_back(face, path, mesh):
    face.camera = pifa.Camera(900, 910, 200, 300)
    write(path, [face, replace(face, irises=None, blendshape_weights=None)], mesh=mesh)
    read, plain = next(pifa.read_results(path)).faces
    for name in "mesh", "mesh_visibility", "irises", "blendshape_weights", "head_box":
        np.testing.assert_allclose(getattr(read, name), getattr(face, name), atol=0.05)
    np.testing.assert_allclose(read.transform, face.transform, atol=0.2)
    assert read.camera == face.camera and read.gaze.yaw == pytest.approx(face.gaze.yaw, abs=0.3)
    assert plain.gaze is plain.blendshapes is None
    assert (b"mesh_visibility" in Path(path).read_bytes()) == mesh


def test_the_mesh_is_written_on_request(face):
    table = pandas.read_csv(write("a.csv", [face], mesh=True))
    listed = pandas.read_parquet(write("a.parquet", [face], mesh=True)).mesh[0].reshape(-1, 3)
    (line,) = json.loads(Path(write("a.jsonl", [face], mesh=True)).read_text())["faces"]
    in_columns = [[table[f"mesh_{axis}_{i}"][0] for axis in "xyz"] for i in range(478)]
    np.testing.assert_allclose([in_columns, listed, line["mesh"]], [face.mesh] * 3, atol=0.006)
    with pytest.raises(pifa.OptionError, match="cannot hold the mesh"):
        pifa.Writer("a.xml", mesh=True)


def test_openfaces_gaze_is_in_the_cameras_frame(face):
    face.camera = pifa.Camera(500, 500, -100, face.points[:, 1].mean())
    face.gaze = pifa.Gaze.along(np.array([0.0, 0, -1]))
    row = pandas.read_csv(write("a.csv", [face], "openface")).iloc[0]
    to_camera = -face.transform[:3, 3] / np.linalg.norm(face.transform[:3, 3])
    np.testing.assert_allclose([row[f"gaze_1_{axis}"] for axis in "xyz"], to_camera, atol=1e-4)
    assert row.gaze_angle_x == pytest.approx(-np.arctan2(row.pose_Tx, row.pose_Tz), abs=1e-3)
    assert row.mouthSmileLeft == pytest.approx(face.blendshapes["mouthSmileLeft"], abs=1e-4)


def test_live_link_follows_one_person_through_a_gap(face):
    def person(identity, jaw):
        far = pifa.Camera(1e5, 1e5, *face.points.mean(axis=0))
        return replace(
            turned(face, 20), id=identity, blendshape_weights=np.full(51, jaw), camera=far
        )

    frames = (
        [],
        [person(9, 0.8), person(0, 0.1)],
        [person(0, 0.2), person(1, 0.9)],
        [person(1, 0.9)],
        [person(2, 0.3)],
    )
    with pifa.Writer("take.csv", "livelink") as writer:
        for number, faces in enumerate(frames):
            writer.write("a.mp4", faces, size=(512, 512), frame=number, time=3599.92 + number / 25)
    table = pandas.read_csv("take.csv")
    assert table.JawOpen.tolist() == [0, 0.1, 0.2, 0.2, 0.3] and not table.TongueOut.any()
    assert table.shape == (5, 63) and set(table.BlendShapeCount) == {61}
    assert table.columns[[2, 9, 17, 53, 54, 62]].tolist() == [
        "EyeBlinkLeft",
        "EyeBlinkRight",
        "JawRight",
        "TongueOut",
        "HeadYaw",
        "RightEyeRoll",
    ]
    assert table.Timecode[1:4].tolist() == ["00:59:59:57.600", "01:00:00:00.000", "01:00:00:02.400"]
    assert table.HeadYaw[1] == pytest.approx(np.radians(20), abs=0.01)


def test_a_face_that_could_not_be_aligned_has_every_field_and_format(aligner, face, astronaut):
    picture = Picture.of(astronaut)
    candidates = aligner.model.detector(picture, 40, 0.5)[:1]
    candidates.boxes[:] = 400, 400, 440, 440
    (sighting,) = from_candidates(aligner.model, picture, candidates, 0)
    rough = sighting.face
    assert rough.irises is rough.gaze is rough.blendshapes is None
    assert rough.mesh_visibility.max() < 0.2 and np.isfinite(rough.transform).all()
    assert pifa.mask(rough, (512, 512))[420, 420] and rough.head_box[1] < 400
    assert pifa.draw(astronaut, rough, ["mesh", "gaze"]).size == (512, 512)
    for format in "jsonl", "csv", "parquet", "openface", "livelink", "glb", "obj":
        assert Path(write(format, [rough], format)).stat().st_size
    assert pandas.read_csv("openface").drop(columns="error").notna().all(axis=None)
