import io
import json
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import onnx
import pytest

import pifa
from pifa.models import shipped_models
from pifa.storage import archive

DEFAULT = shipped_models()["default"]


def members(model="default"):
    with zipfile.ZipFile(shipped_models()[model]) as file:
        return {name: file.read(name) for name in file.namelist()}


def write_changed(path, name, content, model="default"):
    with zipfile.ZipFile(path, "w") as file:
        for member, data in (members(model) | {name: content}).items():
            if data is not None:
                file.writestr(member, data)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def card(**changes):
    return json.dumps(json.loads(members()["card.json"]) | changes)


@pytest.mark.parametrize("name", shipped_models())
def test_a_saved_model_is_the_same_model(name, portrait, tmp_path):
    aligner = pifa.Aligner(name)
    aligner.model.save(tmp_path / "copy.pifa")
    copy = pifa.Aligner(tmp_path / "copy.pifa")
    np.testing.assert_array_equal(copy(portrait)[0].points_3d, aligner(portrait)[0].points_3d)
    assert copy.model.card == aligner.model.card
    assert copy.model.scheme == aligner.model.scheme


@pytest.mark.parametrize("path", shipped_models().values(), ids=shipped_models())
def test_shipped_models_are_small_and_have_a_card(path):
    assert path.stat().st_size < 2.5e6
    wanted = {"method", "scheme", "detector", "data", "terms", "command", "measured"}
    assert wanted <= set(archive.read_archive(path).card)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("layer1.onnx", None, "has no 'layer1'"),
        ("layer0.onnx", b"junk", "damaged"),
        ("layer0.onnx", members()["detector.onnx"], "a network gives"),
        ("detector.onnx", members()["layer0.onnx"], "a network gives"),
        ("paths.npy", npy(np.full((68, 7), 9999)), "paths holds an index that is out of range"),
        ("basis.npy", npy(np.zeros((48, 5, 3), np.float32)), "basis"),
        ("normals.npy", npy(np.full((68, 3), np.nan)), "normals"),
        ("mean.npy", npy(np.array([print], object)), "pickle"),
        ("card.json", "{", "damaged"),
        ("card.json", card(format_version=3), "newer pifa"),
        ("card.json", card(layers=[]), "no layers"),
        ("card.json", card().replace('"size": 40', '"size": 1000000000'), "out of range"),
        ("card.json", card().replace('"aligner": ', '"aligner": 1e999, "other": '), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_damaged_member_is_named(tmp_path, name, content, cause):
    write_changed(tmp_path / "bad.pifa", name, content)
    with pytest.raises(pifa.ModelError, match=rf"bad\.pifa: .*{cause}"):
        pifa.Aligner(tmp_path / "bad.pifa")


@pytest.mark.parametrize(
    ("model", "name", "change"),
    [
        ("default", "layer1.local.weights", lambda weights: weights[:, :, 1:]),
        ("default", "layer1.local.scales", lambda scales: scales[1:]),
        ("default", "layer1.local.expressions", lambda cues: np.vstack([cues, cues])),
        ("accurate", "layer1.close_up.weights", lambda weights: weights[1:]),
        ("accurate", "layer1.mirror.landmarks", lambda twins: twins + 1),
        ("accurate", "layer1.mirror.landmarks", lambda twins: twins * 0),
        ("linear", "layer0.hog.sites", lambda sites: sites + 60),
        ("linear", "layer0.hog.sites", lambda sites: sites[1:]),
        ("linear", "layer2.linear.weights", lambda weights: weights[:, 1:]),
        ("linear", "layer2.linear.bias", lambda bias: bias * np.nan),
        ("linear", "start_rotation", lambda rotation: rotation[:2]),
        ("asm", "views.stumps", lambda stumps: stumps + 9000),
        ("asm", "views.owners", lambda owners: owners + 30),
        ("asm", "views.sizes", lambda sizes: sizes // 4),
        ("asm", "views.bases", lambda bases: bases[:, :, 1:]),
        ("fern", "layer1.ferns.pairs", lambda pairs: pairs + 3000),
        ("fern", "layer1.ferns.zones", lambda zones: zones + 1),
        ("fern", "layer1.ferns.leaves", lambda leaves: leaves[:, :, :16]),
        ("fern", "layer1.ferns.thresholds", lambda thresholds: thresholds[:, 1:]),
    ],
)
def test_arrays_that_a_kernel_would_read_past_are_refused(tmp_path, model, name, change):
    array = np.load(io.BytesIO(members(model)[f"{name}.npy"]))
    write_changed(tmp_path / "bad.pifa", f"{name}.npy", npy(change(array)), model)
    with pytest.raises(pifa.ModelError, match=r"bad\.pifa: damaged"):
        pifa.Aligner(tmp_path / "bad.pifa")


def test_format_1_gets_its_outputs_listed():
    card = archive.read_archive(Path(__file__).parents[1] / "released/format1/network.pifa").card
    coarse, fine, detector = (
        {output["name"]: output["size"] for output in part["outputs"]}
        for part in (*card["layers"], card["detector"])
    )
    assert coarse == {"axes": 6, "translation": 2, "score": 1, "coefficients": 48}
    assert fine == coarse | {"move": 136, "turned": 68, "covered": 68}
    assert detector == {"score": 1, "offset": 2, "log_side": 1, "yaw": 1}
    assert [layer["network"]["reach"] for layer in card["layers"]] == [None, 0.07]


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("layer", lambda listed: [*listed, {"name": "aura", "size": 1}], "'aura'.*newer pifa"),
        ("layer", lambda listed: [*listed[:-1], {"name": "blendshapes", "size": 50}], "sizes"),
        ("layer", lambda listed: [*listed, listed[0]], "sizes"),
        ("layer", lambda listed: listed[:-1], "a network gives"),
        ("layer", lambda listed: listed[1:], "the whole pose"),
        ("detector", lambda listed: listed[1:], "a box and a score"),
        ("detector", lambda listed: listed[:-1], "a network gives"),
    ],
)
def test_outputs_that_do_not_suit_the_network_are_refused(tmp_path, part, change, cause):
    content = archive.read_archive(DEFAULT)
    entry = content.card["layers"][1] if part == "layer" else content.card["detector"]
    entry["outputs"] = change(entry["outputs"])
    archive.write_archive(tmp_path / "bad.pifa", content)
    with pytest.raises(pifa.ModelError, match=rf"bad\.pifa: .*{cause}"):
        pifa.Aligner(tmp_path / "bad.pifa")


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (("layers", 1, "network", "reach"), np.nan),
        (("layers", 1, "network", "close_up_size"), 10**6),
        (("detector", "calibration", "detector"), 0),
        (("detector", "verifier", "size"), 64),
        (("detector", "verifier", "zoom"), -1),
    ],
)
def test_a_setting_that_is_out_of_range_is_refused(tmp_path, place, value):
    content = archive.read_archive(Path(__file__).parents[1] / "released/format2/network.pifa")
    reduce(getitem, place[:-1], content.card)[place[-1]] = value
    archive.write_archive(tmp_path / "bad.pifa", content)
    with pytest.raises(pifa.ModelError, match=r"bad\.pifa: damaged"):
        pifa.Aligner(tmp_path / "bad.pifa")


