"""Tracking with the mesh, blendshapes, gaze and transform all read, beside FaceLandmarker."""

import time
from collections import defaultdict

import numpy as np
from comparison import Comparison
from london import views
from tables import table
from timing import use_one_core
from video import PATHS, RATE, SETTLED, filmed

import pifa
from pifa.arrays import Pixels

PEOPLE = 4
FIELDS = "mesh", "blendshapes", "gaze", "transform"


def seconds_a_frame(aligner: pifa.Aligner, frames: list[Pixels], fields: tuple[str, ...]) -> float:
    """Of the processor's time, with the tracker's searches."""
    tracker = pifa.Tracker(aligner)
    for i, frame in enumerate(frames):
        if i == SETTLED:
            started = time.process_time()
        for face in tracker.update(frame, i / RATE):
            for field in fields:
                getattr(face, field)
    return (time.process_time() - started) / (len(frames) - SETTLED)


def main(run: Comparison) -> None:
    use_one_core()
    rng, times = np.random.default_rng(0), defaultdict(list)
    for photo in views(run.data, "neutral_front")[:PEOPLE]:
        frames = filmed(photo, PATHS["slow"], rng)
        for name, aligner in run.aligners.items():
            times[name].append(
                [seconds_a_frame(aligner, frames, fields) for fields in ((), FIELDS)]
            )
        times["FaceLandmarker"].append(
            [run.landmarker(frames, "video").seconds[SETTLED:].mean()] * 2
        )
    medians = {name: 1000 * np.median(seconds, axis=0) for name, seconds in times.items()}
    rows = {name: [*ms, medians["FaceLandmarker"][1] / ms[1]] for name, ms in medians.items()}
    table("ms a frame", ["None read", "All read", "Times as fast"], rows)


if __name__ == "__main__":
    main(Comparison.from_arguments(__doc__))
