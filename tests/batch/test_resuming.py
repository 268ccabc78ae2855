import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from commands import call, contents, put, write_video

import pifa
from pifa.batch import job_output, work
from pifa.errors import OutputError

pytestmark = pytest.mark.usefixtures("photos")
OUTPUTS = ["a.jsonl", "a.csv", "a.parquet", "a.json", "a.xml"]


def stop_at(monkeypatch, name, failure=KeyboardInterrupt):
    """Makes the next job fail when it comes to this photo."""
    real = work.read_media

    def read_media(path, threads):
        if path.endswith(name):
            monkeypatch.setattr(work, "read_media", real)
            raise failure
        return real(path, threads)

    monkeypatch.setattr(work, "read_media", read_media)


def fresh(output, *options):
    call("align", "photos", "-o", f"fresh-{output}", *options)
    return Path(f"fresh-{output}").read_bytes()


@pytest.mark.parametrize("output", OUTPUTS)
def test_new_changed_and_failed_inputs_are_done_and_put_in_order(output, monkeypatch):
    whole = Path("photos/d.jpg").read_bytes()
    os.truncate("photos/d.jpg", 900)
    stop_at(monkeypatch, "h.jpg")
    assert call("align", "photos", "-o", output).returncode == 130
    Path("photos/d.jpg").write_bytes(whole)
    put("photos/b.jpg", "photos/a.jpg", "photos/f.jpg")
    done = call("align", "photos", "-o", output, "--resume")
    assert "1 of 5 files are done. Doing again 1 that changed and 1 that failed" in done.stderr
    assert done.returncode == 0 and "4 files, 5 faces, 0 errors, with 1 file done" in done.stderr
    assert Path(output).read_bytes() == fresh(output)
    assert "5 of 5" in call("align", "photos", "-o", output, "--resume").stderr
    assert Path(output).read_bytes() == fresh(output)
    assert {path.name for path in Path().glob(".a.*")} == {f".{output}.pifa-job"}


def test_a_resumed_job_that_is_stopped_holds_each_input_once(monkeypatch):
    call("align", "photos", "-o", "a.csv")
    put("photos/d.jpg", "photos/a.jpg", "photos/b.jpg", "photos/c.jpg")
    stop_at(monkeypatch, "c.jpg")
    call("align", "photos", "-o", "a.csv", "--resume")
    found = [(Path(result.source).stem, len(result.faces)) for result in pifa.read_results("a.csv")]
    assert found == [("a", 1), ("b", 1), ("d", 1), ("f", 1), ("h", 0)]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("align -o a.csv", "--model open", "another model, which was then default"),
        ("align -o a.csv", "--min-face 50", "--min-face was 40.0, and is now 50.0"),
        ("align -o a.csv", "--format openface", "--format was csv, and is now openface"),
        ("align -o a.csv", "--draw drawn", "--draw was None"),
        ("crop -o out", "--size 64", "--size was 112, and is now 64"),
        ("crop -o out", "--max-yaw 15", "--max-yaw was 180"),
    ],
)
def test_a_finished_output_refuses_other_settings(first, second, cause):
    call(*first.split(), "photos")
    put("photos/b.jpg", "photos/z.jpg")
    before = contents(".")
    done = call(*first.split(), "photos", "--resume", *second.split())
    assert done.returncode == 1 and cause in done.stderr and contents(".") == before


def test_the_record_names_the_version_and_refuses_another(monkeypatch):
    call("align", "photos", "-o", "a.csv")
    with closing(sqlite3.connect(".a.csv.pifa-job")) as record:
        size, time = record.execute("SELECT size, modified_ns FROM inputs").fetchone()
    status = Path("photos/b.jpg").stat()
    assert (size, time) == (status.st_size, status.st_mtime_ns)
    monkeypatch.setattr("pifa.batch.job.VERSION", "9")
    done = call("align", "photos", "-o", "a.csv", "--resume")
    assert f"made by pifa {pifa.__version__}, and this is 9" in done.stderr


@pytest.mark.parametrize("format", ["jsonl", "csv", "openface"])
def test_an_output_may_be_cut_anywhere(format, pair, rng):
    write_video("photos/c.mp4", [pair] * 3)
    job = "align", "photos", "photos/b.jpg", "-o", "a", "--format", format
    call(*job)
    whole = Path("a").read_bytes()
    for cut in 0, 3, len(whole) - 1, *rng.integers(len(whole), size=6):
        os.truncate("a", cut)
        assert call(*job, "--resume").returncode == 0 and Path("a").read_bytes() == whole


@pytest.mark.parametrize("output", ["a.csv", "a.xml"])
@pytest.mark.parametrize("edit", [lambda text: text.replace("1", "22", 1), lambda text: text + "x"])
def test_edits_to_an_output_are_not_lost(output, edit, monkeypatch):
    stop_at(monkeypatch, "h.jpg")
    call("align", "photos", "-o", output)
    Path(output).write_text(edited := edit(Path(output).read_text()))
    assert "edited" in call("align", "photos", "-o", output, "--resume").stderr
    assert Path(output).read_text() == edited


