import errno
import io
import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import av
import numpy as np
import pandas
import psutil
import pytest
from commands import call, command, contents, lines, put, run, write_video
from distributed import Client
from PIL import Image, ImageFilter

import pifa
from pifa.batch.job import Entry, FaceOptions, Job
from pifa.batch.ordered import in_order
from pifa.batch.source import Source
from pifa.geometry.scheme import Scheme
from pifa.writers.choosing import choose_format
from pifa.writers.format import Encoded

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture(scope="module")
def collection(tmp_path_factory, pair):
    """300 photos of two faces, one or none; a bad file; a name with a line break; two videos."""
    folder = tmp_path_factory.mktemp("collection")
    for i in range(300):
        Image.fromarray(np.roll(pair, i % 7, axis=0)[:, : (512, 256, 20)[i % 3]]).save(
            folder / f"{i:03}.jpg"
        )
    (folder / "050 bad.jpg").write_text("no photo")
    put(folder / "000.jpg", folder / '001 "a"\nb.jpg')
    for name in "002 clip.mp4", "200 clip.mp4":
        write_video(folder / name, [np.roll(pair, i, axis=1) for i in range(9)] + [pair * 0])
    return folder


@pytest.fixture(scope="module")
def unbroken(collection):
    done = run("align", collection, "--jobs", 1)
    assert done.returncode == 1 and done.stderr.endswith("304 files, 338 faces, 1 error\n")
    return done.stdout.encode()


def started(*arguments, until):
    """A running command, once it has written 100 kB to this file."""
    # What a shell starts in the background ignores Ctrl-C, and so would its children.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen(
        command(*arguments),
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=heed,
    )
    while not (Path(until).exists() and Path(until).stat().st_size > 100_000):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    return process


def test_workers_and_a_list_on_stdin_keep_the_order(collection, unbroken):
    names = "".join(f"{path}\r\n\n" for path in sorted(collection.glob("2*")))
    assert unbroken.endswith(run("align", "-", "--jobs", 3, stdin=names).stdout.encode())


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_job_resumes_to_the_same_output(collection, unbroken, blow):
    arguments = "align", collection, "-o", "out/a.jsonl", "--jobs", 2
    process = started(*arguments, until="out/a.jsonl")
    (os.killpg if blow == signal.SIGINT else os.kill)(process.pid, blow)
    assert "Traceback" not in process.communicate(timeout=20)[1]  # which also waits for the workers
    assert "exists" in call(*arguments).stderr
    assert "other options" in call(*arguments, "--resume", "--min-face", 50).stderr
    assert "1 error, with" in run(*arguments, "--resume").stderr
    assert contents("out") == {"a.jsonl": unbroken}
    assert [path.name for path in Path("out").glob(".*")] == [".a.jsonl.pifa-job"]


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_no_signal_costs_a_document_what_was_done(collection, blow):
    arguments = "align", collection, "-o", "a.parquet", "--jobs", 1
    process = started(*arguments, until=".a.parquet.pifa-results")
    if blow == signal.SIGHUP:
        process.stderr.close()  # as the terminal has
    while process.poll() is None:  # an impatient user's
        process.send_signal(blow)
        time.sleep(0.003)
    if blow == signal.SIGINT:
        assert "Traceback" not in process.stderr.read()
    if blow != signal.SIGKILL:
        assert process.returncode == 130 and len(pandas.read_parquet("a.parquet")) > 20
    assert "files done before" in call(*arguments, "--resume").stderr
    table = pandas.read_parquet("a.parquet")
    assert (table.source.nunique(), table.face.count()) == (304, 338)


