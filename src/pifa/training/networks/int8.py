"""A trained network as an int8 ONNX graph, and such a graph as a network to train further.

In the graph, activation i is `x{i}`, which stands for `scale{i} * (x{i} - zero{i})`. Convolution i
makes the next one with `weights{i}`, `weight_scales{i}` and `bias{i}`. Saved models are read back
by these names.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper, version_converter
from torch import Tensor
from torch.nn import BatchNorm2d, Conv2d
from torch.nn.utils import fuse_conv_bn_eval

from pifa.arrays import Floats
from pifa.imaging.contrast import GREY
from pifa.storage.network import INPUT, MAPS, OUTPUT
from pifa.training.networks.convnet import PIXEL_SCALE, Conv, ConvNet, Head, Scaling, Taps

CALIBRATION_IMAGES = 512
"""So many are enough `samples` for `export` and `restore`."""

# Without VNNI, ONNX Runtime adds two u8 x s8 products in 16 bits. Seven-bit weights always fit.
_LARGEST_WEIGHT = 63
_LARGEST_BIAS = 2**30  # leaves room in 32 bits for the sums that are added to it
_CLIPPED_SHARE = 2e-6  # clipping so few of the activations gives all the others finer steps
_SMALLEST_WEIGHT_RANGE, _SMALLEST_ACTIVATION_RANGE = 1e-7, 1e-3  # a dead channel needs a scale too
_SETTLED_SIZE = 0.08  # the root mean square at which weight decay and Muon's steps balance
_RUNTIME_OPS = "com.microsoft"
_CHANNELS_LAST = 0, 2, 3, 1


class _Graph(NamedTuple):
    """A graph that is being built."""

    nodes: list[onnx.NodeProto]
    constants: dict[str, Any]


class _LearnedConv(NamedTuple):
    """One of a graph's convolutions, in floats."""

    conv: Conv
    weights: Tensor
    bias: Tensor
    given: int = 0
    """The activation that it takes."""


@torch.no_grad()
def export(network: ConvNet, samples: Tensor) -> bytes:
    """The network's graph. `samples` are typical inputs, which set each activation's range."""
    network.eval()
    activations, graph = network.activations(samples), _input_graph(network.patch)
    for index in range(len(network.convs)):
        _add_convolution(graph, network, index, activations)

    def grid(name: str, kind: int, channels: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, ["n", None, None, channels])

    outputs = []
    if network.head:
        _add_head(graph, network.head, network.depth, activations[network.depth])
        outputs.append(grid(OUTPUT, TensorProto.FLOAT, len(network.head.centres)))
    for name, index in zip(MAPS, network.tapped, strict=False):
        graph.nodes.append(
            helper.make_node("Transpose", [f"x{index}"], [name], perm=_CHANNELS_LAST)
        )
        outputs.append(grid(name, TensorProto.UINT8, activations[index].shape[1]))
    constants = [
        numpy_helper.from_array(np.asarray(v), name) for name, v in graph.constants.items()
    ]
    inputs = [grid(INPUT, TensorProto.UINT8, 3)]
    proto = helper.make_graph(graph.nodes, "pifa", inputs, outputs, constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_OPS, 1)]
    return bytes(helper.make_model(proto, opset_imports=opsets, ir_version=8).SerializeToString())


def _input_graph(patch: int) -> _Graph:
    """The start of a graph, up to `x0`.

    It makes each run of `patch` pixels in a row one pixel with many channels. The first convolution
    then computes the same sums, but ONNX Runtime has a faster kernel for it than for three.
    """
    nodes = [
        helper.make_node("Reshape", [INPUT, "runs"], ["rows"]),
        helper.make_node("Transpose", ["rows"], ["x0"], perm=[0, 3, 1, 2]),
    ]
    constants = {
        "scale0": np.float32(PIXEL_SCALE),
        "zero0": np.uint8(GREY),
        "weight_zero": np.int8(0),
        "runs": np.array([0, 0, -1, 3 * patch]),
    }
    return _Graph(nodes, constants)