def test_results_outlast_inputs_that_are_missing():
    names = sorted(map(str, Path("photos").iterdir()))
    call("align", *names, "gone.jpg", "-o", "a.csv")
    expected = fresh("a.csv")
    shutil.rmtree("photos")
    assert call("align", *names, "-o", "a.csv", "--resume").returncode == 0
    done = call("align", *names[1:], "-o", "a.csv", "--resume")
    assert "b.jpg, which is not among the inputs" in done.stderr
    assert Path("a.csv").read_bytes() == expected


def test_an_output_of_unknown_making_is_not_resumed():
    call("align", "photos", "-o", "a.csv")
    pifa.Writer("a.csv", overwrite=True).close()
    assert "no record" in call("align", "photos", "-o", "a.csv", "--resume").stderr


def test_a_finished_document_is_not_added_to():
    call("align", "photos", "-o", "a.json")
    put("photos/b.jpg", "photos/z.jpg")
    assert "--overwrite" in call("align", "photos", "-o", "a.json", "--resume").stderr


def test_a_document_that_cannot_be_put_in_place_is_resumed(monkeypatch):
    def refuse(*_):
        raise OutputError("in use")

    with monkeypatch.context() as patch:
        patch.setattr(job_output.Output, "write_document", refuse)
        assert call("align", "photos", "-o", "a.parquet").returncode == 1
    assert "--resume" in call("align", "photos", "-o", "a.parquet").stderr
    assert "4 of 4" in call("align", "photos", "-o", "a.parquet", "--resume").stderr
    assert Path("a.parquet").read_bytes() == fresh("a.parquet")


def test_crops_of_a_changed_photo_are_replaced_and_missing_ones_made_again():
    call("crop", "photos", "-o", "out")
    put("photos/f.jpg", "photos/b.jpg")
    Path("out/d.jpg").unlink()
    assert call("crop", "photos", "-o", "out", "--resume").returncode == 0
    call("crop", "photos", "-o", "fresh")
    assert contents("out") == contents("fresh") and "b_2.jpg" not in contents("out")


@pytest.mark.parametrize("option", ["--resume", "--overwrite"])
def test_one_job_at_a_time_writes_an_output(option):
    Path("link.csv").symlink_to("a.csv")
    with pifa.Writer("a.csv"):
        assert "another job" in call("align", "photos", "-o", "link.csv", option).stderr
        with pytest.raises(pifa.OutputError, match="another job"):
            pifa.Writer("a.csv", overwrite=True)
    assert not list(Path().glob(".*"))


def test_a_damaged_video_keeps_its_frames_while_it_is_missing(pair):
    clip = write_video("clip.avi", [pair] * 8, codec="mjpeg")
    os.truncate(clip, clip.stat().st_size // 2)
    assert call("align", "photos/b.jpg", clip, "-o", "a.csv", "--jobs", 1).returncode == 1
    before = Path("a.csv").read_bytes()
    clip.unlink()
    call("align", "photos/b.jpg", clip, "-o", "a.csv", "--resume")
    assert (
        "clip.avi, which is not" in call("align", "photos/b.jpg", "-o", "a.csv", "--resume").stderr
    )
    assert Path("a.csv").read_bytes() == before


def test_an_input_is_known_by_its_file_and_not_by_its_spelling(monkeypatch):
    put("photos/f.jpg", "other/photos/b.jpg")
    job = "align", "-o", Path.cwd() / "a.csv", "--resume"
    call(*job, "photos/b.jpg")
    assert "1 of 1" in call(*job, Path.cwd() / "photos/b.jpg").stderr
    monkeypatch.chdir("other")
    assert "not among the inputs" in call(*job, "photos/b.jpg").stderr


def test_a_corrected_label_outlasts_a_photo_that_is_done_again():
    job = "align", "photos", "-o", "photos", "--format", "pts"
    call(*job)
    Path("photos/b.pts").write_text("corrected")
    os.utime("photos/b.jpg", (0, 0))
    before, done = contents("photos"), call(*job, "--resume")
    assert done.returncode == 0 and "edited" in done.stderr and contents("photos") == before


def test_a_folder_of_crops_may_be_moved():
    call("crop", "photos", "-o", "out")
    Path("below").mkdir()
    Path("out").rename("below/out")
    Path("below/out/f.jpg").unlink()
    put("photos/f.jpg", "photos/b.jpg")
    Path("photos/d.jpg").write_text("no photo")
    call("crop", "photos", "-o", "below/out", "--resume"), call("crop", "photos", "-o", "fresh")
    assert contents("below/out") == contents("fresh")
