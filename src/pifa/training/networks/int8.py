"""A trained network as an int8 ONNX graph, and such a graph as a network to train further."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor
from torch.nn import BatchNorm2d, Conv2d
from torch.nn.utils import fuse_conv_bn_eval

from pifa.arrays import Floats, Pixels
from pifa.imaging.contrast import GREY
from pifa.storage.network import INPUT, OUTPUT
from pifa.training.networks.convnet import PIXEL_SCALE, Conv, ConvNet

# Without VNNI, ONNX Runtime adds two u8 x s8 products in 16 bits. Seven-bit weights always fit.
_LARGEST_WEIGHT = 63
_CLIPPED_SHARE = 2e-6
_SETTLED_SIZE = 0.08  # where weight decay and Muon balance
_RUNTIME_OPS = "com.microsoft"


class _LearnedConv(NamedTuple):
    """One of a graph's convolutions, in floats."""

    conv: Conv
    weights: Tensor
    bias: Tensor


def _quantize(weights: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Integers, and a scale for each output channel."""
    largest = np.abs(weights).reshape(len(weights), -1).max(axis=1)
    scales = (np.maximum(largest, 1e-7) / _LARGEST_WEIGHT).astype(np.float32)
    return np.rint(weights.T / scales).T.astype(np.int8), scales


@torch.no_grad()
def export(network: ConvNet, samples: Pixels) -> bytes:
    """The graph. `samples` are typical inputs, which set each activation's range."""
    network.eval()
    constants: dict[str, Any] = {"scale0": np.float32(PIXEL_SCALE), "zero0": np.uint8(GREY)}
    constants["weight_zero"] = np.int8(0)
    # The stem sees each row's pixels in runs, as channels: the same sums, by a faster kernel.
    constants["runs"] = np.array([0, 0, -1, 3 * network.patch])
    nodes = [
        helper.make_node("Reshape", [INPUT, "runs"], ["rows"]),
        helper.make_node("Transpose", ["rows"], ["x0"], perm=[0, 3, 1, 2]),
    ]
    activations = network.activations(samples)
    for i, (conv, norm) in enumerate(network.layers()):
        folded = fuse_conv_bn_eval(conv, norm)
        assert folded.bias is not None
        weights, scales = _quantize(folded.weight.numpy())
        # The bias makes up for what rounding does to each channel's mean.
        error = folded.weight - torch.from_numpy((weights.T * scales).T)
        drift = torch.conv2d(activations[i].mean(0, True), error, None, conv.stride, conv.padding)
        bias = (folded.bias + drift.mean((0, 2, 3))).numpy() / (scales * constants[f"scale{i}"])
        top = np.quantile(activations[i + 1].numpy(), 1 - _CLIPPED_SHARE)
        layout: dict[str, Any] = {"strides": conv.stride, "pads": conv.padding * 2}
        if i == 0:
            weights = weights.transpose(0, 3, 1, 2).reshape(len(weights), -1, network.patch, 1)
            layout["strides"] = network.patch, 1
        constants |= {
            f"weights{i}": weights,
            f"weight_scales{i}": scales,
            f"bias{i}": np.rint(bias).clip(-(2**30), 2**30).astype(np.int32),
            f"scale{i + 1}": np.float32(max(top, 1e-3) / 255),
            f"zero{i + 1}": np.uint8(0),  # clipping at zero is the ReLU
        }
        inputs = [f"x{i}", f"scale{i}", f"zero{i}", f"weights{i}", f"weight_scales{i}"]
        inputs += ["weight_zero", f"scale{i + 1}", f"zero{i + 1}", f"bias{i}"]
        nodes.append(helper.make_node("QLinearConv", inputs, [f"x{i + 1}"], **layout))

    # The head's sums stay in 32 bits: 256 levels are too few for a position.
    depth, head = len(network.convs), (network.head.weight * network.units[:, None]).numpy()
    weights, scales = _quantize(head)
    drift = (head - weights * scales[:, None]) @ activations[-1].mean((0, 2, 3)).numpy()
    constants["head_weights"] = weights.T
    constants["head_scales"] = scales
    constants["head_bias"] = (network.centres + network.units * network.head.bias).numpy() + drift
    inputs = ["cells", "head_weights", f"scale{depth}", "head_scales", "", "", "head_bias"]
    nodes += [
        helper.make_node("Transpose", [f"x{depth}"], ["cells"], perm=[0, 2, 3, 1]),
        helper.make_node("MatMulIntegerToFloat", inputs, [OUTPUT], domain=_RUNTIME_OPS),
    ]
    graph = helper.make_graph(
        nodes,
        "pifa",
        [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, ["n", "height", "width", 3])],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["n", "y", "x", len(head)])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_OPS, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    return bytes(model.SerializeToString())


