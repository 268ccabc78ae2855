"""`pifa.blinks` on two clips, against blinks that are model-labelled from enlarged frames."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from comparison import Comparison
from tables import table

import pifa
from pifa.arrays import Floats
from pifa.geometry.blendshapes import BLENDSHAPES

# The first and last frame of each blink. In the doubtful ones the lids only come half down, so
# they count neither way. The three people are too blurred for any blink to be made out.
SURE = {"head_turn.avi": [(88, 91), (141, 143), (168, 171), (196, 199)], "three_people.avi": []}
DOUBTFUL = {"head_turn.avi": [(0, 7), (20, 22), (40, 44), (254, 258)], "three_people.avi": []}
SLACK = 1  # frames
BLINKS, SHUT = [BLENDSHAPES.index(f"eyeBlink{side}") for side in ("Left", "Right")], 0.5


def our_blinks(path: Path, aligner: pifa.Aligner) -> Floats:
    """(n,2) frames, of all ids."""
    tracker, tracks, times = pifa.Tracker(aligner), defaultdict(dict), []
    for frame in pifa.read_video(path):
        times.append(frame.time)
        for face in tracker.update(frame.pixels, frame.time):
            tracks[face.id][frame.time] = face
    seconds = np.concatenate(
        [pifa.blinks(list(track), track.values()) for track in tracks.values()]
    )
    return np.interp(seconds, times, range(len(times)))


def their_blinks(path: Path, run: Comparison) -> Floats:
    """Where the first face's `eyeBlink` passes a half, which is the usual rule."""
    found = run.landmarker([frame.pixels for frame in pifa.read_video(path)], "video")
    is_shut = np.pad(found.blendshapes[:, BLINKS].mean(axis=1) > SHUT, 1)
    return np.flatnonzero(np.diff(is_shut)).reshape(-1, 2) - (0, 1)


def missed_and_false(found: Floats, clip: str) -> list[int]:
    first, last = np.reshape(SURE[clip] + DOUBTFUL[clip], (-1, 2)).T
    meets = (found[:, :1] <= last + SLACK) & (found[:, 1:] >= first - SLACK)
    is_found = meets.any(axis=0)
    return [(~is_found[: len(SURE[clip])]).sum(), len(found) - is_found.sum()]


def main(run: Comparison) -> None:
    rows = defaultdict(list)
    for clip in SURE:
        path = run.data / "videos" / clip
        for name, aligner in run.aligners.items():
            rows[name] += missed_and_false(our_blinks(path, aligner), clip)
        rows["FaceLandmarker, one face"] += missed_and_false(their_blinks(path, run), clip)
    table("Blinks", [f"{kind} in `{clip}`" for clip in SURE for kind in ("Missed", "False")], rows)


if __name__ == "__main__":
    main(Comparison.from_arguments(__doc__))