def test_truncated_and_corrupted_files_are_refused(tmp_path, rng):
    whole = DEFAULT.read_bytes()
    for at in [0, *rng.integers(10_000, len(whole) - 2_000, 6)]:
        for content in (whole[:at], whole[:at] + bytes(200) + whole[at + 200 :]):
            (tmp_path / "bad.pifa").write_bytes(content)
            with pytest.raises(pifa.ModelError, match=r"bad\.pifa: damaged"):
                pifa.Aligner(tmp_path / "bad.pifa")


def test_a_graph_cannot_read_files_outside_the_archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = onnx.load_from_string(members()["detector.onnx"])
    onnx.save(graph, "graph.onnx", save_as_external_data=True, location="outside.bin")
    write_changed(tmp_path / "bad.pifa", "detector.onnx", (tmp_path / "graph.onnx").read_bytes())
    with pytest.raises(pifa.ModelError, match="an outside file"):
        pifa.Aligner("bad.pifa")


def test_an_oversized_archive_is_refused(monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(pifa.ModelError, match="limit"):
        pifa.Aligner()


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(pifa.ModelError, match=r"best: no such file.*default"):
        pifa.Aligner("best")


def test_a_failed_save_leaves_nothing_behind(aligner, tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(pifa.OutputError, match="taken"):
        aligner.model.save(tmp_path / "taken")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
