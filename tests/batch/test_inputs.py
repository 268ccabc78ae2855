import ntpath
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from commands import call, contents, lines, put, write_video
from PIL import Image

from pifa.batch import sources
from pifa.batch.source import Source
from pifa.storage import paths

pytestmark = pytest.mark.usefixtures("photos")


def names(done):
    return [Path(line["source"]).name for line in lines(done)]


def test_content_decides_where_the_extension_says_nothing(pair):
    put("photos/d.jpg", "in/download", "in/a.jpg?w=800", "in/.hidden.jpg")
    put(write_video("clip.mp4", [pair]), "in/clip.part")
    Path("in/notes.txt").touch(), Path("in/z").touch(), os.mkfifo("in/pipe.jpg")
    done = call("align", "in", "--jobs", 1)
    assert names(done) == ["a.jpg?w=800", "clip.part", "download"]
    assert done.stderr.endswith(
        "3 files, 4 faces, 0 errors. Passed over 4: 2 not an image or a video (in/notes.txt and "
        "others); 1 hidden (in/.hidden.jpg); 1 not an ordinary file (in/pipe.jpg)\n"
    )
    assert "1 video, which this format cannot hold" in call("align", "in", "-o", "a.json").stderr


def test_a_drawing_folder_hides_only_drawings(pair):
    put("photos/d.jpg", "photos/old/mine.jpg")
    Image.fromarray(pair).save("photos/c.png")
    write_video("photos/clip.mp4", [pair])
    job = "align", "photos", "--draw", "photos/old", "--jobs", 1
    first, drawn, second = call(*job), contents("photos/old"), call(*job)
    assert "mine.jpg" in names(first) and names(second) == names(first)
    assert "7 made by pifa" in second.stderr and contents("photos/old") == drawn


def test_animations_are_tracked_and_pages_are_searched(pair):
    blank, faces = Image.new("RGB", (512, 256), "white"), Image.fromarray(pair)
    for name in "a.gif", "a.tif":
        blank.save(name, save_all=True, append_images=[faces], duration=200)
    found = lines(call("align", "a.gif", "a.tif", "--draw", "out"))
    assert [(line["frame"], line["time"]) for line in found] == [
        (0, 0),
        (1, 0.2),
        (0, None),
        (1, None),
    ]
    assert [[face["id"] for face in line["faces"]] for line in found] == [
        [],
        [0, 1],
        [],
        [None] * 2,
    ]
    assert set(contents("out")) == {"a.gif.mp4", "a.tif-page0.png", "a.tif-page1.png"}
    assert "only stills" in call("align", "a.gif", "-o", "a.json").stderr


def test_names_stay_below_the_given_folder():
    put("photos/d.jpg", "in/sub/a.jpg", "in/sub/a.png")
    call("crop", "in", "-o", "out")
    assert set(contents("out")) == {"index.csv", "sub/a.jpg.jpg", "sub/a.png.jpg"}


def test_a_list_in_utf_16_is_refused():
    assert "UTF-16" in call("align", "-", stdin="photos/b.jpg\r\n".encode("utf-16")).stderr


def test_paths_on_two_drives(monkeypatch):
    for module in sources, paths:
        monkeypatch.setattr(module, "os", SimpleNamespace(path=ntpath, sep="\\", stat=os.stat))
    listed = sources.Sources([Source(r"C:\x\a.jpg", "a.jpg"), Source(r"D:\x\a.jpg", "a.jpg")])
    listed.keep_names_apart(keep_folders=False)
    assert [source.name for source in listed] == ["C/x/a", "D/x/a"]
    assert paths.path_from(r"C:\x\labels", r"C:\x\a.jpg") == "../a.jpg"
    assert paths.path_from(r"C:\x\labels", r"D:\x\a.jpg") == "D:/x/a.jpg"
