"""Time pifa beside its peers, in one run, on one core unless it says two. Linux only."""

import multiprocessing
import os
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from itertools import product
from operator import attrgetter
from pathlib import Path

import cv2
import numpy as np
from peers import Dlib, MediaPipe, YuNet, parser
from PIL import Image
from sets import in_memory
from sets import photos as zipped_photos
from timing import PIFA, in_turns, processes, shown, use_one_core
from video import PATHS, filmed, tracked

import pifa
from pifa.geometry.windows import tight_boxes

PHOTOS = 200
ROUNDS = 9
Timer = Callable[[], float]
EVERY_FIELD = attrgetter(
    *(f.name for f in fields(pifa.Face)), "view", *(f"pose.{f.name}" for f in fields(pifa.Pose))
)


def timer(call: Callable, items: Sequence) -> Timer:
    """It gives the mean seconds that a call takes on an item."""
    call(items[0])  # compiles, and loads what the call needs

    def seconds() -> float:
        started = time.perf_counter()
        deque(map(call, items), 0)
        return (time.perf_counter() - started) / len(items)

    return seconds


def race(ours: dict[str, Timer], peers: dict[str, Timer]) -> None:
    """Print a row for each of our jobs and each peer. All take turns, so each has one figure."""
    timers = ours | peers
    rounds = [[seconds() for seconds in timers.values()] for _ in range(ROUNDS)]
    medians = dict(zip(timers, np.median(rounds, axis=0), strict=True))
    for job, peer in product(ours, peers):
        cells = job, shown(medians[job]), f"{peer} {shown(medians[peer])}"
        print(f"| {' | '.join(cells)} | {medians[peer] / medians[job]:.1f} |", flush=True)


def on_two_threads(title: str, items: Sequence, aligner: pifa.Aligner) -> None:
    """Beside two processes, which show how much of a second core the machine gives."""

    def align() -> list:
        return [[face.points for face in aligner(*item)] for item in items]

    def serve() -> None:
        while True:
            theirs.recv()
            align()
            theirs.send(None)

    def two_processes() -> None:
        ours.send(None)
        align()
        ours.recv()

    ours, theirs = multiprocessing.Pipe()
    (other := multiprocessing.get_context("fork").Process(target=serve)).start()
    with ThreadPoolExecutor(1) as pool:

        def threads() -> tuple:
            second = pool.submit(align)
            return align(), second.result()

        np.testing.assert_equal(threads(), [align()] * 2)
        one, two, apart = in_turns(align, threads, two_processes, rounds=21)
    other.kill()
    print(
        f"| {title} | {shown(one / len(items))} | {2 * one / two:.2f} | {2 * one / apart:.2f} |",
        flush=True,
    )


