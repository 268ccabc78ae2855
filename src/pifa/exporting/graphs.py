"""A model's two graphs, with their inputs and their metadata."""

import json
from dataclasses import asdict
from typing import Any

import onnx
import torch
from onnx import ModelProto

from pifa.cascade.network import NetworkRegressor
from pifa.exporting.aligner import AlignerGraph
from pifa.exporting.assembling import Input, assemble, name_axes
from pifa.exporting.detector import HINTS, DetectorGraph
from pifa.face_mesh.topology import MESH
from pifa.geometry.blendshapes import BLENDSHAPES
from pifa.model import Model
from pifa.version import VERSION

_IMAGE = Input(torch.uint8, ("height", "width", "channels"))
_MESH_TERMS = "The mesh's triangles are MediaPipe's (Google), under the Apache License 2.0."


def detector_graph(model: Model, min_score: float) -> bytes:
    inputs = {"image": _IMAGE, "min_face": Input(torch.float32, ())}
    networks = [stage.network for stage in (model.detector, model.detector.verifier) if stage]
    graph = assemble(DetectorGraph(model.detector, min_score), inputs, networks)
    return _described(graph, "boxes", model, {"min_score": min_score})


def aligner_graph(model: Model, layers: list[NetworkRegressor], min_score: float) -> bytes:
    inputs = {
        "image": _IMAGE,
        "boxes": Input(torch.float32, ("boxes", 4)),
        "rolls": Input(torch.float32, ("boxes",)),
        "hints": Input(torch.float32, ("hints", len(HINTS))),
    }
    networks = [layer.network for layer in layers]
    networks += [layer.close_up.network for layer in layers if layer.close_up]
    graph = assemble(AlignerGraph(model, layers, min_score), inputs, networks)
    regions = {name: vertices.tolist() for name, vertices in MESH.regions.items()}
    facts = {
        "min_score": min_score,
        "scheme": asdict(model.scheme),
        "blendshapes": BLENDSHAPES,
        "mesh": {"uv": MESH.uv.round(6).tolist(), "regions": regions, "terms": _MESH_TERMS},
    }
    return _described(graph, "faces", model, facts)


def _described(graph: ModelProto, rows: str, model: Model, facts: dict[str, Any]) -> bytes:
    """With the name of its outputs' first axis, the model's card, and facts as JSON."""
    for output in graph.graph.output:
        first, *rest = (axis.dim_value for axis in output.type.tensor_type.shape.dim)
        name_axes(output, [first or rows, *rest])
    graph.producer_name, graph.producer_version = "pifa", VERSION
    graph.doc_string = str(model.card.get("summary", ""))
    metadata = {name: json.dumps(fact) for name, fact in (facts | {"card": model.card}).items()}
    onnx.helper.set_model_props(graph, metadata | {"terms": str(model.card.get("terms", ""))})
    return bytes(graph.SerializeToString())
