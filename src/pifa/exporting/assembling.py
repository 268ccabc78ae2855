"""From a PyTorch module with the markers of `tracing` to an ONNX model of standard operators."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple

import onnx
import torch
from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, helper
from onnx_ir.passes import common as passes
from onnxscript import opset18, optimizer
from torch import nn

from pifa.exporting.tracing import BEGIN, DOMAIN, END, IF, LOOP, NETWORK, OPSET, network_name
from pifa.storage.network import Network
from pifa.training.networks.int8 import in_standard_operators

_IR_VERSION = 8  # the first that has this set of operators
_TALKATIVE = "torch.onnx", "onnxscript", "onnx_ir"
_EXAMPLE_SIZE = 5  # the tracer would take a size of 0 or 1 for fixed


class Input(NamedTuple):
    dtype: torch.dtype
    shape: tuple[int | str, ...]
    """An axis with a name may have any length."""


def assemble(
    module: nn.Module, inputs: dict[str, Input], networks: Iterable[Network]
) -> ModelProto:
    """The graph of a module that runs these networks, and gives a dict of its outputs."""
    model = _traced(module, inputs)
    graph = model.graph
    stated = {info.name: info for info in [*graph.input, *graph.output, *graph.value_info]}
    for tensor in graph.initializer:
        stated[tensor.name] = helper.make_tensor_value_info(
            tensor.name, tensor.data_type, tensor.dims
        )
    nodes = _nested(_with_networks(graph, networks), stated)
    for info, given in zip(graph.input, inputs.values(), strict=True):
        name_axes(info, given.shape)
    whole = helper.make_graph(nodes, DOMAIN, graph.input, graph.output, graph.initializer)
    opsets = [helper.make_opsetid("", OPSET)]
    with _quiet():
        model = optimizer.optimize(helper.make_model(whole, opset_imports=opsets))
    _sink_constants(model.graph)
    _drop_notes(model.graph)
    model.ir_version = _IR_VERSION
    return model


def name_axes(info: ValueInfoProto, shape: Sequence[int | str | None]) -> None:
    info.type.CopyFrom(helper.make_tensor_type_proto(info.type.tensor_type.elem_type, shape))


def _traced(module: nn.Module, inputs: dict[str, Input]) -> ModelProto:
    examples, free_axes = [], []
    for dtype, shape in inputs.values():
        sizes = [_EXAMPLE_SIZE if isinstance(n, str) else n for n in shape]
        examples.append(torch.zeros(sizes, dtype=dtype))
        free = [axis for axis, n in enumerate(shape) if isinstance(n, str)]
        free_axes.append(dict.fromkeys(free, torch.export.Dim.DYNAMIC))
    with _quiet(), torch.no_grad():
        traced = torch.export.export(module.eval(), tuple(examples), dynamic_shapes=free_axes)
        program = torch.onnx.export(
            traced,
            input_names=list(inputs),
            output_names=traced.call_spec.out_spec.context,
            opset_version=OPSET,
            custom_translation_table=_TRANSLATIONS,
            optimize=False,  # it would take the markers' stand-in sizes for true
            verbose=False,
        )
    assert program
    # Constants come first, since nodes are the same only if they read the very same constants.
    passes.RemoveUnusedNodesPass()(program.model)
    passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(program.model)
    passes.DeduplicateHashedInitializersPass()(program.model)
    passes.CommonSubexpressionEliminationPass()(program.model)
    return program.model_proto


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, and of packages that it does not need here."""
    levels = {logger: logger.level for logger in map(logging.getLogger, _TALKATIVE)}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _hypot(self: Any, other: Any) -> Any:
    return opset18.Sqrt(opset18.Add(opset18.Mul(self, self), opset18.Mul(other, other)))


def _lerp(self: Any, end: Any, weight: Any) -> Any:
    return opset18.Add(self, opset18.Mul(opset18.Sub(end, self), weight))


def _cross(self: Any, other: Any, dim: int = -1) -> Any:
    def turned(vectors: Any, order: list[int]) -> Any:
        return opset18.Gather(vectors, opset18.Constant(value_ints=order), axis=dim)

    ahead, behind = [1, 2, 0], [2, 0, 1]
    return opset18.Sub(
        opset18.Mul(turned(self, ahead), turned(other, behind)),
        opset18.Mul(turned(self, behind), turned(other, ahead)),
    )


# The exporter lacks the first, and makes twice as many nodes of the others.
_TRANSLATIONS: dict[Any, Any] = {
    torch.ops.aten.hypot.default: _hypot,
    torch.ops.aten.linalg_cross.default: _cross,
    torch.ops.aten.lerp.Tensor: _lerp,
}


def _is_marker(node: NodeProto, kind: str) -> bool:
    return (node.domain, node.op_type) == (DOMAIN, kind)


