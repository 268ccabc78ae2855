import errno
import os
import stat
from pathlib import Path

import pandas
import pytest
from commands import call, contents, put, write_video

import pifa

pytestmark = pytest.mark.usefixtures("photos")


def labelled_photos(folder):
    return [Path(str(image)).name for image in pifa.read_labels(folder).images]


@pytest.mark.parametrize(
    "job", ["align -o a.csv", "align -o a.parquet", "align -o out --format pts", "crop -o out"]
)
def test_an_output_stays_if_there_is_nothing_to_put_there(job):
    call(*job.split(), "photos")
    before = contents(".")
    done = call(*job.split(), "phtos", "gone.jpg", "--overwrite")
    assert done.returncode == 1 and "left as it was" in done.stderr and contents(".") == before
    assert "4 of 4" in call(*job.split(), "photos", "--resume").stderr


@pytest.mark.parametrize("output", ["a.csv", "a.parquet"])
def test_errors_before_the_first_result_are_kept_and_so_are_permissions(output):
    call("align", "photos", "-o", output)
    Path(output).chmod(0o600)
    call("align", "gone.jpg", "photos/d.jpg", "-o", output, "--overwrite")
    assert [result.source for result in pifa.read_results(output)] == ["gone.jpg", "photos/d.jpg"]
    assert stat.S_IMODE(Path(output).stat().st_mode) == 0o600


def test_only_unchanged_crops_of_an_earlier_run_are_removed(pair):
    write_video("photos/clip.mp4", [pair] * 2)
    call("crop", "photos", "-o", "out")
    put("photos/h.jpg", "out/mine.jpg", "out/d.jpg")
    done = call("crop", "photos/b.jpg", "-o", "out", "--overwrite", "--format", "png")
    assert set(contents("out")) == {"index.csv", "b.png", "b_2.png", "mine.jpg", "d.jpg"}
    assert "edited" in done.stderr and "d.jpg" in done.stderr and not Path("out/clip").exists()


def test_labels_go_when_their_face_or_their_photo_does():
    call("align", "photos", "-o", "photos", "--format", "pts")
    put("photos/d.jpg", "photos/b.jpg")
    Path("photos/f.jpg").unlink()
    call("align", "photos/b.jpg", "-o", "photos", "--format", "pts", "--overwrite")
    assert labelled_photos("photos") == ["b.jpg", "d.jpg"]


def test_one_pts_file_and_a_writer_leave_no_second_face_behind(aligner):
    call("align", "photos/b.jpg", "-o", "one.pts")
    assert Path("one_2.pts").exists()
    call("align", "photos/d.jpg", "-o", "one.pts", "--overwrite")
    assert [path.name for path in Path().glob("*.pts")] == ["one.pts"]
    for photo, count in ("b.jpg", 2), ("d.jpg", 1), ("b.jpg", 1):
        with pifa.Writer("photos", "pts", overwrite=True) as writer:
            writer.write(f"photos/{photo}", aligner(f"photos/{photo}")[:count])
    assert labelled_photos("photos") == ["b.jpg", "d.jpg"]


@pytest.mark.parametrize("option", ["--resume", "--overwrite"])
def test_a_name_keeps_its_owner(option):
    job = "align", "photos", "-o", "photos", "--format", "pts"
    call(*job)
    before = {name: content for name, content in contents("photos").items() if ".pts" in name}
    put("photos/f.jpg", "photos/b_2.png", "photos/d.bmp")
    done = call(*job, option)
    assert done.returncode == 0 and "b_2.png: its files are named b_2.png" in done.stderr
    assert before.items() <= contents("photos").items()
    index = pandas.read_csv("photos/index.csv").dropna(subset="file")
    assert list(index.file) == ["b.pts", "b_2.pts", "b_2.png.pts", "d.bmp.pts", "d.pts", "f.pts"]
    assert sorted(labelled_photos("photos")) == [Path(source).name for source in index.source]


def test_a_crop_keeps_its_name_when_another_folder_is_added():
    put("photos/f.jpg", "more/d.jpg")
    call("crop", "photos", "-o", "out")
    before = contents("out")["d.jpg"]
    call("crop", "more", "photos", "-o", "out", "--overwrite")
    assert contents("out")["d.jpg"] == before and "more/d.jpg" in contents("out")


