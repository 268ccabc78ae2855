"""Find faces beside YuNet and SCRFD, on WIDER FACE's validation part. It tunes nothing."""

import argparse
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import onnxruntime
import sets
from timing import shown, use_one_core

sys.path.insert(0, str(Path(__file__).parents[1]))
import pifa
from pifa.arrays import Flags, Floats, Pixels
from pifa.geometry.windows import box_centres
from pifa.readers.images import read_image
from recipes.data.wider import WiderPhoto, wider_photos
from recipes.labels.marking import Detections, Marker

MODELS = ["default", "accurate", "open", "open-accurate"]
SMALLEST_COUNTED = 40  # pixels: the height of the boxes that must be found
FALSE_IN_100 = 10, 20
LOWEST_SCORE = 0.2
SCORE_BINS = 0.2, 0.4, 0.6, 0.8, 0.95, 1.01
Search = Callable[[Pixels], Detections]


class Finds(NamedTuple):
    """All that one search gave on some photos."""

    scores: Floats
    is_false: Flags
    is_counted: Flags
    """Whether it is of a face that must be found."""


class Scrfd:
    """InsightFace's detector (Guo et al. 2021), on the photo reduced to 640 pixels."""

    SIDE, STRIDES, ANCHORS, LEAST_SCORE, SAME_FACE = 640, (8, 16, 32), 2, 0.3, 0.4

    def __init__(self, weights: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(weights, options)
        cells = []
        for stride in self.STRIDES:
            y, x = np.mgrid[: self.SIDE : stride, : self.SIDE : stride].reshape(2, -1)
            cells.append(np.c_[x, y, np.full(len(x), stride)].repeat(self.ANCHORS, axis=0))
        self.centres, self.strides = np.hsplit(np.concatenate(cells), [2])

    def __call__(self, rgb: Pixels) -> Detections:
        zoom, canvas = self.SIDE / max(rgb.shape[:2]), np.zeros((self.SIDE, self.SIDE, 3), np.uint8)
        small = cv2.resize(rgb, None, fx=zoom, fy=zoom)
        canvas[: small.shape[0], : small.shape[1]] = small
        blob = cv2.dnn.blobFromImage(canvas, 1 / 128, mean=(127.5,) * 3)
        outputs = self.session.run(None, {"images": blob})
        scores, reaches = np.hstack(outputs[:3])[0, :, 0], np.hstack(outputs[3:6])[0] * self.strides
        corners, sizes = self.centres - reaches[:, :2], reaches[:, :2] + reaches[:, 2:]
        kept = [*cv2.dnn.NMSBoxes(np.c_[corners, sizes], scores, self.LEAST_SCORE, self.SAME_FACE)]
        return Detections(np.c_[corners, corners + sizes][kept] / zoom, scores[kept])


def search_of(aligner: pifa.Aligner) -> Search:
    def search(rgb: Pixels) -> Detections:
        faces = aligner(rgb)
        return Detections(
            np.reshape([f.box for f in faces], (-1, 4)), np.array([f.score for f in faces])
        )

    return search


def must_be_found(photo: WiderPhoto) -> Flags:
    return photo.is_valid & (photo.boxes[:, 3] - photo.boxes[:, 1] >= SMALLEST_COUNTED)


def judged(found: Detections, photo: WiderPhoto) -> Finds:
    """Best first, each box takes the nearest free face that holds its centre."""
    order, is_free = np.argsort(-found.scores), np.ones(len(photo.boxes), bool)
    (corners, far_corners), faces = np.hsplit(photo.boxes, 2), np.full(len(order), -1)
    for i, centre in enumerate(box_centres(found.boxes[order])):
        if (holds := ((corners <= centre) & (centre <= far_corners)).all(axis=1) & is_free).any():
            distances = np.linalg.norm(box_centres(photo.boxes) - centre, axis=1)
            faces[i] = np.where(holds, distances, np.inf).argmin()
            is_free[faces[i]] = False
    return Finds(found.scores[order], faces < 0, np.r_[must_be_found(photo), False][faces])


def row(name: str, search: Search, timed: Search, photos: list[WiderPhoto]) -> Finds:
    """`timed` is the search at its usual threshold."""
    parts, usual_parts, seconds = [], [], []
    for photo in photos:
        rgb, started = read_image(photo.path).rgb, time.perf_counter()
        found = timed(rgb)
        seconds.append(time.perf_counter() - started)
        usual_parts.append(judged(found, photo))
        parts.append(judged(found if search is timed else search(rgb), photo))
    finds, usual = (Finds(*map(np.concatenate, zip(*p, strict=True))) for p in (parts, usual_parts))
    order, faces = np.argsort(-finds.scores), sum(must_be_found(photo).sum() for photo in photos)
    false_so_far = 100 * finds.is_false[order].cumsum() / len(photos)
    recalls = [finds.is_counted[order][false_so_far <= most].sum() / faces for most in FALSE_IN_100]
    cells = [name, *(f"{recall:.1%}" for recall in recalls), shown(np.mean(seconds))]
    if search is not timed:
        false = 100 * usual.is_false.sum() / len(photos)
        cells.append(f"{usual.is_counted.sum() / faces:.1%} with {false:.1f}")
    print(f"| {' | '.join(cells)} |", flush=True)
    return finds


def real_shares(finds: Finds) -> str:
    bins = {f"{a}+": (a <= finds.scores) & (finds.scores < b) for a, b in pairwise(SCORE_BINS)}
    return ", ".join(
        f"{n}: {1 - finds.is_false[own].mean():.0%} of {own.sum()}" for n, own in bins.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder: see docs/recipes.md")
    parser.add_argument("photos", type=Path, help="the further photos")
    parser.add_argument("--models", nargs="*", default=MODELS)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    data, photos = arguments.data, [*wider_photos(arguments.data, arguments.photos, "validation")]
    use_one_core()
    cv2.setNumThreads(1)
    print(f"| Detector | Found at {FALSE_IN_100} false in 100 photos | Time | At the usual score |")
    for name in arguments.models:
        usual = pifa.Aligner(name)
        lenient = pifa.Aligner(usual.model, min_score=LOWEST_SCORE)
        finds = row(name, search_of(lenient), search_of(usual), photos)
        in_houses = [len(usual(image)) for image in sets.house_photos(data)]
        extra = sum(len(usual(image)[1:]) for _, image in sets.photos(data / "london/images.zip"))
        print(f"  Real, by score: {real_shares(finds)}")
        print(
            f"  False in 100 house photos: {100 * np.mean(in_houses):.1f}. Extra in London: {extra}"
        )
    if not arguments.no_peers:
        yunet = Marker(data / "yunet/face_detection_yunet_2023mar.onnx", guide=None).detect
        scrfd = Scrfd(arguments.photos / "scrfd-opencv/weights/scrfd_2.5g_kps.onnx")
        row("YuNet", yunet, yunet, photos)
        row("SCRFD 2.5G", scrfd, scrfd, photos)


if __name__ == "__main__":
    main()