def _add_convolution(graph: _Graph, network: ConvNet, i: int, activations: list[Tensor]) -> None:
    """Add convolution i, with its normalisation folded in."""
    (conv, norm), source = network.layers()[i], network.inputs[i]
    given, made = activations[source], activations[i + 1]
    folded = fuse_conv_bn_eval(conv, norm)
    assert folded.bias is not None
    weights, scales = quantize(folded.weight.numpy())
    # The bias makes up for what rounding does to each channel's mean.
    rounding = folded.weight - torch.from_numpy((weights.T * scales).T)
    drift = torch.conv2d(given.mean(0, True), rounding, None, conv.stride, conv.padding)
    bias = (folded.bias + drift.mean((0, 2, 3))).numpy()
    bias /= scales * graph.constants[f"scale{source}"]
    largest = max(np.quantile(made.numpy(), 1 - _CLIPPED_SHARE), _SMALLEST_ACTIVATION_RANGE)

    strides = conv.stride
    if i == 0:  # See `_input_graph`.
        weights = weights.transpose(0, 3, 1, 2).reshape(len(weights), -1, network.patch, 1)
        strides = network.patch, 1
    graph.constants.update(
        {
            f"weights{i}": weights,
            f"weight_scales{i}": scales,
            f"bias{i}": np.rint(bias).clip(-_LARGEST_BIAS, _LARGEST_BIAS).astype(np.int32),
            f"scale{i + 1}": np.float32(largest / 255),
            f"zero{i + 1}": np.uint8(0),  # Clipping at zero is the ReLU.
        }
    )
    inputs = [f"x{source}", f"scale{source}", f"zero{source}", f"weights{i}", f"weight_scales{i}"]
    inputs += ["weight_zero", f"scale{i + 1}", f"zero{i + 1}", f"bias{i}"]
    graph.nodes.append(
        helper.make_node(
            "QLinearConv", inputs, [f"x{i + 1}"], strides=strides, pads=conv.padding * 2
        )
    )


def _add_head(graph: _Graph, head: Head, last: int, given: Tensor) -> None:
    """Add the linear head. Its sums stay in 32 bits, as 256 levels are too few for a position."""
    exact = (head.weight * head.units[:, None]).numpy()
    weights, scales = quantize(exact)
    drift = (exact - weights * scales[:, None]) @ given.mean((0, 2, 3)).numpy()
    bias = (head.centres + head.units * head.bias).numpy() + drift
    graph.constants.update(head_weights=weights.T, head_scales=scales, head_bias=bias)
    inputs = ["cells", "head_weights", f"scale{last}", "head_scales", "", "", "head_bias"]
    graph.nodes.append(helper.make_node("Transpose", [f"x{last}"], ["cells"], perm=_CHANNELS_LAST))
    graph.nodes.append(
        helper.make_node("MatMulIntegerToFloat", inputs, [OUTPUT], domain=_RUNTIME_OPS)
    )


def in_standard_operators(graph: bytes, opset: int) -> onnx.GraphProto:
    """A graph from `export`, with its head spelled out for runtimes other than ONNX Runtime."""
    model, nodes = onnx.load_from_string(graph), []
    for node in model.graph.node:
        if node.domain != _RUNTIME_OPS:
            nodes.append(node)
            continue
        cells, weights, cell_scale, weight_scales, _, _, bias = node.input
        nodes += [
            helper.make_node("MatMulInteger", [cells, weights], ["head_sums"]),
            helper.make_node("Cast", ["head_sums"], ["head_floats"], to=TensorProto.FLOAT),
            helper.make_node("Mul", [cell_scale, weight_scales], ["head_steps"]),
            helper.make_node("Mul", ["head_floats", "head_steps"], ["head_products"]),
            helper.make_node("Add", ["head_products", bias], node.output),
        ]
    old = model.graph
    model.graph.CopyFrom(helper.make_graph(nodes, old.name, old.input, old.output, old.initializer))
    return version_converter.convert_version(model, opset).graph


def quantize(weights: Floats, limit: int = _LARGEST_WEIGHT) -> tuple[NDArray[np.int8], Floats]:
    """Integers, and a scale for each output channel."""
    largest = np.abs(weights).reshape(len(weights), -1).max(axis=1)
    scales = (np.maximum(largest, _SMALLEST_WEIGHT_RANGE) / limit).astype(np.float32)
    return np.rint(weights.T / scales).T.astype(np.int8), scales


def map_scales(graph: bytes) -> Floats:
    """(C,): what one step stands for in each channel of the two feature maps."""
    saved = _Saved(graph)
    scales = [float(saved.constants[f"scale{index}"]) for index in saved.tapped]
    return np.repeat(scales, [saved.convs[index - 1].conv.channels for index in saved.tapped])


