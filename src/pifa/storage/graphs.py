"""What a network's graph may hold: ONNX at large can loop for ever, and name files to read."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

MAX_NODES = 1000
# None has a graph of its own, or makes an array of a size that it is told.
_OPERATORS = {
    b"Concat", b"MatMul", b"MatMulIntegerToFloat", b"Mean", b"QLinearConv", b"Reshape", b"Slice",
    b"Split", b"Transpose",
}  # fmt: skip
_GROWING = b"Concat", b"MatMul", b"MatMulIntegerToFloat", b"Mean"  # each is allowed once
_LARGEST_SETTING = 16  # a stride, a padding or an axis

# Field numbers, from onnx.proto.
_IR_VERSION, _GRAPH, _OPERATOR_SETS = 1, 7, 8
_NODES, _NAME, _WEIGHTS, _INPUTS, _OUTPUTS = 1, 2, 5, 11, 12
_OPERATOR, _SETTINGS = 4, 5
_NODE_FIELDS = 1, 2, 3, _OPERATOR, _SETTINGS, 7  # also its inputs, outputs, name and domain
_TENSOR_FIELDS = 1, 2, 8, 9  # shape, type, name and the bytes themselves
_SETTING_NAME, _INTEGER, _INTEGERS, _SETTING_TYPE = 1, 3, 8, 20


def check_graph(model: bytes) -> None:
    """Raise a ValueError unless it is of the plain kind that pifa's trainers write."""
    (graph,) = _fields(model, (_IR_VERSION, _GRAPH, _OPERATOR_SETS), "a part")[_GRAPH]
    parts = _fields(graph, (_NODES, _NAME, _WEIGHTS, _INPUTS, _OUTPUTS), "a part")
    for tensor in parts[_WEIGHTS]:
        _fields(tensor, _TENSOR_FIELDS, "weights in an outside file, or in a form")
    if len(parts[_NODES]) > MAX_NODES:
        raise ValueError(f"a network has more nodes than the limit, {MAX_NODES}")
    nodes = [_fields(own, _NODE_FIELDS, "a node") for own in parts[_NODES]]
    growing = [kind for node in nodes for kind in node[_OPERATOR] if kind in _GROWING]
    if len(growing) > len(set(growing)):
        raise ValueError("a network repeats an operator that makes arrays larger")
    for node in nodes:
        if strange := set(node[_OPERATOR]) - _OPERATORS:
            raise ValueError(f"a network uses {strange.pop()!r}, which pifa does not allow")
        for setting in node[_SETTINGS]:
            own = _fields(setting, (_SETTING_NAME, _INTEGER, _INTEGERS, _SETTING_TYPE), "a setting")
            values = own[_INTEGER] + own[_INTEGERS]
            if not all(isinstance(value, int) and value <= _LARGEST_SETTING for value in values):
                raise ValueError("a network has a setting that is out of range")


def _fields(message: bytes, allowed: Collection[int], what: str) -> dict[int, list[Any]]:
    """A protocol buffer's numbers and bytes, by field. The `onnx` package is only for training."""
    fields: dict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(message):
        key, at = _number(message, at)
        field, is_bytes = key >> 3, key & 7 == 2
        if field not in allowed or not (is_bytes or key & 7 == 0):
            raise ValueError(f"a network has {what} that pifa does not allow")
        if len(fields[field]) > 10 * MAX_NODES:
            raise ValueError("a network has too many parts")
        value, at = _number(message, at)
        fields[field].append(message[at : at + value] if is_bytes else value)
        at += value * is_bytes
    return fields


def _number(message: bytes, start: int) -> tuple[int, int]:
    """Seven bits a byte, and where they end."""
    value = 0
    for i, byte in enumerate(message[start : start + 10]):
        value |= (byte & 127) << 7 * i
        if byte < 128:
            return value, start + i + 1
    raise ValueError("a network is cut short")
