"""The teacher: DINOv2-S (Oquab et al. 2024) with heads for all that a fine layer gives.

It is far too slow to ship. It labels faces for the small networks, which then learn from many more
and better labels than people have made.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import (
    gelu,
    interpolate,
    pad,
    pixel_unshuffle,
    scaled_dot_product_attention,
)

from pifa.arrays import Floats
from pifa.geometry.scheme import BUILT_IN_COUNT

SIZE, ZOOM = 168, 1.25
"""Its crop's side in pixels, and its window's side over the face's."""

_PATCH, _WIDTH, _HEADS, _BLOCKS = 14, 384, 6, 12  # DINOv2-S's
_CELLS = SIZE // _PATCH
_NORM_EPSILON = 1e-6
_MOST_SKIPPING = 0.1  # the last block's chance to be skipped in training (stochastic depth)
_SITES = BUILT_IN_COUNT + 2  # the contour points and the irises
_VOTE_UNIT = 0.05  # window sides
_NARROW, _HIDDEN = 16, 768  # the head's values for each token, and in its hidden layer
_HEAD_WEIGHT = 0.003


class Opinion(NamedTuple):
    values: Tensor
    """(n,C), as a fine layer gives them. Its moves and irises are not used."""
    sites: Tensor
    """(n,70,2): the contour points and the irises, in the window."""


class Block(nn.Module):
    """A transformer block, whose two branches each have a gain."""

    def __init__(self, skipping: float) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm(_WIDTH, _NORM_EPSILON) for _ in range(2))
        self.qkv, self.out = nn.Linear(_WIDTH, 3 * _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.fc1, self.fc2 = nn.Linear(_WIDTH, 4 * _WIDTH), nn.Linear(4 * _WIDTH, _WIDTH)
        self.gains, self.skipping = nn.Parameter(torch.ones(2, _WIDTH)), skipping

    def forward(self, tokens: Tensor) -> Tensor:
        gains = self.gains[:, None, None]
        if self.training:
            is_kept = torch.rand(2, len(tokens), 1, 1, device=tokens.device) >= self.skipping
            gains = gains * is_kept / (1 - self.skipping)
        by_head = self.qkv(self.norm1(tokens)).unflatten(2, (3, _HEADS, -1))
        attended = scaled_dot_product_attention(*by_head.permute(2, 0, 3, 1, 4))
        tokens = tokens + gains[0] * self.out(attended.transpose(1, 2).flatten(2))
        return tokens + gains[1] * self.fc2(gelu(self.fc1(self.norm2(tokens))))

    def take_from(self, dino: Mapping[str, Tensor], prefix: str) -> None:
        names = {"norm1": "norm1", "norm2": "norm2", "out": "attention.output.dense"}
        names |= {"fc1": "mlp.fc1", "fc2": "mlp.fc2"}
        state = {"gains": torch.stack([dino[f"{prefix}.layer_scale{i}.lambda1"] for i in (1, 2)])}
        for part in "weight", "bias":
            state |= {f"{ours}.{part}": dino[f"{prefix}.{names[ours]}.{part}"] for ours in names}
            qkv = [f"{prefix}.attention.attention.{n}.{part}" for n in ("query", "key", "value")]
            state[f"qkv.{part}"] = torch.cat([dino[name] for name in qkv])
        self.load_state_dict(state)


class Teacher(nn.Module):
    """Each token votes for where each site is. A small head gives all else.

    `centres` and `units` scale the head's values, as in `Scaling`.
    """

    hardware = ""
    """What it was trained on, for its students' cards."""

    def __init__(self, centres: Floats, units: Floats) -> None:
        super().__init__()
        self.patches = nn.Linear(3 * _PATCH**2, _WIDTH)
        self.places = nn.Parameter(torch.zeros(1 + _CELLS**2, _WIDTH))
        skippings = torch.linspace(0, _MOST_SKIPPING, _BLOCKS).tolist()
        self.blocks = nn.Sequential(*map(Block, skippings))
        self.norm = nn.LayerNorm(_WIDTH, _NORM_EPSILON)
        self.votes, self.narrow = nn.Linear(_WIDTH, 3 * _SITES), nn.Linear(_WIDTH, _NARROW)
        self.hidden = nn.Linear(_NARROW * _CELLS**2 + 2 * _WIDTH + 2 * _SITES, _HIDDEN)
        self.head = nn.Linear(_HIDDEN, len(centres))
        for layer in self.votes, self.head:
            nn.init.normal_(layer.weight, std=_HEAD_WEIGHT)
            nn.init.zeros_(layer.bias)
        steps = (torch.arange(_CELLS) + 0.5) / _CELLS - 0.5
        cells = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
        self.register_buffer("cells", cells.reshape(-1, 1, 2))
        self.register_buffer("centres", torch.tensor(centres).float())
        self.register_buffer("units", torch.tensor(units).float())

    @torch.no_grad()
    def take_from(self, dino: Mapping[str, Tensor]) -> None:
        """Start from the weights of `facebook/dinov2-small`."""
        stem = "embeddings.patch_embeddings.projection"
        self.patches.weight.copy_(dino[f"{stem}.weight"].flatten(1))
        self.patches.bias.copy_(dino[f"{stem}.bias"])
        self.norm.load_state_dict({part: dino[f"layernorm.{part}"] for part in ("weight", "bias")})
        for i, block in enumerate(self.blocks):
            block.take_from(dino, f"encoder.layer.{i}")
        (places,) = dino["embeddings.position_embeddings"]
        grid = places[1:].T.unflatten(1, (round(len(places) ** 0.5), -1))
        (grid,) = interpolate(grid[None], _CELLS, mode="bicubic", antialias=True)
        self.places[0] = places[0] + dino["embeddings.cls_token"].flatten()
        self.places[1:] = grid.flatten(1).T

    def forward(self, crops: Tensor) -> Opinion:
        """Of (n,3,SIZE,SIZE) scaled crops."""
        with torch.autocast(crops.device.type, torch.bfloat16, enabled=crops.is_cuda):
            patches = self.patches(pixel_unshuffle(crops, _PATCH).flatten(2).mT)
            tokens = self.blocks(pad(patches, (0, 0, 1, 0)).float() + self.places)
        summary, tokens = self.norm(tokens).split([1, _CELLS**2], dim=1)
        sureness, offsets = self.votes(tokens).unflatten(2, (_SITES, 3)).split([1, 2], dim=3)
        sites = (sureness.softmax(1) * (self.cells + _VOTE_UNIT * offsets)).sum(1)
        # The factors bring each part to about unit size.
        parts = self.narrow(tokens) / 2, summary / 2, tokens.mean(1), 8 * sites.detach()
        hidden = gelu(self.hidden(torch.cat([part.flatten(1) for part in parts], dim=1)))
        return Opinion(self.centres + self.units * self.head(hidden), sites)