def test_crops_resume_after_a_full_disk(collection):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    run("crop", collection, "-o", "whole")
    names = [str(path) for path in sorted(collection.iterdir())]
    done = subprocess.run(
        command("crop", *(Path(name).name for name in names), "-o", Path.cwd() / "cut"),
        cwd=collection,
        preexec_fn=fill,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "cannot be written" in done.stderr
    subprocess.run(
        command("crop", *(Path(name).name for name in names), "-o", Path.cwd() / "cut", "--resume"),
        cwd=collection,
    )
    whole = contents("whole")
    whole["index.csv"] = whole["index.csv"].replace(f"{collection}/".encode(), b"")
    assert contents("cut") == whole and len(whole) == 339


def test_a_killed_worker_loses_nothing(collection, unbroken):
    process = started("align", collection, "-o", "a.jsonl", "--jobs", 2, until="a.jsonl")
    next(
        child
        for child in psutil.Process(process.pid).children()
        if "spawn_main" in str(child.cmdline())
    ).kill()
    process.communicate()
    assert Path("a.jsonl").read_bytes() == unbroken


def test_only_the_file_that_kills_workers_fails():
    class Mortal:
        count = 2

        def submit(self, _, job, task, spool):
            future = Future()
            if any(source.path == "7" for source in task):
                future.set_exception(ChildProcessError())
            else:
                future.set_result([[Entry(Encoded(source.path.encode()), 0)] for source in task])
            return future

    job = Job(
        FaceOptions("", "", 40, 0.5), choose_format(None, None, Scheme.built_in("ibug68"), False)
    )
    found = [
        entry
        for _, entries in in_order(
            job, (Source(str(i), "") for i in range(50)), 5, Mortal(), Path(), print
        )
        for entry in entries
    ]
    assert "crashed" in found.pop(7).error
    assert [int(entry.encoded.data) for entry in found] == [i for i in range(50) if i != 7]


def test_dask_loses_and_doubles_nothing_when_a_worker_is_killed(collection, unbroken):
    def dask(*arguments):
        options = (
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            Path.cwd() / "cluster.json",
        )
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *options],
            cwd="elsewhere",
            stderr=subprocess.DEVNULL,
        )

    Path("elsewhere").mkdir()
    cluster = [
        dask("scheduler", "--port", "0"),
        *(dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)),
    ]
    try:
        with Client(scheduler_file="cluster.json", timeout=60) as client:
            client.wait_for_workers(2)
            address = client.scheduler.address
        process = started(
            "align", collection, "-o", "a.jsonl", "--scheduler", address, until="a.jsonl"
        )
        cluster[1].kill()
        assert process.communicate(timeout=120)[1].endswith("1 error\n")
        assert Path("a.jsonl").read_bytes() == unbroken

        job = "align", *[collection] * 4, "-o", "b.jsonl", "--scheduler", address
        process = started(*job, until="b.jsonl")
        cluster[2].kill()
        assert any("no worker is left" in line for line in process.stderr)
        cluster[0].kill()
        message = process.communicate(timeout=60)[1]
        assert "Traceback" not in message and "Exception" not in message, message
        assert process.returncode == 1 and "the scheduler is gone" in message
    finally:
        for member in cluster:
            member.kill()
            member.wait()


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_closed_pipe_ends_the_command_quietly(collection, jobs):
    process = subprocess.Popen(
        command("align", collection, "--jobs", jobs), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.readline()
    process.stdout.close()
    assert process.stderr.read() == b"" and process.wait() == 141


def test_a_closed_pipe_on_windows_is_no_fault(portrait_path, monkeypatch):
    class Closed(io.BytesIO):
        def write(self, _):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("pifa.writers.output.Output._open_stream", lambda *_: Closed())
    done = call("align", portrait_path)
    assert (done.returncode, done.stderr) == (141, "")


def test_a_video_gives_a_line_a_frame_and_a_drawing_that_browsers_play(pair):
    times = [0, 0.1, 0.15, 0.4]
    write_video("clip.mkv", [pair, pair * 0, pair, pair], times)
    found = lines(call("align", "clip.mkv", "--draw", "drawn.mp4"))
    assert [(line["frame"], line["time"]) for line in found] == list(enumerate(times))
    assert [sorted(face["id"] for face in line["faces"]) for line in found] == [
        [0, 1],
        [],
        [0, 1],
        [0, 1],
    ]
    with av.open("drawn.mp4") as drawn:
        codec = drawn.streams[0].codec_context
        assert (codec.name, codec.format.name) == ("h264", "yuv420p")
        assert [frame.time for frame in drawn.decode()] == pytest.approx(times)
    assert Path("drawn.mp4").read_bytes().index(b"moov") < Path("drawn.mp4").read_bytes().index(
        b"mdat"
    )


def test_no_two_photos_share_a_label_file(pair):
    for name in "a.jpg", "a.png", "b.jpg", "b_2.jpg", "c.jpg":
        Image.fromarray(pair).save(name)
    assert call("align", ".", "-o", ".", "--format", "pts").returncode == 0
    names = ["a.jpg", "a.png", "b.jpg", "b_2", "c"]
    assert {path.stem for path in Path().glob("*.pts")} == {
        *names,
        *(f"{name}_2" for name in names),
    }
    assert [Path(str(image)).name for image in pifa.read_labels(".").images][::2] == [
        "a.jpg",
        "a.png",
        "b.jpg",
        "b_2.jpg",
        "c.jpg",
    ]


def test_crop_takes_boxes_and_filters(pair, aligner):
    Image.fromarray(pair).save("a.png")
    boxes = [face.box.tolist() for face in aligner(pair)] + [[480, 0, 510, 30]]
    Path("boxes.json").write_text(f'{{"a.png": {boxes}}}')
    call(
        "crop",
        "a.png",
        "--boxes",
        "boxes.json",
        "-o",
        "out",
        "--size",
        64,
        "--min-score",
        0.5,
        "--format",
        "png",
    )
    index = pandas.read_csv("out/index.csv")
    assert index.file.fillna("").tolist() == ["a.png", "a_2.png", ""]
    assert Image.open("out/a_2.png").size == (64, 64)
    nose = index.loc[1, "m00":"m12"].to_numpy(float).reshape(2, 3) @ (32, 41, 1)
    assert np.abs(nose - aligner(pair)[1].points[30]).max() < 8
    assert "names none" in call("align", "out/a_2.png", "--boxes", "boxes.json").stderr


@pytest.mark.parametrize("command", [("align", "-o", "a.csv"), ("crop", "-o", "crops")])
def test_min_score_is_the_searchs_threshold_and_is_recorded(command, portrait_path):
    assert "1 file, 0 faces" in call(*command, portrait_path, "--min-score", 1).stderr
    assert "--min-score was 1.0, and is now 0.5" in call(*command, portrait_path, "--resume").stderr


def test_our_csv_serves_as_boxes(portrait_path):
    put(portrait_path, "a.jpg")
    call("align", "a.jpg", "-o", "a.csv")
    again = lines(call("align", "a.jpg", "--boxes", "a.csv"))[0]["faces"][0]["box"]
    assert np.abs(pandas.read_csv("a.csv").loc[0, "x0":"y1"] - again).max() < 8


def test_blurred_faces_are_left_out_and_a_margin_shows_more(portrait):
    Image.fromarray(portrait).save("sharp.png")
    Image.fromarray(portrait).filter(ImageFilter.GaussianBlur(8)).save("soft.png")
    call("crop", "sharp.png", "soft.png", "-o", "wide", "--min-sharpness", 0.55, "--margin", 0.25)
    call("crop", "sharp.png", "-o", "usual")
    wide, usual = (pandas.read_csv(f"{folder}/index.csv") for folder in ("wide", "usual"))
    assert wide.file.fillna("").tolist() == ["sharp.jpg", ""]
    assert wide.sharpness[0] > 0.8 and wide.sharpness[1] < 0.4
    assert wide.m00[0] == pytest.approx(1.5 * usual.m00[0])


def test_a_drawing_that_cannot_be_encoded_stops_no_job(portrait_path):
    write_video("wide.mkv", [np.zeros((16, 17000, 3), np.uint8)] * 2, codec="ffv1")
    *_, bad, good = lines(call("align", "wide.mkv", portrait_path, "--draw", "out", "--jobs", 1))
    assert "cannot be encoded" in bad["error"] and good["faces"] and len(contents("out")) == 1
