"""How fast `open`'s training faces are rendered, at 96 pixels, on two cores."""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from recipes.models.open_track import OpenTrack

FACES, VIEWS = 300, 5


def rate(recipe: OpenTrack) -> float:
    recipe.studio = replace(recipe.studio, size=96)
    faces = recipe.fairface.take(np.arange(2 * FACES))
    recipe.render(faces, 1, 1)
    started = time.perf_counter()
    return len(recipe.render(faces, FACES, VIEWS).images) / (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs=3, type=Path, help="the recipe's DATA, PHOTOS and WORK")
    with ProcessPoolExecutor(2) as pool:
        print(f"{sum(pool.map(rate, [OpenTrack(*parser.parse_args().folders)] * 2)):.0f} a second")
