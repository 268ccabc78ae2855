"""Time pifa beside its peers, in one run, on one core unless it says two. Linux only."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from operator import attrgetter
from pathlib import Path

import cv2
import numpy as np
from aflw import in_memory
from peers import Dlib, MediaPipe, YuNet, parser
from PIL import Image
from timing import PIFA, in_turns, processes, shown, use_one_core

import pifa
from pifa.geometry.windows import tight_boxes

PHOTOS = 500
EVERY_FIELD = attrgetter(
    *(f.name for f in fields(pifa.Face)), "view", *(f"pose.{f.name}" for f in fields(pifa.Pose))
)


def race(title: str, items: Sequence, peer: str, theirs: Callable, ours: Callable) -> None:
    """The mean time an item."""
    theirs(items[0]), ours(items[0])
    rounds = [lambda call=call: deque(map(call, items), 0) for call in (theirs, ours)]
    slow, fast = (seconds / len(items) for seconds in in_turns(*rounds, rounds=7))
    print(f"| {title} | {shown(fast)} | {peer} {shown(slow)} | {slow / fast:.1f} |", flush=True)


def on_two_threads(title: str, items: Sequence, aligner: pifa.Aligner) -> None:
    """Beside two processes, which show how much of a second core the machine gives."""

    def align() -> list:
        return [[face.points for face in aligner(*item)] for item in items]

    def serve() -> None:
        while True:
            theirs.recv(), align(), theirs.send(None)

    ours, theirs = multiprocessing.Pipe()
    (other := multiprocessing.get_context("fork").Process(target=serve)).start()
    with ThreadPoolExecutor(1) as pool:

        def threads() -> tuple:
            second = pool.submit(align)
            return align(), second.result()

        np.testing.assert_equal(threads(), [align()] * 2)
        one, two, apart = in_turns(
            align, threads, lambda: (ours.send(None), align(), ours.recv()), rounds=21
        )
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

    def from_boxes(title, items, aligner=aligner):
        race(
            title,
            items,
            "dlib",
            lambda i: [dlib.predict(i[0], box) for box in i[1]],
            lambda i: align(*i, aligner),
        )

    def whole(title, images, aligner=aligner):
        pairs = [(image, image[..., ::-1].copy()) for image in images]
        race(
            title,
            pairs,
            "YuNet",
            lambda pair: yunet.boxes(pair[1]),
            lambda pair: align(pair[0], None, aligner),
        )

    def shrunk(image, side):
        return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)

    crowd = np.vstack([np.hstack([shrunk(s, 150) for s in samples[i:100:10]]) for i in range(10)])
    crowd_boxes = [
        np.divide(boxed[i][1][0], 3) + 150 * np.array([i // 10, i % 10] * 2) for i in range(100)
    ]
    large = cv2.resize(np.vstack([np.hstack(samples[i:6:2]) for i in (0, 1)]), (4242, 2828))

    print("| Job | pifa | Peer | Times as fast |\n|---|---|---|---|")
    from_boxes("One face from its box", boxed)
    for name in "open", "accurate", "linear", "fern", "asm":
        from_boxes(f"The same, `{name}`", boxed[:100], pifa.Aligner(name))
    from_boxes(
        "One 1,000 px face from its box",
        [(shrunk(i, 2250), np.multiply(b, 5)) for i, b in boxed[:40]],
    )
    from_boxes("100 faces from their boxes", [(crowd, np.array(crowd_boxes))] * 3)
    whole("A 450 px photo", samples[:200])
    whole("The same, `open`", samples[:200], pifa.Aligner("open"))
    whole(f"A 1,500 px crowd, {len(aligner(crowd))} faces found", [crowd])
    with tempfile.TemporaryDirectory() as temporary:
        folder, jpeg = Path(temporary, "photos"), f"{temporary}/large.jpg"
        folder.mkdir()
        for i, sample in enumerate(samples):
            Image.fromarray(sample).save(folder / f"{i:03}.jpg", quality=95)
        Image.fromarray(large).save(jpeg, quality=92)
        title = f"A 12 MP JPEG from its file, {len(aligner(jpeg))} faces found"
        race(title, [jpeg], "OpenCV and YuNet", lambda path: yunet.boxes(cv2.imread(path)), align)

        photos = sorted(folder.iterdir())
        if arguments.mediapipe:
            peer = [*MediaPipe(arguments.mediapipe).command, "photos"]
            done = subprocess.run([*peer, *photos[:200]], capture_output=True, check=True)
            print(f"\nMediaPipe FaceMesh on a 450 px photo: {shown(float(done.stdout))}")

        os.sched_setaffinity(0, cores)
        print("\n| Job | One thread | Two threads | Two processes |\n|---|---|---|---|")
        on_two_threads("A 450 px photo", [(own,) for own in samples[:200]], aligner)
        on_two_threads("The same, from its file", [(own,) for own in photos[:200]], aligner)
        on_two_threads("The 12 MP JPEG", [(jpeg,)] * 2, aligner)
        on_two_threads("100 faces from their boxes", [(crowd, crowd_boxes)] * 10, aligner)
        on_two_threads("One face from its box", boxed, aligner)

        script = f"import pifa; pifa.Aligner({arguments.model!r})({str(photos[0])!r})"
        first_face = [sys.executable, "-c", script]
        commands = {
            "`import pifa`": [sys.executable, "-c", "import pifa"],
            "`pifa --help`": [*PIFA, "--help"],
            "`pifa align`, one photo": [*PIFA, "align", "--model", arguments.model, photos[0]],
            "Python, to the first face": first_face,
        } | ({"MediaPipe, to the first face": [*peer, photos[0]]} if arguments.mediapipe else {})
        cache = {"NUMBA_CACHE_DIR": f"{temporary}/cache"}
        measured = [*processes(first_face, rounds=1, **cache)]
        measured += [*processes(*commands.values(), rounds=9, **cache)]
        print("\n| A new process | Time | Memory |\n|---|---|---|")
        for title, (seconds, megabytes) in zip(
            ["The very first face", *commands], measured, strict=True
        ):
            print(f"| {title} | {seconds:.2f} s | {megabytes:.0f} MB |")


if __name__ == "__main__":
    main()