@torch.no_grad()
def restore(
    graph: bytes, samples: Tensor, scaling: Scaling | None, grown: Sequence[Conv] = ()
) -> ConvNet:
    """The float network that computes what a graph from `export` does, ready for more training.

    Args:
        graph: The saved network.
        samples: Typical inputs, which give batch normalisation its statistics.
        scaling: The head's. With None, only what the feature maps need is restored.
        grown: Convolutions to have in place of those of a graph without maps. They may be wider,
            and may have further ones of stride 1 between them. What is added changes nothing
            until it is trained.
    """
    saved = _Saved(graph)
    trunk, branch, taps = saved.convs, [], None
    if saved.tapped:
        trunk, branch = trunk[:-1], trunk[-1:]
        taps = Taps(saved.tapped[0] - 1, branch[0].given - 1, branch[0].conv.channels)
        trunk = trunk if scaling else trunk[: taps.deep + 1]
    plan, sources = grown or [old.conv for old in trunk], []
    for wanted in plan:
        if trunk and trunk[0].conv._replace(channels=wanted.channels) == wanted:
            sources.append(trunk.pop(0))
        else:
            sources.append(_identity(wanted._replace(channels=sources[-1].conv.channels)))
    assert not trunk, "the grown convolutions must hold all of the graph's, in order"

    network, activations = ConvNet(plan, scaling, taps).eval(), [samples]
    for layer, given, source in zip(
        network.layers(), network.inputs, sources + branch, strict=True
    ):
        activations.append(_take_on(*layer, source, activations[given]))
    if head := network.head:
        weights = saved.constants["head_weights"] * saved.constants["head_scales"] / head.units
        head.weight.zero_()
        head.weight[:, : len(weights)] = weights.T
        head.bias.copy_((saved.constants["head_bias"] - head.centres) / head.units)
    return network


class _Saved:
    """A graph from `export`, read back.

    Attributes:
        tapped: The activations that it gives as feature maps.
    """

    def __init__(self, graph: bytes) -> None:
        parsed = onnx.load_from_string(graph).graph
        self.constants = {
            item.name: torch.tensor(numpy_helper.to_array(item)) for item in parsed.initializer
        }
        nodes = [node for node in parsed.node if node.op_type == "QLinearConv"]
        self.convs = [self._learned(i, node) for i, node in enumerate(nodes)]
        self.tapped = [_input_of(node) for node in parsed.node if node.output[0] in MAPS]

    def _learned(self, i: int, node: onnx.NodeProto) -> _LearnedConv:
        integers, scales = self.constants[f"weights{i}"], self.constants[f"weight_scales{i}"]
        if i == 0:  # Undo the runs of `_input_graph`.
            integers = integers.reshape(len(integers), -1, 3, integers.shape[2]).permute(0, 2, 3, 1)
        attributes = {attribute.name: attribute.ints[0] for attribute in node.attribute}
        conv = Conv(len(integers), integers.shape[2], attributes["strides"], attributes["pads"])
        bias = self.constants[f"bias{i}"] * scales * self.constants[node.input[1]]
        return _LearnedConv(conv, integers * scales[:, None, None, None], bias, _input_of(node))


def _input_of(node: onnx.NodeProto) -> int:
    return int(node.input[0].removeprefix("x"))


def _identity(conv: Conv) -> _LearnedConv:
    """A convolution that passes its input on."""
    weights = torch.empty(conv.channels, conv.channels, conv.kernel, conv.kernel)
    return _LearnedConv(conv, torch.nn.init.dirac_(weights), torch.zeros(conv.channels))


def _take_on(conv: Conv2d, norm: BatchNorm2d, source: _LearnedConv, given: Tensor) -> Tensor:
    """Make a layer's first channels compute `source`, and return what the layer makes of `given`.

    Batch normalisation gets the statistics of `given`, and the gains and shifts that undo them.
    Further channels are random, and the next layer gives them no weight.
    """
    channels, inputs = source.weights.shape[:2]
    old, new = slice(None, channels), slice(channels, None)
    # Batch normalisation makes the weights' size free, so they get the one that suits the rate.
    gains = source.weights.square().mean((1, 2, 3)).sqrt().clamp(min=1e-9) / _SETTLED_SIZE
    conv.weight.normal_(0, _SETTLED_SIZE)
    conv.weight[old] = 0
    conv.weight[old, :inputs] = source.weights / gains[:, None, None, None]

    sums = conv(given)
    variance, mean = torch.var_mean(sums, (0, 2, 3))
    norm.load_state_dict({"running_mean": mean, "running_var": variance}, strict=False)
    norm.weight[old] = gains * (variance[old] + norm.eps).sqrt()
    norm.bias[old] = gains * mean[old] + source.bias
    norm.weight[new] = norm.weight[old].median()
    return torch.relu(norm(sums))
