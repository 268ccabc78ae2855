"""A recipe as stages that are made when first needed, and kept on disk."""

import argparse
import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, ClassVar

import torch

from pifa import Model, evaluate
from pifa.training.networks.loop import Run
from recipes.training.packs import read_pack, write_pack
from recipes.training.plans import SCHEDULES

log = logging.getLogger("pifa.recipes")

_WORTH_COMPILING = 500  # steps


@dataclass
class Stages(ABC):
    """Each stage is kept in the work folder, and training goes on from its last checkpoint."""

    data: Path
    photos: Path
    work: Path
    mediapipe: str | None = None
    effort: float = 1.0
    """Multiplies the steps that each network is trained for."""
    anew: bool = False
    """Whether the networks start at random, and not from the shipped ones."""

    name: ClassVar[str]

    @abstractmethod
    def models(self) -> dict[str, Model]:
        """The finished models by name. Asking for them makes every stage that they need."""

    def kept(self, file_name: str) -> Path:
        """Where this recipe keeps a stage or a checkpoint."""
        (folder := self.work / self.name).mkdir(parents=True, exist_ok=True)
        return folder / file_name

    def run(self, name: str) -> Run:
        """Of the network that has this name in `SCHEDULES`."""
        schedule = SCHEDULES[name]
        steps = math.ceil(self.effort * schedule.steps)
        schedule = schedule._replace(steps=steps, compiled=steps > _WORTH_COMPILING)
        return Run(schedule, self.kept(f"{name}.checkpoint"))

    @classmethod
    def main(cls, description: str | None) -> None:
        """Run the recipe as a command, which writes its models into the work folder."""
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("data", type=Path, help="the labelled data sets")
        parser.add_argument("photos", type=Path, help="the further photos")
        parser.add_argument("work", type=Path, help="where stages and checkpoints are kept")
        parser.add_argument("--mediapipe", metavar="PYTHON", help="a Python that has MediaPipe")
        parser.add_argument("--effort", type=float, default=1, help="multiplies the training steps")
        parser.add_argument("--anew", action="store_true", help="start from random weights")
        parser.add_argument("--only", nargs="+", help="make these stages, on one core")
        settings = vars(parser.parse_args())
        only, recipe = settings.pop("only"), cls(**settings)
        logging.basicConfig(format="%(asctime)s %(message)s")
        logging.getLogger("pifa").setLevel(logging.DEBUG)
        if only:
            torch.set_num_threads(1)
            for stage_name in only:
                getattr(recipe, stage_name)
        else:
            for name, model in recipe.models().items():
                with_figures(model, recipe.data).save(recipe.work / f"{name}.pifa")


def stage(make: Callable[[Any], Any]) -> cached_property:
    """Decorate a method of `Stages` as a property whose value is kept under its name."""

    @wraps(make)
    def kept(recipe: Stages) -> Any:
        path = recipe.kept(f"{make.__name__}.pack")
        if not path.exists():
            write_pack(path, make(recipe))
            log.debug("made the stage %s of %s", make.__name__, recipe.name)
        return read_pack(path)

    return cached_property(kept)


def with_figures(model: Model, data: Path) -> Model:
    """The model with its figures on AFLW2000-3D in its card."""
    report = evaluate(model, data / "aflw2000/AFLW2000.zip")
    return replace(model, card=model.card | {"measured": {"AFLW2000-3D": report.rounded()}})
