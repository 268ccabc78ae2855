"""Loops, branches and stored networks, for PyTorch code that is being exported.

PyTorch's own loops cannot carry a tensor whose size changes. So a body is traced once, between two
markers, and `assembling` makes a subgraph of all that depends on the first of them.
"""

from collections.abc import Callable, Sequence
from hashlib import sha256
from itertools import count
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.onnx.ops import symbolic, symbolic_multi_out
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten

from pifa.storage.network import Network

DOMAIN = "pifa"
BEGIN, END, LOOP, IF, NETWORK = "Begin", "End", "Loop", "If", "Network"
OPSET = 18
ANY_SIZE = -1
"""Along an axis whose length is known only when the graph runs."""

_BODIES = count()

# Tensors, or any nesting of them in tuples and dicts.
State = TypeVar("State")
Row = TypeVar("Row")


class Form(NamedTuple):
    dtype: torch.dtype
    shape: tuple[int, ...]

    @staticmethod
    def of(tensor: Tensor) -> "Form":
        return Form(tensor.dtype, tuple(n if type(n) is int else ANY_SIZE for n in tensor.shape))


class Step(NamedTuple, Generic[State, Row]):
    """What one turn of a loop gives."""

    state: State
    go_on: Tensor
    row: Row
    """The loop stacks these."""


def repeat(
    body: Callable[[Tensor, State], Step[State, Row]],
    state: State,
    most: Tensor | int,
    start: Tensor | bool = True,
) -> tuple[State, Row]:
    """The last state and the stacked rows. `body` takes the number of the turn and the state."""
    leaves, layout = tree_flatten(state)
    given = [torch.as_tensor(most).reshape(()), torch.as_tensor(start).reshape(()), *leaves]
    turn, _, *inner = _begin(given)
    step = body(turn, tree_unflatten(inner, layout))
    rows, row_layout = tree_flatten(step.row)
    # The keys of a dict may have come back in another order.
    graph = _end(turn, [step.go_on.reshape(()), *_leaves_like(step.state, state), *rows])
    stacked = [Form(row.dtype, (ANY_SIZE, *row.shape)) for row in rows]
    results = _marker(LOOP, [graph, *given], [*map(Form.of, leaves), *stacked])
    last, stacks = results[: len(leaves)], results[len(leaves) :]
    return tree_unflatten(last, layout), tree_unflatten(stacks, row_layout)


def either(
    condition: Tensor, then: Callable[[State], Row], otherwise: Callable[[State], Row], state: State
) -> Row:
    """What one of two functions makes of `state`. What does not depend on that is always run."""
    leaves, layout = tree_flatten(state)
    graphs: list[Tensor] = []
    answers: list[Row] = []
    for branch in then, otherwise:
        anchor, *inner = _begin([condition, *leaves])
        answers.append(branch(tree_unflatten(inner, layout)))
        graphs.append(_end(anchor, _leaves_like(answers[-1], answers[0])))
    examples, answer_layout = tree_flatten(answers[0])
    results = _marker(IF, [*graphs, condition], [*map(Form.of, examples)])
    answer: Row = tree_unflatten(results, answer_layout)
    return answer


def when(condition: Tensor, change: Callable[[State], State], state: State) -> State:
    return either(condition, change, lambda same: same, state)


def run_network(network: Network, pixels: Tensor, forms: Sequence[Form]) -> list[Tensor]:
    """All that a stored network gives for (1,H,W,3) bytes."""
    return _marker(NETWORK, [pixels], forms, graph=network_name(network))


def network_name(network: Network) -> str:
    return sha256(network.graph).hexdigest()[:12]


def operator(name: str, inputs: Sequence[Tensor], form: Form, **attributes: Any) -> Tensor:
    """One of ONNX's own operators, which PyTorch has no function for."""
    shape = [max(n, 0) for n in form.shape]
    result = symbolic(name, inputs, attributes, dtype=form.dtype, shape=shape, version=OPSET)
    return with_shape(result, form.shape)


def with_shape(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The same tensor, of which the tracer then knows no more than that shape."""
    if ANY_SIZE not in shape:
        return tensor
    sizes = sizes_of(tensor)
    sized = [sizes[axis].item() if n == ANY_SIZE else n for axis, n in enumerate(shape)]
    for size in sized:
        torch._check(size >= 0)  # type: ignore[no-untyped-call]
    return symbolic("Identity", [tensor], dtype=tensor.dtype, shape=sized, version=OPSET)  # type: ignore[arg-type]


def sizes_of(tensor: Tensor) -> Tensor:
    return operator("Shape", [tensor], Form(torch.int64, (tensor.ndim,)))


def count_of(tensor: Tensor) -> Tensor:
    """Its length, as a tensor."""
    return sizes_of(tensor)[0]


def rows_where(table: Tensor, chosen: Tensor) -> Tensor:
    form = Form(table.dtype, (ANY_SIZE, *table.shape[1:]))
    return operator("Compress", [table, chosen], form, axis=0)


def count_up_to(stop: Tensor) -> Tensor:
    limits = [torch.tensor(0), stop.long().reshape(()), torch.tensor(1)]
    return operator("Range", limits, Form(torch.int64, (ANY_SIZE,)))


def _leaves_like(tree: Any, model: Any) -> list[Tensor]:
    return tree_leaves(tree_map(lambda _, leaf: leaf, model, tree))


def _begin(given: list[Tensor]) -> list[Tensor]:
    """Its number keeps two bodies with the same inputs from being taken for one."""
    return _marker(BEGIN, given, [*map(Form.of, given)], number=next(_BODIES))


def _end(anchor: Tensor, results: list[Tensor]) -> Tensor:
    """A tensor that stands for the body whose first marker gave `anchor`."""
    return _marker(END, [anchor, *results], [Form(torch.bool, ())])[0]


def _marker(
    name: str, inputs: list[Tensor], forms: Sequence[Form], **attributes: Any
) -> list[Tensor]:
    results = symbolic_multi_out(
        f"{DOMAIN}::{name}",
        inputs,
        attributes,
        dtypes=[form.dtype for form in forms],
        shapes=[[max(n, 0) for n in form.shape] for form in forms],
        version=1,
    )
    return [with_shape(result, form.shape) for result, form in zip(results, forms, strict=True)]
