from dataclasses import replace

import numpy as np
import pytest
import torch

import pifa
from pifa.outputs import LANDMARKS, LAYER_OUTPUTS, XY, Kind, Output, Outputs
from pifa.storage.network import Network
from pifa.training.networks import int8
from pifa.training.networks.convnet import Scaling

FORMAT_1 = "axes", "translation", "score", "coefficients", "move", "turned", "covered"


def test_neighbours_with_the_same_first_axis_are_interleaved():
    outputs = Outputs(LAYER_OUTPUTS, FORMAT_1, landmarks=2, modes=3)
    assert {name: columns.tolist() for name, columns in outputs.columns.items()} == {
        "axes": [[0, 1, 2], [4, 5, 6]],
        "translation": [3, 7],
        "score": 8,
        "coefficients": [9, 10, 11],
        "move": [[12, 13], [16, 17]],
        "turned": [14, 18],
        "covered": [15, 19],
    }
    values = np.arange(2.0 * outputs.length).reshape(2, -1)
    np.testing.assert_array_equal(outputs.join(outputs.split(values), (2,)), values)


def test_each_kind_is_decoded_from_the_window_to_the_image():
    table = {
        "plain": Output((XY,)),
        "chances": Output((2,), Kind.PROBABILITY),
        "arrow": Output((XY,), Kind.VECTOR),
        "eyes": Output((2, XY), Kind.POSITION),
    }
    outputs = Outputs(table, table)
    parts = {"plain": (1, 2), "chances": (0, np.log(3)), "arrow": (1, 0), "eyes": [(0, 0), (0, 1)]}
    window = np.array([[100.0, 200, 0, 10]])  # 10 pixels wide, and turned clockwise by 90 degrees
    decoded = outputs.decode(outputs.join(parts, (1,)), window)
    np.testing.assert_allclose(decoded["plain"], [(1, 2)])
    np.testing.assert_allclose(decoded["chances"], [(0.5, 0.75)])
    np.testing.assert_allclose(decoded["arrow"], [(0, 10)])
    np.testing.assert_allclose(decoded["eyes"], [[(100, 200), (90, 200)]])


@pytest.fixture
def with_echo(aligner, tmp_path, monkeypatch, rng):
    """`default` from a file whose fine layer gives its two flags again, as a new output "echo"."""
    monkeypatch.setitem(LAYER_OUTPUTS, "echo", Output((LANDMARKS, 2)))
    model = aligner.model
    coarse, fine = model.cascade.regressors
    old, new = fine.outputs, Outputs(LAYER_OUTPUTS, [*fine.outputs.columns, "echo"], 68, 48)
    crops = torch.tensor(rng.normal(0, 0.7, (16, 3, 10, 10)).repeat(8, 2).repeat(8, 3)).float()
    network = int8.restore(fine.network.graph, crops, Scaling(old.typical_values(), old.spreads()))
    flags = np.column_stack([old.columns["turned"], old.columns["covered"]])
    sources = new.join(old.columns | {"echo": flags}).astype(int)
    network.head.keep_outputs(sources, Scaling(new.typical_values(), new.spreads()))
    network.tapped = []  # A local head would change the flags, and not their echo.
    fine = replace(fine, network=Network(int8.export(network, crops)), outputs=new, local=None)
    model = replace(model, core=replace(model.cascade, regressors=(coarse, fine)))
    model.save(tmp_path / "echo.pifa")
    return pifa.Aligner(tmp_path / "echo.pifa")


def test_a_new_row_of_the_table_reaches_the_face_by_every_path(with_echo, astronaut, rng):
    (found,) = with_echo(astronaut)
    looked_at_twice = with_echo(astronaut, [found.box + (-40, -70, 40, 5), found.box])
    tracker = pifa.Tracker(with_echo)
    frames = ((astronaut + rng.normal(0, 9, astronaut.shape)).clip(0, 255) for _ in range(4))
    smoothed = [tracker.update(frame.astype(np.uint8))[0] for frame in frames]
    for face in found, *looked_at_twice, *smoothed:
        # The echo gives the visibility only if it was blended and smoothed as the flags were.
        visibility = 1 / (1 + np.exp(face.extra_outputs["echo"])).prod(axis=1)
        np.testing.assert_allclose(visibility[17:], face.visibility[17:], rtol=1e-9)
        assert face.to_dict()["echo"] == face.extra_outputs["echo"].tolist()
