"""The command line on large jobs: its overhead, scaling and memory. It needs two idle cores."""

import os
import subprocess
import sys
import tempfile
import time
import zipfile
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import av
import psutil
from distributed import Client
from peers import parser

import pifa


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The sum of each process's peak memory."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def timed(*arguments: object, cores: set[int] | None = None) -> Cost:
    """Run the command with these arguments."""
    command = [sys.executable, "-m", "pifa", *map(str, arguments)]
    started, peaks = time.perf_counter(), {}
    process = psutil.Popen(
        command,
        stderr=subprocess.DEVNULL,
        preexec_fn=cores and (lambda: os.sched_setaffinity(0, cores)),
    )
    while True:
        try:
            assert process.wait(0.25) == 0
            return Cost(time.perf_counter() - started, sum(peaks.values()))
        except psutil.TimeoutExpired:
            for member in process, *process.children():
                peaks[member.pid] = max(peaks.get(member.pid, 0), member.memory_info().rss / 1e6)


def folder_of(count: int, photos: list[Path], root: Path) -> Path:
    (folder := root / str(count)).mkdir()
    for i, photo in enumerate(islice(cycle(photos), count)):
        os.link(photo, folder / f"{i:06}.jpg")
    return folder


def looped(clip: Path, seconds: int, path: Path) -> Path:
    """The clip's packets, over and over."""
    with av.open(clip) as source, av.open(path, "w") as target:
        video = source.streams.video[0]
        stream = target.add_stream_from_template(video)
        packets = [
            (bytes(packet), packet.is_keyframe) for packet in source.demux(video) if packet.size
        ]
        for i, (data, key) in enumerate(islice(cycle(packets), round(seconds / video.time_base))):
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = stream, video.time_base, key
            packet.pts = packet.dts = i
            target.mux(packet)
    return path


def on_dask(folder: Path, out: list, root: Path) -> float:
    def dask(*arguments: str) -> subprocess.Popen:
        options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = (
            sys.executable,
            "-m",
            "dask",
            *arguments,
            *options,
            "--scheduler-file",
            root / "dask",
        )
        return subprocess.Popen(command, stderr=subprocess.DEVNULL)

    cluster = [
        dask("scheduler", "--port", "0"),
        *(dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)),
    ]
    try:
        with Client(scheduler_file=root / "dask", timeout=60) as client:
            client.wait_for_workers(2)
            address = client.scheduler.address
        # A cluster's workers outlive a job, so the first, which loads pifa in them, is not timed.
        timed("align", *sorted(folder.iterdir())[:40], *out, "--scheduler", address)
        return timed("align", folder, *out, "--scheduler", address).seconds
    finally:
        for process in cluster:
            process.kill()


def main() -> None:
    arguments = parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        root, archive = Path(temporary), zipfile.ZipFile(arguments.data / "aflw2000/AFLW2000.zip")
        photos = [
            Path(archive.extract(name, root))
            for name in archive.namelist()
            if name.endswith(".jpg")
        ]
        out = ["--model", arguments.model, "-o", root / "out.jsonl", "--overwrite"]
        folder, aligner = folder_of(10_000, photos, root), pifa.Aligner(arguments.model)
        timed("align", photos[0], *out)
        aligner(photos[0])
        started = time.perf_counter()
        for path in sorted(folder.iterdir()):
            aligner(path)
        print(f"10,000 photos, decoding and Aligner: {time.perf_counter() - started:.1f} s")

        one_core = {min(os.sched_getaffinity(0))}
        print("  on one core:", timed("align", folder, *out, cores=one_core))
        print("  --jobs 2:", timed("align", folder, *out, "--jobs", 2))
        print(f"  two Dask workers: {on_dask(folder, out, root):.1f} s")
        crops = ["--model", arguments.model, "-o", root / "crops"]
        print("  cropped, --jobs 2:", timed("crop", folder, *crops, "--jobs", 2), flush=True)
        larger = folder_of(100_000, photos, root)
        print("100,000 photos:", timed("align", larger, *out, "--jobs", 2))
        for minutes in 6, 60:
            clip = looped(arguments.data / "videos/head_turn.avi", 60 * minutes, root / "long.mkv")
            print(f"{minutes} minutes of 320 x 240 video:", timed("align", clip, *out), flush=True)


if __name__ == "__main__":
    main()