def main() -> None:
    arguments = parser(__doc__).parse_args()
    cores = os.sched_getaffinity(0)
    use_one_core()
    aligner = pifa.Aligner(arguments.model)
    dlib = Dlib(arguments.dlib)
    yunet = YuNet(arguments.data)
    labels = in_memory(
        pifa.read_labels(arguments.data / "aflw2000/AFLW2000.zip").take(range(PHOTOS))
    )
    samples = labels.images
    boxed = list(zip(samples, tight_boxes(labels.points[:, None]).tolist(), strict=True))

    def align(image, boxes=None, aligner=aligner):
        return [EVERY_FIELD(face) for face in aligner(image, boxes)]

    def from_boxes(items, aligner=aligner):
        return timer(lambda item: align(*item, aligner), items)

    def dlib_from_boxes(items):
        def predict(image, boxes):
            return [dlib.predict(image, box) for box in boxes]

        return {"dlib": timer(lambda item: predict(*item), items)}

    def yunet_on(items, read=lambda bgr: bgr):
        """At full size, YuNet searches for far smaller faces than pifa's default does."""
        return {
            "YuNet": timer(lambda item: yunet.boxes(read(item)), items),
            "YuNet at half size": timer(lambda item: yunet.boxes_at_half_size(read(item)), items),
        }

    def shrunk(image, side):
        return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)

    crowd = np.vstack([np.hstack([shrunk(s, 150) for s in samples[i:100:10]]) for i in range(10)])
    # The crowd is a grid of 100 photos, column by column, at a third of their size.
    corners = 150 * np.array([divmod(i, 10) for i in range(100)])
    crowd_boxes = list(tight_boxes(labels.points[:100]) / 3 + np.tile(corners, 2))
    large = cv2.resize(np.vstack([np.hstack(samples[i:6:2]) for i in (0, 1)]), (4242, 2828))

    print("| Job | pifa | Peer | Times as fast |\n|---|---|---|---|")
    single_faces = {"One face from its box": from_boxes(boxed)}
    for name in "open", "accurate", "open-accurate", "linear", "fern", "asm":
        single_faces[f"The same, `{name}`"] = from_boxes(boxed, pifa.Aligner(name))
    single_faces["One 1,000 px face from its box"] = from_boxes(
        [(shrunk(image, 2250), np.multiply(boxes, 5)) for image, boxes in boxed[:40]]
    )
    race(single_faces, dlib_from_boxes(boxed))
    crowds = [(crowd, np.array(crowd_boxes))] * 3
    race({"100 faces from their boxes": from_boxes(crowds)}, dlib_from_boxes(crowds))

    peers = yunet_on([image[..., ::-1].copy() for image in samples])
    if arguments.mediapipe:
        mediapipe = MediaPipe(arguments.mediapipe)
        peers["MediaPipe FaceMesh"] = lambda: mediapipe.track(samples).seconds
    race({"A 450 px photo, found and aligned": timer(align, samples)}, peers)
    race(
        {"A 1,500 px crowd of 100 faces": timer(align, [crowd])},
        yunet_on([crowd[..., ::-1].copy()]),
    )
    with tempfile.TemporaryDirectory() as temporary:
        folder, jpeg = Path(temporary, "photos"), f"{temporary}/large.jpg"
        folder.mkdir()
        for i, sample in enumerate(samples):
            Image.fromarray(sample).save(folder / f"{i:03}.jpg", quality=95)
        Image.fromarray(large).save(jpeg, quality=92)
        race(
            {"A 12 MP JPEG of six faces, from its file": timer(align, [jpeg])},
            yunet_on([jpeg], cv2.imread),
        )

        photos = sorted(folder.iterdir())
        if arguments.mediapipe:
            peer = [*mediapipe.command, "photos"]
            _, portrait = next(zipped_photos(arguments.data / "london/images.zip", "_front"))
            frames = filmed(portrait, PATHS["slow"], np.random.default_rng(0))
            tracked(aligner, frames)
            race(
                {"Tracking a face in 640 x 480 frames": lambda: tracked(aligner, frames).seconds},
                {"MediaPipe FaceMesh": lambda: mediapipe.track(frames, "video").seconds},
            )

        os.sched_setaffinity(0, cores)
        print("\n| Job | One thread | Two threads | Two processes |\n|---|---|---|---|")
        on_two_threads("A 450 px photo", [(sample,) for sample in samples], aligner)
        on_two_threads("The same, from its file", [(path,) for path in photos], aligner)
        on_two_threads("The 12 MP JPEG", [(jpeg,)] * 2, aligner)
        on_two_threads("100 faces from their boxes", [(crowd, crowd_boxes)] * 10, aligner)
        on_two_threads("One face from its box", boxed, aligner)

        script = f"import pifa; pifa.Aligner({arguments.model!r})({str(photos[0])!r})"
        first_face = [sys.executable, "-c", script]
        one_photo = [*PIFA, "align", "--model", arguments.model, photos[0]]
        firsts = {"The very first `pifa align`": one_photo, "Python's very first face": first_face}
        commands = {
            "`import pifa`": [sys.executable, "-c", "import pifa"],
            "`pifa --help`": [*PIFA, "--help"],
            "`pifa align`, one photo": one_photo,
            "Python, to the first face": first_face,
        } | ({"MediaPipe, to the first face": [*peer, photos[0]]} if arguments.mediapipe else {})
        measured = []
        for i, command in enumerate(firsts.values()):
            measured += [*processes(command, rounds=1, NUMBA_CACHE_DIR=f"{temporary}/cache{i}")]
        filled = f"{temporary}/cache0"
        measured += [*processes(*commands.values(), rounds=9, NUMBA_CACHE_DIR=filled)]
        print("\n| A new process | Time | Memory |\n|---|---|---|")
        for title, (seconds, megabytes) in zip([*firsts, *commands], measured, strict=True):
            print(f"| {title} | {seconds:.2f} s | {megabytes:.0f} MB |")


if __name__ == "__main__":
    main()
