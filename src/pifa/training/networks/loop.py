"""The training loop of every network."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from pifa.storage.files import replacing
from pifa.training.checkpoints import resuming
from pifa.training.networks.device import compiling
from pifa.training.networks.dice import Dice
from pifa.training.networks.muon import Muon

log = logging.getLogger(__name__)

_Stateful = nn.Module | Optimizer

# The learning rate rises over the first of these shares of the steps, and falls over the last. It
# would reach zero just after the end, so that the last step still counts.
_WARM_UP, _DECAY, _ZERO_AT = 0.01, 0.8, 1.002
_ADAM_BETAS, _ADAM_WEIGHT_DECAY = (0.9, 0.99), 0.01
_LOCAL_RATE = 2.5  # a local head's, over the rest's. Each of its weights serves only one site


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
    compiled: bool = False
    """Whether to compile the work on pixels, as in `device.compiling`."""

    def rate_at(self, step: int) -> float:
        done = step / self.steps
        return self.rate * min(done / _WARM_UP, 1.0, (_ZERO_AT - done) / _DECAY)


@dataclass(frozen=True)
class Run:
    schedule: Schedule
    checkpoint: Path | None = None
    """The file that the run is saved in, and resumed from."""
    on_step: Callable[[float, float | None], None] | None = None
    """Takes the share of the steps that is done, and the latest validation error if any."""
    validate: Callable[[], float] | None = None


def optimize(
    network: nn.Module,
    loss_of_batch: Callable[[Dice], Tensor],
    run: Run,
    optimizers: Sequence[Optimizer] = (),
) -> None:
    """Train the network in place, on its device, and leave it on the CPU.

    Each group of parameters in `optimizers` has a "share" of the schedule's rate.
    """
    schedule, checkpoint, device = run.schedule, run.checkpoint, next(network.parameters()).device
    optimizers = optimizers or _optimizers(network, schedule)
    stateful: list[_Stateful] = [network, *optimizers]
    done = _restore(checkpoint, stateful) if checkpoint and checkpoint.exists() else 0

    error, losses, started = None, [], time.monotonic()
    network.train()
    for step in range(done + 1, schedule.steps + 1):
        network.zero_grad()
        with compiling(schedule.compiled):
            # With dice for each step, a resumed run sees the same batches as an unbroken one.
            loss = loss_of_batch(Dice(device, schedule.seed, step))
        loss.backward()
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group.get("share", 1) * schedule.rate_at(step)
            optimizer.step()
        losses.append(loss.detach())  # Reading it now would wait for a GPU.

        if step % schedule.report_every == 0 or step == schedule.steps:
            mean = float(torch.stack(losses).mean())
            speed = len(losses) * schedule.batch / (time.monotonic() - started)
            error = _validated(network, run.validate) if run.validate else None
            log.debug("step %d, %.0f a second, loss %.5f, error %s", step, speed, mean, error)
            if checkpoint:
                _save(checkpoint, step, stateful)
            losses, started = [], time.monotonic()
        if run.on_step:
            run.on_step(step / schedule.steps, error)
    network.eval().cpu()


@torch.no_grad()
def _validated(network: nn.Module, validate: Callable[[], float]) -> float:
    network.eval()
    error = validate()
    network.train()
    return error


def _optimizers(network: nn.Module, schedule: Schedule) -> list[Optimizer]:
    """Muon is made for the hidden layers' matrices, so AdamW takes all else."""
    named = dict(network.named_parameters())
    kernels = [named.pop(name) for name in [*named] if named[name].ndim == 4]
    local = [named.pop(name) for name in [*named] if name.startswith("local.")]
    groups: list[dict[str, Any]] = [
        {"params": [*named.values()]},
        {"params": local, "share": _LOCAL_RATE},
    ]
    return [
        Muon(kernels, schedule.rate, schedule.weight_decay),
        AdamW(groups, schedule.rate, _ADAM_BETAS, weight_decay=_ADAM_WEIGHT_DECAY, fused=True),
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
