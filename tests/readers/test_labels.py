import json
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from scipy.io import savemat

import pifa
from pifa.readers.schemes import read_scheme

POINTS = np.array([[30.0, 40], [60, 41], [45, 55], [35, 70], [55, 71]])
PTS = "version: 1\nn_points: 5\n{\n31 41\n61 42\n46 56\n36 71\n56 72\n}\n"


@pytest.fixture
def folder(tmp_path):
    Image.new("RGB", (100, 90)).save(tmp_path / "a.jpg")
    return tmp_path


def xml(parts, file="a.jpg", head=""):
    rows = "".join(f"<part name='{name}' x='{x}' y='{y}'/>\n" for name, x, y in parts)
    box = f"<box top='30' left='20' width='51' height='50'>\n{rows}</box>"
    image = f"<image file='{file}'>\n{box}</image>"
    return f"<?xml version='1.0'?>{head}\n<dataset><images>\n{image}</images></dataset>"


def coco(keypoints=(30, 40, 2, 60, 41, 1, 0, 0, 0), **image):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "a.jpg", "width": 100, "height": 90} | image],
            "annotations": [
                {
                    "id": 3,
                    "image_id": 7,
                    "category_id": 1,
                    "keypoints": keypoints,
                    "bbox": [20, 30, 50, 49],
                },
                {"id": 4, "image_id": 7, "category_id": 1, "keypoints": [0] * 9, "iscrowd": 1},
            ],
            "categories": [{"id": 1, "keypoints": ["a", "b", "c"]}, {"id": 2, "name": "cat"}],
        }
    )


@pytest.mark.parametrize(
    "text",
    [
        PTS,
        "\ufeff" + PTS.replace("\n", "\r\n"),
        PTS.replace(" ", "\t").replace("\n", " \n\n").upper(),
        "My face\n" + PTS.replace("1 4", "1;4"),
        PTS[PTS.index("31") : -2].replace(" ", ", "),
    ],
)
def test_pts_as_people_save_it_is_made_0_based(folder, text):
    (folder / "A.PTS").write_bytes(text.encode())
    (folder / "._A.pts").write_bytes(b"\0\5")
    labels = pifa.read_labels(folder)
    np.testing.assert_array_equal(labels.points, [POINTS])
    assert labels.images == [folder / "a.jpg"] and np.isnan(labels.boxes).all()


def test_pts_in_a_zip_or_beside_an_images_folder(folder, tmp_path_factory):
    (folder / "labels").mkdir()
    for name in "a_1.pts", "a_2.pts":
        (folder / "labels" / name).write_text(PTS)
    zipped = shutil.make_archive(tmp_path_factory.mktemp("zip") / "set", "zip", folder)
    for labels in map(pifa.read_labels, (folder, zipped, folder / "labels"), (None, None, folder)):
        ((pixels, faces),) = labels.photos()
        assert pixels.shape == (90, 100, 3) and faces == [0, 1]


def test_merl_ravs_hidden_points(folder):
    (folder / "a.pts").write_text(PTS.replace("31 41", "-1 -1").replace("61 42", "-61 -42"))
    labels = pifa.read_labels(folder)
    np.testing.assert_array_equal(labels.points[0, :2], [(np.nan, np.nan), (60, 41)])
    assert labels.visible[0].tolist() == [0, 0, 1, 1, 1]


def test_a_point_past_the_images_corner_is_not_a_covered_one(folder):
    (folder / "a.pts").write_text("-4 -3\n20 -2\n8 9\n-2 25\n19 26\n")
    assert pifa.read_labels(folder).points[0, 0].tolist() == [-5, -4]


def test_every_fault_in_a_folder_is_named_at_once(folder):
    texts = {
        "a_1": PTS,
        "a_2": PTS,
        "a_3": PTS.replace("46 56", "46 oops"),
        "a_4": PTS.replace("46 56\n", ""),
        "a_5": PTS.replace("46 56\n", "").replace(": 5", ": 4"),
        "a_6": PTS.replace("46 56", "46,5 56,5"),
        "a_7": "",
        "b": PTS,
    }
    for name, text in texts.items():
        (folder / f"{name}.pts").write_text(text)
    with pytest.raises(pifa.DataError) as caught:
        pifa.read_labels(folder)
    for fault in (
        "a_3.pts: a value on line 6 is 'oops', not a number",
        "a_4.pts: has 4 points, but its header says 5",
        "a_5.pts: has 4 points, but most have 5",
        "a_6.pts: line 6, '46,5 56,5', has 4 numbers",
        "a_7.pts: holds no points",
        "b.pts: its image, such as b.jpg, is missing",
    ):
        assert fault in str(caught.value)


