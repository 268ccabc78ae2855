"""Running the command, and making its inputs."""

import io
import json
import logging
import os
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from unittest import mock

import av
import pytest


def command(*arguments):
    return [sys.executable, "-m", "pifa", *map(str, arguments)]


def run(*arguments, stdin="", **environment):
    done = subprocess.run(
        command(*arguments),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | environment,
        timeout=200,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def put(source, *names):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, name)


def write_video(path, frames, times=None, codec="libx264", prepare=None, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        encoder.time_base = tick = Fraction(1, 1000 if times else 25)
        if prepare:
            prepare(stream)
        for i, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels.copy())
            frame.pts, frame.time_base = round(1000 * times[i]) if times else i, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Path(path)


def call(*arguments, stdin=b""):
    """As `run`, but in this process, which is ten times as quick. It suits jobs without workers."""
    from pifa.cli import _run_command

    streams = [io.TextIOWrapper(io.BytesIO(content), "utf-8") for content in (stdin, b"", b"")]
    with (
        mock.patch.multiple(sys, stdin=streams[0], stdout=streams[1], stderr=streams[2]),
        mock.patch.object(sys, "argv", ["pifa", *map(str, arguments)]),
        mock.patch.object(logging.getLogger("pifa"), "handlers", []),
        mock.patch("pifa.cli.jobs.start_runtime"),
        pytest.raises(SystemExit) as ending,
    ):
        _run_command()
    for stream in streams:
        stream.seek(0)
    return subprocess.CompletedProcess(
        arguments, ending.value.code, streams[1].read(), streams[2].read()
    )


def contents(folder):
    """Of the files in and below it, less the hidden ones."""
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
