"""A recipe as stages that are made when first needed, and kept on disk."""

import argparse
import logging
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

import torch

from pifa import Model, evaluate
from pifa.storage.files import replacing


@dataclass
class Stages(ABC):
    """Each stage is kept in the work folder, and training goes on from its last checkpoint."""

    data: Path
    photos: Path
    work: Path
    mediapipe: str | None = None

    @abstractmethod
    def model(self) -> Model:
        """The finished model. Asking for it makes every stage that it needs."""

    def checkpoint(self, name: str) -> Path:
        return self.work / f"{name}.pt"

    @classmethod
    def main(cls, description: str | None, name: str) -> None:
        """Run the recipe as a command, which writes `name`.pifa into the work folder."""
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("data", type=Path, help="the labelled data sets")
        parser.add_argument("photos", type=Path, help="the further photos")
        parser.add_argument("work", type=Path, help="where stages and checkpoints are kept")
        parser.add_argument("--mediapipe", metavar="PYTHON", help="for open: one with MediaPipe")
        parser.add_argument("--only", nargs="+", help="make these stages, on one core")
        arguments = parser.parse_args()
        logging.basicConfig(format="%(asctime)s %(message)s")
        logging.getLogger("pifa").setLevel(logging.DEBUG)

        recipe = cls(arguments.data, arguments.photos, arguments.work, arguments.mediapipe)
        recipe.work.mkdir(parents=True, exist_ok=True)
        if arguments.only:
            torch.set_num_threads(1)
            for stage_name in arguments.only:
                getattr(recipe, stage_name)
        else:
            with_figures(recipe.model(), recipe.data).save(recipe.work / f"{name}.pifa")


def stage(make: Callable[[Any], Any]) -> cached_property:
    """Decorate a method of `Stages` as a property whose value is pickled under its name."""

    @wraps(make)
    def kept(recipe: Stages) -> Any:
        path = recipe.work / f"{make.__name__}.pkl"
        if not path.exists():
            made = pickle.dumps(make(recipe))
            with replacing(path) as partial:
                partial.write_bytes(made)
        return pickle.loads(path.read_bytes())

    return cached_property(kept)


def with_figures(model: Model, data: Path) -> Model:
    """The model with its figures on AFLW2000-3D in its card."""
    report = evaluate(model, data / "aflw2000/AFLW2000.zip")
    return replace(model, card=model.card | {"measured": {"AFLW2000-3D": report.rounded()}})