@pytest.mark.parametrize("file", ["a.jpg", ".\\a.jpg", "C:\\Users\\me\\a.jpg", "/home/me/a.jpg"])
def test_dlib_xml(folder, file):
    (folder / "set.xml").write_text(xml([("10", 55, 71), ("2", 60, 41), ("00", 30, 40)], file))
    labels = pifa.read_labels(folder / "set.xml")
    np.testing.assert_array_equal(labels.points[0], POINTS[[0, 1, 4]])
    assert labels.boxes.tolist() == [[20, 30, 70, 79]] and labels.images == [folder / "a.jpg"]


def test_a_gap_in_dlibs_numbers_is_a_missing_point(folder):
    (folder / "set.xml").write_text(xml([(f"{i:02}", i, 1) for i in range(68) if i != 8]))
    (points,) = pifa.read_labels(folder / "set.xml").points
    assert np.isnan(points[8]).all() and points[67, 0] == 67


def test_a_photo_of_the_same_name_elsewhere_does_not_stand_in(folder):
    (folder / "train").mkdir()
    shutil.copy(folder / "a.jpg", folder / "train/b.jpg")
    (folder / "train/a.pts").write_text(PTS)
    with pytest.raises(pifa.DataError, match=r"a\.jpg, is missing"):
        pifa.read_labels(folder)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_dlibs_points_follow_the_exif_rotation(folder, orientation):
    image, exif = Image.new("L", (100, 90)), Image.Exif()
    image.putpixel((30, 40), 255)
    exif[ExifTags.Base.Orientation] = orientation
    image.save(folder / "a.png", exif=exif)
    (folder / "set.xml").write_text(xml([("0", 30, 40)], "a.png"))
    labels = pifa.read_labels(folder / "set.xml")
    x, y = labels.points[0, 0].astype(int)
    assert ImageOps.exif_transpose(Image.open(folder / "a.png")).getpixel((x, y)) == 255
    assert (labels.boxes[0, :2] < (x, y)).all() and (labels.boxes[0, 2:] > (x, y)).all()


def test_dlib_xml_may_have_a_raw_ampersand(folder):
    (folder / "a.jpg").rename(photo := folder / "Tom & R&D;.jpg")
    for written in photo.name, photo.name.replace("&", "&amp;"):
        (folder / "set.xml").write_text(xml([("0", 30, 40)], written))
        assert pifa.read_labels(folder / "set.xml").images == [photo]


def test_coco_with_no_visible_point_says_nothing_of_visibility(folder):
    (folder / "set.json").write_text(coco((30, 40, 1, 60, 41, 1, 0, 0, 0)))
    labels = pifa.read_labels(folder / "set.json")
    np.testing.assert_array_equal(labels.points, [[(30, 40), (60, 41), (np.nan, np.nan)]])
    assert np.isnan(labels.visible).all()


def test_coco_numbers_may_be_text(folder):
    document = json.loads(coco())
    document["annotations"] = json.loads(coco(), parse_int=str)["annotations"]
    document["images"][0] |= {"width": "100", "height": "90"}
    (folder / "set.json").write_text(json.dumps(document))
    labels = pifa.read_labels(folder / "set.json")
    np.testing.assert_array_equal(labels.points, [[(30, 40), (60, 41), (np.nan, np.nan)]])
    assert labels.boxes.tolist() == [[20, 30, 70, 79]] and labels.names == ("a", "b", "c")


def test_cvats_export_is_read_as_it_comes(tmp_path):
    task = tmp_path / "task"
    (task / "annotations").mkdir(parents=True)
    for subset, shade in ("Train", 10), ("Validation", 200):
        (task / "images" / subset).mkdir(parents=True)
        Image.new("L", (100, 90), shade).save(task / "images" / subset / "a.jpg")
        (task / f"annotations/person_keypoints_{subset}.json").write_text(coco())
    for source, images, shades in (
        (task / "annotations/person_keypoints_Validation.json", None, [200]),
        (task, None, [10, 200]),
        (shutil.make_archive(tmp_path / "flat", "zip", task), None, [10, 200]),
        (shutil.make_archive(tmp_path / "nested", "zip", tmp_path, "task"), None, [10, 200]),
        (tmp_path / "flat.zip", task / "images", [10, 200]),
    ):
        labels = pifa.read_labels(source, images)
        assert [pixels[0, 0, 0] for pixels, _ in labels.photos()] == shades
        assert labels.points[:, 1].tolist() == [[60, 41]] * len(shades)


