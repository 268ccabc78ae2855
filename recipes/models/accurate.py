"""Make the `accurate` model: `default`, whose fine layer also looks at the mirror image."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from pifa import Model
from pifa.arrays import Floats
from pifa.outputs import XY, Outputs
from pifa.storage.network import INPUT, OUTPUT, Network
from recipes.training.stages import with_figures


def unmirroring(model: Model, outputs: Outputs) -> Floats:
    """(C,C): from what a layer says of a mirror image to what that means for the image."""
    mirror, modes = model.scheme.mirror, model.shape_model.basis[:, : len(model.scheme)]
    flat = modes.reshape(len(modes), -1).astype(np.float64)
    mirrored_modes = (modes[:, mirror] * (-1, 1, 1)).reshape(flat.shape) @ np.linalg.pinv(flat)
    # The map is linear, so its rows are what it makes of the unit vectors.
    parts = outputs.split(np.eye(outputs.length))
    for name, row in outputs.rows.items():
        parts[name] = row.of_landmarks(parts[name], mirror)
        if XY in row.shape:
            np.moveaxis(parts[name], 1 + row.shape.index(XY), 0)[0] *= -1
    parts["axes"] = parts["axes"] * (-1, 1, 1)  # the head's x is mirrored too
    parts["coefficients"] = parts["coefficients"] @ mirrored_modes
    return outputs.join(parts, (outputs.length,))


def with_mirror_image(graph: bytes, back: Floats) -> bytes:
    """A graph that gives the mean of its answers for a crop and for its mirror image.

    `back` is the `unmirroring`. All happens within the graph, so nothing that runs it need know.
    """
    model = onnx.load_from_string(graph)
    inner = [*model.graph.node]
    inner[0].input[0], inner[-1].output[0] = "both", "twice"
    nodes = [
        helper.make_node("Slice", [INPUT, "last", "before_first", "across", "last"], ["flipped"]),
        helper.make_node("Concat", [INPUT, "flipped"], ["both"], axis=0),
        *inner,
        helper.make_node("Split", ["twice"], ["plain", "twin"], axis=0),
        helper.make_node("MatMul", ["twin", "back"], ["twin_back"]),
        helper.make_node("Mean", ["plain", "twin_back"], [OUTPUT]),
    ]
    added = {"last": [-1], "before_first": [-(2**31)], "across": [2], "back": np.float32(back)}
    constants = [numpy_helper.from_array(np.array(value), name) for name, value in added.items()]
    old = model.graph
    whole = helper.make_graph(
        nodes, old.name, old.input, old.output, [*old.initializer, *constants]
    )
    model.graph.CopyFrom(whole)
    return model.SerializeToString()


def accurate_model() -> Model:
    model = Model.load("default")
    coarse, fine = model.cascade.regressors
    fine = replace(
        fine,
        network=Network(with_mirror_image(fine.network.graph, unmirroring(model, fine.outputs))),
    )
    card = model.card | {
        "summary": "The networks of default, with a second look at each face's mirror image.",
        "command": "python -m recipes.models.accurate DATA WORK",
    }
    return replace(model, core=replace(model.cascade, regressors=(coarse, fine)), card=card)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the labelled data sets")
    parser.add_argument("work", type=Path, help="where the model is written")
    arguments = parser.parse_args()
    with_figures(accurate_model(), arguments.data).save(arguments.work / "accurate.pifa")
