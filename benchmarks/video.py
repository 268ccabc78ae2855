"""The tracker beside MediaPipe FaceMesh: speed, jitter and lag. And its ids on real clips."""

import time
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np
from peers import MediaPipe, Track, nearest_vertices, parser
from sets import photos
from tables import table
from timing import use_one_core

import pifa
from pifa.arrays import Floats, Pixels

WIDTH, HEIGHT, RATE, FRAMES = 640, 480, 30, 120
SETTLED = 15  # frames after which a tracker is measured
NOISE = 4.0  # grey levels
STEPS = np.arange(FRAMES)[:, None]
PATHS = {
    "still": np.zeros((FRAMES, 2)),
    "slow": np.sin(STEPS / (14, 19)) * (12, 8),
    "fast": np.sin(STEPS / (6, 9)) * (90, 40),
}


def filmed(photo: Pixels, path: Floats, rng: np.random.Generator) -> list[Pixels]:
    """Frames of a square photo that moves along a path of (x, y) shifts, with sensor noise."""
    scale, frames = HEIGHT / len(photo), []
    for shift in path + ((WIDTH - HEIGHT) / 2, 0):
        warp = np.column_stack([scale * np.eye(2), shift])
        frame = cv2.warpAffine(
            photo, warp, (WIDTH, HEIGHT), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        noisy = frame + NOISE * rng.standard_normal(frame.shape, np.float32)
        frames.append(noisy.round().clip(0, 255).astype(np.uint8))
    return frames


def tracked(aligner: pifa.Aligner, frames: list[Pixels], smooth: bool = True) -> Track:
    tracker, started = pifa.Tracker(aligner, smooth), time.perf_counter()
    found = [tracker.update(frame, i / RATE) for i, frame in enumerate(frames)]
    seconds = (time.perf_counter() - started) / len(frames)
    lost = np.full((len(aligner.model.scheme), 2), np.nan)
    return Track(np.array([faces[0].contour_points if faces else lost for faces in found]), seconds)


def figures(track: Track, path: Floats) -> dict[str, float]:
    """With the true path taken out, a perfect tracker's points would stand still."""
    residuals, speeds = (
        (track.points - path[:, None])[SETTLED:],
        np.gradient(path, axis=0)[SETTLED:],
    )
    residuals -= residuals.mean(axis=0)
    # A point that lags is behind by its speed times the lag, so least squares gives that.
    frames_late = -(residuals.mean(axis=1) * speeds).sum() / max((speeds**2).sum(), 1e-9)
    return {
        "Step, px": np.linalg.norm(np.diff(residuals, axis=0), axis=2).mean(),
        "Spread, px": np.linalg.norm(residuals, axis=2).mean(),
        "Lag, ms": 1000 * frames_late / RATE,
        "ms a frame": 1000 * track.seconds,
    }


def on_moving_photos(aligner: pifa.Aligner, peer: MediaPipe, data: Path) -> None:
    people = [photo for _, photo in photos(data / "london/images.zip", "_front")][5::34]
    rng = np.random.default_rng(0)
    tracked(aligner, people[:1] * 2)  # This compiles the tracker.
    for name, path in PATHS.items():
        results = defaultdict(list)
        for photo in people:
            frames = filmed(photo, path, rng)
            ours, mesh = tracked(aligner, frames), peer.track(frames, "video")
            theirs = mesh._replace(
                points=mesh.points[:, nearest_vertices(mesh.points, ours.points)]
            )
            unsmoothed = tracked(aligner, frames, smooth=False)
            tracks = {"pifa": ours, "pifa, not smoothed": unsmoothed, "MediaPipe": theirs}
            for who, track in tracks.items():
                results[who].append(figures(track, path))
        heads = list(results["pifa"][0])
        rows = {
            who: [f"{np.mean([clip[head] for clip in clips]):.3f}" for head in heads]
            for who, clips in results.items()
        }
        table(f"A {name} face", heads, rows)


def on_real_clips(aligner: pifa.Aligner, peer: MediaPipe, data: Path) -> None:
    for clip in sorted((data / "videos").iterdir()):
        frames, tracker = list(pifa.read_video(clip)), pifa.Tracker(aligner)
        started = time.perf_counter()
        counts = Counter(
            face.id for frame in frames for face in tracker.update(frame.pixels, frame.time)
        )
        ours = 1000 * (time.perf_counter() - started) / len(frames)
        theirs = 1000 * peer.track([frame.pixels for frame in frames], "video").seconds
        print(f"{clip.name}: {len(frames)} frames, by id {dict(counts)}")
        print(f"  {ours:.2f} ms a frame, MediaPipe {theirs:.2f}")


def main() -> None:
    arguments = parser(__doc__).parse_args()
    use_one_core()
    aligner, peer = pifa.Aligner(arguments.model), MediaPipe(arguments.mediapipe)
    on_moving_photos(aligner, peer, arguments.data)
    print()
    on_real_clips(aligner, peer, arguments.data)


if __name__ == "__main__":
    main()