def _with_networks(graph: GraphProto, networks: Iterable[Network]) -> list[NodeProto]:
    """Its nodes, with each network's in place of its markers. The weights are added to it once."""
    stored = {network_name(each): in_standard_operators(each.graph, OPSET) for each in networks}
    for name, network in stored.items():
        for weights in network.initializer:
            graph.initializer.add().CopyFrom(weights)
            graph.initializer[-1].name = f"{name}.{weights.name}"
    nodes = []
    for node in graph.node:
        if not _is_marker(node, NETWORK):
            nodes.append(node)
            continue
        network = stored[name := node.attribute[0].s.decode()]
        names = {"": ""} | {each.name: f"{name}.{each.name}" for each in network.initializer}
        ends = [info.name for info in [*network.input, *network.output]]
        names |= dict(zip(ends, [*node.input, *node.output], strict=True))
        for inner in network.node:
            taken, given = (
                [names.get(value, f"{node.name}.{value}") for value in values]
                for values in (inner.input, inner.output)
            )
            nodes.append(helper.make_node(inner.op_type, taken, given))
            nodes[-1].attribute.extend(inner.attribute)
    return nodes


def _nested(flat: list[NodeProto], stated: dict[str, ValueInfoProto]) -> list[NodeProto]:
    """With ONNX's loops and branches in place of the markers."""
    nodes: list[NodeProto] = []
    bodies: dict[str, _Body] = {}
    for node in flat:
        if _is_marker(node, END):
            bodies[node.output[0]], nodes = _cut_out(nodes, node)
        elif _is_marker(node, LOOP):
            body = bodies[node.input[0]].graph(stated, is_loop=True)
            nodes.append(helper.make_node(LOOP, node.input[1:], node.output, body=body))
        elif _is_marker(node, IF):
            then, otherwise = (bodies[name].graph(stated, is_loop=False) for name in node.input[:2])
            branches: dict[str, Any] = {"then_branch": then, "else_branch": otherwise}
            nodes.append(helper.make_node(IF, node.input[2:], node.output, **branches))
        else:
            nodes.append(node)
    return nodes


class _Body(NamedTuple):
    begin: NodeProto
    nodes: list[NodeProto]
    end: NodeProto

    def graph(self, stated: dict[str, ValueInfoProto], is_loop: bool) -> GraphProto:
        """A loop's body has inputs. A branch has none, and reads the values round it."""

        def like(outer: str, name: str) -> ValueInfoProto:
            kind = stated[outer].type.tensor_type
            sizes = [n.dim_value if n.HasField("dim_value") else None for n in kind.shape.dim]
            return helper.make_tensor_value_info(name, kind.elem_type, sizes)

        def copies(pairs: list[tuple[str, str]]) -> list[NodeProto]:
            return [helper.make_node("Identity", [old], [new]) for old, new in pairs]

        entering = list(zip(self.begin.input, self.begin.output, strict=True))
        leaving = [(name, f"{self.end.name}.{i}") for i, name in enumerate(self.end.input[1:])]
        return helper.make_graph(
            nodes=[*copies([] if is_loop else entering), *self.nodes, *copies(leaving)],
            name=self.end.name,
            inputs=[like(*pair) for pair in entering] if is_loop else [],
            outputs=[like(*pair) for pair in leaving],
        )


def _cut_out(nodes: list[NodeProto], end: NodeProto) -> tuple[_Body, list[NodeProto]]:
    """The body that ends here, and the nodes that do not depend on its first marker."""
    (begin,) = (node for node in nodes if _is_marker(node, BEGIN) and end.input[0] in node.output)
    within, inside, outside = set(begin.output), [], []
    for node in nodes:
        if within.intersection(_read_by(node)):
            within.update(node.output)
            inside.append(node)
        elif node is not begin:
            outside.append(node)
    return _Body(begin, inside, end), outside


def _read_by(node: NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _read_by(inner)


def graphs_in(graph: GraphProto) -> Iterator[GraphProto]:
    """Itself, and every body at any depth."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from graphs_in(attribute.g)


def _sink_constants(whole: GraphProto) -> None:
    """Give each body its own constants. ONNX Runtime's fastest kernels take no others."""
    constants = {tensor.name: copy(tensor) for tensor in whole.initializer}
    whole.ClearField("initializer")
    for number, graph in enumerate(graphs_in(whole)):
        used = {name for node in graph.node for name in node.input if name in constants}
        names = {name: f"{name}.{number}" for name in sorted(used)}
        names |= {info.name: info.name for info in graph.output if info.name in constants}
        for name, own in names.items():
            graph.initializer.append(constants[name])
            graph.initializer[-1].name = own
        for node in graph.node:
            node.input[:] = [names.get(name, name) for name in node.input]


def _drop_notes(whole: GraphProto) -> None:
    """The tracer notes where each node came from, with the paths of this machine."""
    for graph in graphs_in(whole):
        graph.ClearField("value_info")
        for part in graph, *graph.node, *graph.input, *graph.output, *graph.initializer:
            part.ClearField("metadata_props")