@torch.no_grad()
def restore(
    graph: bytes, samples: Pixels, centres: Floats, units: Floats, grown: Sequence[Conv] = ()
) -> ConvNet:
    """The float network that a graph from `export` computes, ready for more training.

    `grown` may widen the graph's convolutions, and put ones that keep the size between them.
    They change nothing until they are trained.
    """
    parsed = onnx.load_from_string(graph).graph
    constants = {
        item.name: torch.tensor(numpy_helper.to_array(item)) for item in parsed.initializer
    }
    stem, learned = constants["weights0"], []
    constants["weights0"] = stem.reshape(len(stem), -1, 3, stem.shape[2]).permute(0, 2, 3, 1)
    for i, node in enumerate(node for node in parsed.node if node.op_type == "QLinearConv"):
        layout = {attribute.name: attribute.ints[0] for attribute in node.attribute}
        scales = constants[f"weight_scales{i}"]
        weights = constants[f"weights{i}"] * scales[:, None, None, None]
        conv = Conv(len(weights), weights.shape[2], layout["strides"], layout["pads"])
        bias = constants[f"bias{i}"] * scales * constants[f"scale{i}"]
        learned.append(_LearnedConv(conv, weights, bias))

    plan = grown or [old.conv for old in learned]
    network, width = ConvNet(plan, centres, units).eval(), 3
    seen = network.activations(samples)[0]
    for wanted, layer in zip(plan, network.layers(), strict=True):
        if learned and learned[0].conv._replace(channels=wanted.channels) == wanted:
            old = learned.pop(0)
            weights, bias = old.weights, old.bias
        else:
            weights = torch.nn.init.dirac_(torch.empty(width, width, wanted.kernel, wanted.kernel))
            bias = torch.zeros(width)
        seen, width = _take_on(*layer, weights, bias, seen), len(bias)
    assert not learned, "the grown convolutions must hold all of the graph's, in order"
    scales = constants["head_scales"] / network.units
    network.head.weight.zero_()[:, :width] = (constants["head_weights"] * scales).T
    network.head.bias.copy_((constants["head_bias"] - network.centres) / network.units)
    return network


def _take_on(
    conv: Conv2d, norm: BatchNorm2d, weights: Tensor, bias: Tensor, seen: Tensor
) -> Tensor:
    """Make a layer's first channels those of a plain convolution. Returns what it makes of `seen`.

    Batch normalisation gets the statistics of `seen`, and the gains that undo them.
    """
    own, inputs = slice(len(bias)), weights.shape[1]
    # Batch normalisation makes the weights' size free, and the learning rate suits this one.
    gains = weights.square().mean((1, 2, 3)).sqrt().clamp(min=1e-9) / _SETTLED_SIZE
    conv.weight.normal_(0, _SETTLED_SIZE)[own].zero_()[:, :inputs] = (
        weights / gains[:, None, None, None]
    )
    sums = conv(seen)
    variance, mean = torch.var_mean(sums, (0, 2, 3))
    norm.load_state_dict({"running_mean": mean, "running_var": variance}, strict=False)
    norm.weight[own] = gains * (variance[own] + norm.eps).sqrt()
    norm.bias[own] = gains * mean[own] + bias
    norm.weight[own.stop :] = norm.weight[own].median()
    return torch.relu(norm(sums))
