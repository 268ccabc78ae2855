"""The training loop of every network."""

import logging
import time
from collections.abc import Callable, Sequence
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

StepCallback = Callable[[float, float | None], None]
"""Takes the share of the steps that is done, and the latest validation error if there is one."""
_Stateful = torch.nn.Module | torch.optim.Optimizer

# The learning rate rises over the first of these shares of the steps, and falls over the last. It
# would reach zero just after the end, so that the last step still counts.
_WARM_UP, _DECAY, _ZERO_AT = 0.01, 0.8, 1.002
_ADAM_BETAS, _ADAM_WEIGHT_DECAY = (0.9, 0.99), 0.01


class Schedule(NamedTuple):
    steps: int
    batch: int = 96
    rate: float = 0.003
    """The learning rate, at its highest."""
    weight_decay: float = 0.1
    """Of the convolutions."""
    seed: int = 0
    report_every: int = 500
    """Steps between validations, and between checkpoints."""
    stop_at: int | None = None
    """The step at which a draft ends, before the rate has fallen, for another run to go on from."""

    def rate_at(self, step: int) -> float:
        done = step / self.steps
        return self.rate * min(done / _WARM_UP, 1.0, (_ZERO_AT - done) / _DECAY)


def optimize(
    network: ConvNet,
    loss_of_batch: Callable[[np.random.Generator], Tensor],
    schedule: Schedule,
    checkpoint: Path | None = None,
    validate: Callable[[], float] | None = None,
    on_step: StepCallback | None = None,
) -> None:
    """Train the network in place, on a GPU if there is one. It resumes if `checkpoint` exists."""
    network.to("cuda" if torch.cuda.is_available() else "cpu")
    optimizers = _optimizers(network, schedule)
    stateful: list[_Stateful] = [network, *optimizers]
    done = _restore(checkpoint, stateful) if checkpoint and checkpoint.exists() else 0

    last, error = schedule.stop_at or schedule.steps, None
    losses, started = [], time.monotonic()
    for step in range(done + 1, last + 1):
        network.train()
        network.zero_grad()
        # With a generator for each step, a resumed run sees the same batches as an unbroken one.
        loss = loss_of_batch(np.random.default_rng([schedule.seed, step]))
        loss.backward()  # type: ignore[no-untyped-call]
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = schedule.rate_at(step)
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
                _save(checkpoint, step, stateful)
            losses, started = [], time.monotonic()
        if on_step:
            on_step(step / last, error)
    network.eval().cpu()


def _optimizers(network: ConvNet, schedule: Schedule) -> list[torch.optim.Optimizer]:
    """Muon is made for the hidden layers' matrices, so AdamW takes all else."""
    others = [*network.norms.parameters(), *network.head.parameters()]
    return [
        Muon(network.convs.parameters(), schedule.rate, schedule.weight_decay),
        torch.optim.AdamW(others, schedule.rate, _ADAM_BETAS, weight_decay=_ADAM_WEIGHT_DECAY),
    ]


def _save(checkpoint: Path, step: int, stateful: Sequence[_Stateful]) -> None:
    with replacing(checkpoint) as partial, partial.open("wb") as file:
        torch.save({"step": step, "states": [part.state_dict() for part in stateful]}, file)


def _restore(checkpoint: Path, stateful: Sequence[_Stateful]) -> int:
    """Load the saved states, and return the step at which they were saved."""
    with resuming(checkpoint):
        saved = torch.load(checkpoint, "cpu", weights_only=True)
        for part, state in zip(stateful, saved["states"], strict=True):
            part.load_state_dict(state)
        return int(saved["step"])