def test_coco(folder):
    (folder / "set.json").write_text(coco(), encoding="utf-8-sig")
    labels = pifa.read_labels(folder / "set.json")
    np.testing.assert_array_equal(labels.points, [[(30, 40), (60, 41), (np.nan, np.nan)]])
    np.testing.assert_array_equal(labels.visible, [[1, 0, np.nan]])
    assert labels.boxes.tolist() == [[20, 30, 70, 79]]
    assert labels.in_order(("b", "a", "c")).points[0, 0].tolist() == [60, 41]
    with pytest.raises(pifa.DataError, match="has a in another place, and no c"):
        labels.in_order(("b", "a", "d"))


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        (
            "s.xml",
            xml([("0", "x", 1)]),
            "s.xml, the box on line 4: x of part 0 is 'x', not a number",
        ),
        ("s.xml", xml([("0", 1, 1)], "b.jpg"), r"line 4: the image .*b\.jpg is missing"),
        ("s.xml", xml([("0", 1, 1), ("0", 2, 2)]), "two parts of one name"),
        ("s.xml", xml([("0", 1, 1)])[:-9], "s.xml: .*line 6"),
        ("s.xml", xml([], head="<!DOCTYPE d [<!ENTITY e SYSTEM 'a.jpg'>]>"), "XML entity"),
        ("s.xml", xml([]), "no labelled points"),
        ("s.json", coco([1, 2, 2]), "annotation 3: has 3 keypoint values"),
        ("s.json", coco([1, "two", 2] * 3), r"annotation 3: keypoints\[1\] is 'two'"),
        ("s.json", coco(width=200), r"was labelled on \(200, 90\) pixels"),
        ("s.json", coco(id=8), "image_id, 7, is not among"),
        ("s.json", "[]", "not COCO keypoints"),
        ("s.json", "[" * 100_000, r"s\.json: .*100 levels"),
        ("s.csv", "", "is not a folder or zip"),
    ],
    ids=range(13),
)
def test_faults_name_the_file_and_the_item(folder, name, text, fault):
    (folder / name).write_text(text)
    with pytest.raises(pifa.DataError, match=fault):
        pifa.read_labels(folder / name)


def test_300w_lp_takes_each_turned_copys_own_points(tmp_path, rng):
    points, tmp_path = rng.uniform(0, 90, (2, 68, 2)), tmp_path / "Code" / "300W_LP"
    for below in "AFW", "AFW_Flip", "Code", "landmarks/AFW":
        (tmp_path / below).mkdir(parents=True)
    savemat(tmp_path / "Code/Model.mat", {"mu": 1})
    for i in range(2):
        for below in "AFW", "AFW_Flip":
            Image.new("RGB", (9, 9)).save(tmp_path / f"{below}/AFW_5_1_{i}.jpg")
            savemat(
                tmp_path / f"{below}/AFW_5_1_{i}.mat",
                {"pt2d": points[0].T, "Pose_Para": np.zeros(7)},
            )
        savemat(tmp_path / f"landmarks/AFW/AFW_5_1_{i}_pts.mat", {"pts_3d": points[i]})
    for root in tmp_path, tmp_path / "AFW":
        labels = pifa.read_labels(root)
        np.testing.assert_array_equal(labels.points, points)
        assert labels.groups[0] == labels.groups[1] and labels.images[1].parent.name == "AFW"


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        ((["a", "b"], [POINTS]), r"points must be \(2, N, 2\)"),
        ((["a", "b"], [POINTS, POINTS[1:]]), "points must be"),
        ((["a"], [POINTS * np.inf]), "face 0: a point lies far outside"),
        ((["a"], [POINTS], [(5, 5, 1, 9)]), "face 0: the box is empty"),
        (7, "data must be a path"),
    ],
)
def test_bad_arrays(data, fault):
    with pytest.raises(pifa.DataError, match=fault):
        pifa.read_labels(data)


def test_a_scheme_file_names_points_by_name_or_index(tmp_path):
    fields = {
        "names": ["r", "l", "n"],
        "mirror_pairs": [["r", 1]],
        "matches": {"n": "nose_tip", "r": 36},
    }
    (path := tmp_path / "mine.json").write_text(json.dumps(fields))
    scheme = read_scheme(path)
    assert (scheme.name, scheme.mirror.tolist(), scheme.matches) == (
        "mine",
        [1, 0, 2],
        ((2, 30), (0, 36)),
    )
    for change, fault in (
        ({"matches": {"n": "snout"}}, "'snout', which is not among .*nose_tip"),
        ({"mirrors": []}, "the key 'mirrors'"),
        ({"names": ["r", "r", "n"]}, "named twice"),
    ):
        path.write_text(json.dumps(fields | change))
        with pytest.raises(pifa.DataError, match=rf"mine\.json: .*{fault}"):
            read_scheme(path)
