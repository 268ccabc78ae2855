"""The Muon optimiser, which makes each step of a weight matrix nearly orthogonal.

PyTorch's own takes no convolutions, and works in bfloat16, which many CPUs only emulate.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

_QUINTIC = 3.4445, -4.7750, 2.0315  # Newton-Schulz coefficients, from Jordan et al. 2024
_MOMENTUM = 0.95
_ROWS = 128  # the cost grows with their cube, so a wider layer is treated in blocks


def orthogonalize(matrix: Tensor) -> Tensor:
    """The matrix with every singular value brought near to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    # Iterating on the small Gram matrix touches the wide one only twice.
    gram = matrix @ matrix.T
    product = identity = torch.eye(len(gram), device=gram.device)
    for _ in range(5):
        factor = a * identity + b * gram + c * gram @ gram
        product, gram = factor @ product, factor @ gram @ factor
    return product @ matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.mul_(_MOMENTUM).add_(weight.grad)
                ahead = weight.grad.add(velocity, alpha=_MOMENTUM).reshape(len(weight), -1)
                # As large a step as AdamW's, so that the two share a learning rate.
                size = 0.2 * math.sqrt(max(ahead.shape)) * group["lr"]
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                blocks = [*map(orthogonalize, ahead.chunk(math.ceil(len(ahead) / _ROWS)))]
                weight.sub_(torch.cat(blocks).reshape(weight.shape), alpha=size)
