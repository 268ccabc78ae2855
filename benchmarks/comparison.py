"""The options of the benchmarks that run beside FaceLandmarker."""

import argparse
from pathlib import Path
from typing import NamedTuple

from pifa import Aligner
from recipes.labels.landmarker import Landmarker


class Comparison(NamedTuple):
    data: Path
    aligners: dict[str, Aligner]
    landmarker: Landmarker

    @staticmethod
    def from_arguments(description: str | None) -> "Comparison":
        options = argparse.ArgumentParser(description=description)
        options.add_argument("data", type=Path, help="the data folder: see docs/recipes.md")
        options.add_argument("photos", type=Path, help="the folder of fetched repositories")
        options.add_argument("--mediapipe", metavar="PYTHON", required=True, help="one that has it")
        options.add_argument("--models", nargs="+", default=["default", "open"])
        given = options.parse_args()
        aligners = {f"`{name}`": Aligner(name) for name in given.models}
        return Comparison(given.data, aligners, Landmarker(given.mediapipe, given.photos))