def test_no_input_is_replaced_whatever_it_is_called(monkeypatch):
    before = contents("photos")
    assert "also an input" in call(
        "align", "photos", "-o", "photos/b.jpg", "--format", "csv", "--overwrite"
    ).stderr  # fmt: skip
    assert (
        "no file" in call("align", "-", "-o", "photos/b.jpg", "--format=csv", "--overwrite").stderr
    )
    # As on a disk that ignores case, where no spelling of the two paths shows them to be one.
    Path("Photos").symlink_to("photos")
    monkeypatch.setattr(os.path, "realpath", os.path.abspath)
    assert "folder of their own" in call("crop", "Photos", "-o", "photos", "--overwrite").stderr
    assert contents("photos") == before


def test_crops_below_the_inputs_are_not_cropped_again():
    call("crop", ".", "-o", "out")
    before = contents("out")
    assert "4 made by pifa" in call("crop", ".", "-o", "out", "--overwrite").stderr
    assert contents("out") == before


@pytest.mark.parametrize("cause", [errno.EACCES, errno.ENOENT, errno.EINVAL])
def test_a_file_that_windows_refuses_fails_only_its_photo(cause, monkeypatch):
    real = Path.replace

    def replace(path, target):
        if Path(target).name == "d.jpg":
            raise OSError(cause, os.strerror(cause))
        return real(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        assert "4 files, 3 faces, 1 error" in call("crop", "photos", "-o", "out").stderr
    assert "1 file, 1 face, 0 errors" in call("crop", "photos", "-o", "out", "--resume").stderr
    assert set(contents("out")) == {"index.csv", "b.jpg", "b_2.jpg", "d.jpg", "f.jpg"}


def test_a_writer_that_fails_at_once_leaves_the_older_file():
    Path("a.csv").write_text("older")
    with pytest.raises(pifa.ImageError), pifa.Writer("a.csv", overwrite=True) as writer:
        writer.write("gone.jpg", [])
    assert Path("a.csv").read_text() == "older"


def test_a_writer_that_is_dropped_finishes_its_file():
    pifa.Writer("a.parquet").write("photos/h.jpg", [])
    assert list(pandas.read_parquet("a.parquet").source) == ["photos/h.jpg"]


def test_labels_outlast_a_move_of_their_photos_or_of_their_folder():
    def label(photos, folder):
        return call("align", photos, "-o", folder, "--format", "pts", "--overwrite")

    put("photos/b.jpg", "top.jpg"), put("photos/f.jpg", "more/d.jpg")
    label("top.jpg", "labels"), label("photos", "labels")
    before = {name: content for name, content in contents("labels").items() if ".pts" in name}
    Path("photos").rename("done")
    Path("labels").rename("more/labels")
    label("more/d.jpg", "more/labels"), label("done", "more/labels")
    after = contents("more/labels")
    assert before.items() <= after.items() and set(after) - set(before) == {
        "index.csv",
        "d.jpg.pts",
    }


def test_the_index_still_lists_the_labels_that_stay():
    job = "align", "-o", "photos", "--format", "pts"
    call(*job, "photos")
    put("photos/f.jpg", "photos/b_2.jpg")
    for option in "--overwrite", "--resume":
        assert call(*job, "photos/b_2.jpg", option).returncode == 0
        assert sorted(labelled_photos("photos")) == ["b.jpg", "b.jpg", "b_2.jpg", "d.jpg", "f.jpg"]
        assert len(pandas.read_csv("photos/index.csv")) == 5


def test_crops_do_not_replace_labels():
    call("align", "photos", "-o", "out", "--format", "pts")
    assert "holds labels" in call("crop", "photos", "-o", "out", "--overwrite").stderr


def test_a_writer_does_not_put_one_face_over_another(aligner):
    first, second = aligner("photos/b.jpg")
    with pifa.Writer("out", "pts", overwrite=True) as writer:
        writer.write("photos/b.jpg", first)
        with pytest.raises(pifa.OutputError, match="all its faces at once"):
            writer.write("photos/b.jpg", second)
