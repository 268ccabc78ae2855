"""The training loop of every network."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pifa.storage.files import replacing
from pifa.training.checkpoints import resuming
from pifa.training.networks.convnet import ConvNet
from pifa.training.networks.muon import Muon

log = logging.getLogger(__name__)


class Schedule(NamedTuple):
    steps: int
    batch: int = 96
    rate: float = 0.003
    weight_decay: float = 0.1
    seed: int = 0
    report_every: int = 500
    stop_at: int | None = None
    """Where a draft ends, before the rate has fallen fully, for another round to go on from."""


def optimize(
    network: ConvNet,
    loss_of_batch: Callable[[np.random.Generator], Tensor],
    schedule: Schedule,
    checkpoint: Path | None = None,
    validate: Callable[[], float] | None = None,
    tell: Callable[[float, float | None], None] | None = None,
) -> None:
    """Train in place, on a GPU if there is one, going on from `checkpoint` if it exists.

    `tell` hears the share that is done, and the latest of `validate`'s errors.
    """
    network.to("cuda" if torch.cuda.is_available() else "cpu")
    matrices = [conv.weight for conv, _ in network.layers()]
    others = [*network.norms.parameters(), *network.head.parameters()]
    optimizers = [
        Muon(matrices, schedule.rate, schedule.weight_decay),
        torch.optim.AdamW(others, schedule.rate, betas=(0.9, 0.99), weight_decay=0.01),
    ]
    parts: list[torch.nn.Module | torch.optim.Optimizer] = [network, *optimizers]
    done, error = 0, None
    if checkpoint and checkpoint.exists():
        with resuming(checkpoint):
            done, states = torch.load(checkpoint, "cpu", weights_only=True)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)

    losses, started, last = [], time.monotonic(), schedule.stop_at or schedule.steps
    for step in range(done + 1, last + 1):
        network.train()
        network.zero_grad()
        # A generator for each step, so that a resumed run sees the same batches.
        loss = loss_of_batch(np.random.default_rng([schedule.seed, step]))
        loss.backward()  # type: ignore[no-untyped-call]
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = schedule.rate * _share_of_rate(step / schedule.steps)
            optimizer.step()
        losses.append(loss.item())

        if step % schedule.report_every == 0 or step == last:
            network.eval()
            speed = len(losses) * schedule.batch / (time.monotonic() - started)
            error = validate() if validate else None
            log.debug(
                "step %d, %.0f a second, loss %.4f, error %s", step, speed, np.mean(losses), error
            )
            if checkpoint:
                with replacing(checkpoint) as partial, partial.open("wb") as file:
                    torch.save((step, [part.state_dict() for part in parts]), file)
            losses, started = [], time.monotonic()
        if tell:
            tell(step / last, error)
    network.eval().cpu()


def _share_of_rate(progress: float) -> float:
    """A short warm-up, a plateau, and a long straight fall."""
    return min(progress / 0.01, 1.0, (1.002 - progress) / 0.8)
