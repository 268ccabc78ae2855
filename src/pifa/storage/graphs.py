"""What a network's graph may hold. ONNX at large can loop for ever, and name files to read.

The graph is read here by hand, so that a hostile file is refused at its first fault. The libraries
build the whole message first: on 20 MB of empty fields, `onnx` took 1.5 GB and `protobuf` 0.9 GB.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

MAX_NODES = 1000
# None of these holds a further graph, or makes an array whose size is one of its inputs.
_OPERATORS = {
    b"Concat", b"MatMul", b"MatMulIntegerToFloat", b"Mean", b"QLinearConv", b"Reshape", b"Slice",
    b"Split", b"Transpose",
}  # fmt: skip
# These can give more than they take, so each is allowed once.
_GROWING = b"Concat", b"MatMul", b"MatMulIntegerToFloat", b"Mean"
_LARGEST_ATTRIBUTE = 16  # of a stride, a padding or an axis
_MAX_REPEATS = 10 * MAX_NODES  # of one field: each node has up to nine inputs, mostly weights

# Field numbers, from onnx.proto.
_IR_VERSION, _GRAPH, _OPERATOR_SETS = 1, 7, 8
_NODES, _NAME, _WEIGHTS, _INPUTS, _OUTPUTS = 1, 2, 5, 11, 12
_OPERATOR, _ATTRIBUTES = 4, 5
_NODE_FIELDS = 1, 2, 3, _OPERATOR, _ATTRIBUTES, 7  # also its inputs, outputs, name and domain
_TENSOR_FIELDS = 1, 2, 8, 9  # shape, type, name and the bytes themselves
_INTEGER, _INTEGERS = 3, 8
_ATTRIBUTE_FIELDS = 1, _INTEGER, _INTEGERS, 20  # also its name and type
# From a graph's output, by way of its type, tensor type, shape and last dimension, to the length.
_WAY_TO_CHANNELS = 2, 1, 2, 1, 1
_ANY_FIELD = range(2**29)
_VARINT, _BYTES = 0, 2  # the wire types that are allowed


def check_graph(model: bytes) -> None:
    """Raise a ValueError unless it is of the plain kind that pifa's trainers write."""
    (graph,) = _fields(model, (_IR_VERSION, _GRAPH, _OPERATOR_SETS), "a part")[_GRAPH]
    parts = _fields(graph, (_NODES, _NAME, _WEIGHTS, _INPUTS, _OUTPUTS), "a part")
    for tensor in parts[_WEIGHTS]:
        _fields(tensor, _TENSOR_FIELDS, "weights in an outside file, or in a form")
    if len(parts[_NODES]) > MAX_NODES:
        raise ValueError(f"a network has more nodes than the limit, {MAX_NODES}")
    nodes = [_fields(node, _NODE_FIELDS, "a node") for node in parts[_NODES]]
    growing = [kind for node in nodes for kind in node[_OPERATOR] if kind in _GROWING]
    if len(growing) > len(set(growing)):
        raise ValueError("a network repeats an operator that makes arrays larger")
    for node in nodes:
        if strange := set(node[_OPERATOR]) - _OPERATORS:
            raise ValueError(f"a network uses {strange.pop()!r}, which pifa does not allow")
        for attribute in node[_ATTRIBUTES]:
            fields = _fields(attribute, _ATTRIBUTE_FIELDS, "a setting")
            values = fields[_INTEGER] + fields[_INTEGERS]
            if not all(isinstance(value, int) and value <= _LARGEST_ATTRIBUTE for value in values):
                raise ValueError("a network has a setting that is out of range")


def output_channels(model: bytes) -> int:
    """The length of the last axis of the graph's output, as the graph states it."""
    part: Any = memoryview(model)  # whose slices copy no weights
    for field in _GRAPH, _OUTPUTS, *_WAY_TO_CHANNELS:
        if not (values := _fields(part, _ANY_FIELD, "a part")[field]):
            raise ValueError("a network does not state the shape of its output")
        part = values[-1]
    return int(part)


def _fields(message: bytes, allowed: Collection[int], what: str) -> dict[int, list[Any]]:
    """A protocol buffer's numbers and bytes, by field. A field that is not `allowed` is refused."""
    fields: dict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        field, wire_type = divmod(key, 8)
        is_bytes = wire_type == _BYTES
        if field not in allowed or wire_type not in (_VARINT, _BYTES):
            raise ValueError(f"a network has {what} that pifa does not allow")
        if len(fields[field]) > _MAX_REPEATS:
            raise ValueError("a network has too many parts")
        value, at = _varint(message, at)
        fields[field].append(message[at : at + value] if is_bytes else value)
        at += value * is_bytes
    return fields


def _varint(message: bytes, start: int) -> tuple[int, int]:
    """A number of seven bits a byte, lowest first, in at most ten bytes. Also where it ends."""
    value = 0
    for i, byte in enumerate(message[start : start + 10]):
        value |= (byte & 127) << 7 * i
        if byte < 128:
            return value, start + i + 1
    raise ValueError("a network is cut short")
