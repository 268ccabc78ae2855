"""How many faces `pifa blur` hides: in photos of WIDER FACE, and in clips by YuNet's word."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from peers import YuNet, parser
from tables import table
from timing import PIFA

import pifa
from pifa.arrays import Flags, Floats
from pifa.blurring.heads import every_find
from pifa.blurring.settings import MIN_FACE, MIN_SCORE
from pifa.imaging.picture import Picture
from pifa.readers.images import read_image

sys.path.insert(0, str(Path(__file__).parents[1]))
from recipes.data.wider import WiderPhoto, wider_photos

COVERED = 0.9  # the share of a labelled box that must be hidden
HEIGHTS = {"From 20 px": (20, np.inf), "20 to 40 px": (20, 40), "From 40 px": (40, np.inf)}


def hidden_share(is_hidden: Flags, box: Floats) -> float:
    left, top, right, bottom = np.rint(box + 0.5).astype(int).clip(0)
    inside = is_hidden[top:bottom, left:right]
    return float(inside.mean()) if inside.size else 0.0


def on_photos(aligner: pifa.Aligner, photos: list[WiderPhoto]) -> list[str]:
    heights, shares, false_faces, seconds = [], [], 0, 0.0
    for photo in photos:
        pixels = read_image(photo.path).rgb
        started = time.process_time()
        faces = [sighting.face for sighting in every_find(aligner, Picture.of(pixels))]
        is_hidden = np.array(pifa.blur(np.full_like(pixels, 255), faces, "fill"))[..., 0] == 0
        seconds += time.process_time() - started
        for box in photo.boxes[photo.is_valid]:
            heights.append(box[3] - box[1])
            shares.append(hidden_share(is_hidden, box))
        for face in faces:
            centre = (face.box[:2] + face.box[2:]) / 2
            is_inside = (photo.boxes[:, :2] <= centre) & (centre <= photo.boxes[:, 2:])
            false_faces += not is_inside.all(axis=1).any()
    heights, is_covered = np.array(heights), np.array(shares) >= COVERED
    bands = [is_covered[(least <= heights) & (heights < most)] for least, most in HEIGHTS.values()]
    return [
        *(f"{band.mean():.1%} of {len(band):,}" for band in bands),
        f"{false_faces / len(photos):.1f}",
        f"{1000 * seconds / len(photos):.0f}",
    ]


def on_clip(clip: Path, options: list[str], yunet: YuNet, every: int) -> list[int]:
    def frames_with_faces(path: Path) -> list[bool]:
        frames = (frame for frame in pifa.read_video(path) if frame.number % every == 0)
        return [len(yunet.boxes_of_rgb(frame.pixels)) > 0 for frame in frames]

    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*PIFA, "blur", clip, "-o", folder, *options], check=True)
        before, after = frames_with_faces(clip), frames_with_faces(Path(folder, clip.name))
    return [len(before), sum(before), sum(after)]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("photos", type=Path, help="the folder of fetched photo sets")
    options.add_argument("--every", type=int, default=1, help="take every nth photo and frame")
    options.add_argument("--min-face", type=float, default=MIN_FACE)
    options.add_argument("--min-score", type=float, default=MIN_SCORE)
    arguments = options.parse_args()
    search = {"min_face": arguments.min_face, "min_score": arguments.min_score}

    photos = list(wider_photos(arguments.data, arguments.photos, "validation"))[:: arguments.every]
    aligner = pifa.Aligner(arguments.model, **search)
    aligner(photos[0].path)  # This compiles it.
    heads = [*HEIGHTS, "False faces a photo", "ms a photo"]
    table(f"{len(photos)} photos", heads, {f"`{arguments.model}`": on_photos(aligner, photos)})

    flags = [f"--{name.replace('_', '-')}={value}" for name, value in search.items()]
    flags.append(f"--model={arguments.model}")
    yunet, clips = YuNet(arguments.data), sorted((arguments.data / "videos").iterdir())
    rows = {clip.name: on_clip(clip, flags, yunet, arguments.every) for clip in clips}
    table("Clip", ["Frames", "With a face for YuNet, before", "After"], rows)


if __name__ == "__main__":
    main()
