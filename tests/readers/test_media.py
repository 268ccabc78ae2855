import io
import wave

import numpy as np
import pytest
import tifffile
from commands import write_video
from PIL import Image

import pifa
from pifa.readers.images import read_image
from pifa.readers.media import kind_of_content, read_media

PAGES = [np.full((16, 32 - 8 * page, 3), 60 * page, np.uint8) for page in range(3)]
FRAMES = [np.full((16, 32, 3), 60 * frame, np.uint8) for frame in range(3)]


def save_all(path, pictures, kind):
    first, *rest = map(Image.fromarray, pictures)
    first.save(path, kind, save_all=True, append_images=rest, duration=50)
    return str(path)


def places(path):
    return [(frame.number, frame.time) for frame in read_media(str(path))]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000"])
def test_a_still_is_known_by_its_content(tmp_path, portrait, kind):
    Image.fromarray(portrait[:32, :32]).save(path := tmp_path / "a.mp4", kind)
    (still,) = read_media(str(path))
    assert (still.number, still.time, kind_of_content(str(path))) == (None, None, "image")
    np.testing.assert_array_equal(still.pixels, read_image(path).rgb)


@pytest.mark.parametrize(
    ("name", "codec"),
    [(f"a.{end}", "libx264") for end in ("mp4", "mkv", "avi", "flv", "ts", "m2ts", "h264")]
    + [("a.wmv", "wmv2"), ("a.mpg", "mpeg2video")],
)
def test_a_video_is_known_by_its_content(tmp_path, name, codec):
    frames = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8)
    path = write_video(tmp_path / name, frames, codec=codec).rename(tmp_path / "download")
    assert kind_of_content(str(path)) == "video"
    assert places(path) == [(0, 0), (1, 0.04), (2, 0.08)]


def test_other_files_have_no_kind(tmp_path):
    with wave.open(sound := io.BytesIO(), "w") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
    Image.new("RGB", (8, 8)).save(raw := io.BytesIO(), "TIFF", tiffinfo={254: 1})
    texts = b"", b"%PDF-1.7", b"BMW sales by year, in thousands", b"P1 is late", b"G" * 2000
    for content in *texts, sound.getvalue(), raw.getvalue(), b"\0\0\0\x1cftypM4A \0\0\0\0":
        (tmp_path / "a").write_bytes(content)
        assert kind_of_content(str(tmp_path / "a")) is None
    assert not any(map(kind_of_content, [str(tmp_path), str(tmp_path / "gone"), "a\0"]))


def test_text_under_a_photos_name_needs_no_extra_to_be_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("pifa.extras.find_spec", lambda _: None)
    (tmp_path / "a.jpg").write_text("<html>")
    with pytest.raises(pifa.ImageError, match=r"a\.jpg: not an image"):
        places(tmp_path / "a.jpg")


@pytest.mark.parametrize("kind", ["MPO", "HEIF"])
def test_a_phones_further_images_are_no_frames(tmp_path, kind, caplog):
    pytest.importorskip("pillow_heif").register_heif_opener()
    assert places(path := save_all(tmp_path / "a", FRAMES, kind)) == [(None, None)]
    assert read_image(path).rgb.max() < 5 and not caplog.text


def test_a_tiffs_pages_are_read_without_its_thumbnails_and_masks(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        for page in PAGES:
            tiff.write(page)
            tiff.write(page[::2, ::2], subfiletype=1)
            tiff.write(page[..., 0] > 0, subfiletype=4, photometric="mask")
    assert places(path) == [(0, None), (1, None), (2, None)]
    for frame, page in zip(read_media(str(path)), PAGES, strict=True):
        np.testing.assert_array_equal(frame.pixels, page)
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(PAGES[1])
        tiff.write(PAGES[1][::2, ::2], subfiletype=1)
    assert places(path) == [(None, None)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("share", [0.46, 0.6])
def test_a_cut_tiff_keeps_its_good_pages(tmp_path, share):
    save_all(path := tmp_path / "a.tif", PAGES, "TIFF")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    found = []
    with pytest.raises(pifa.ImageError, match="breaks off at page 1"):
        found.extend(read_media(str(path)))
    np.testing.assert_array_equal([frame.pixels for frame in found], PAGES[:1])


@pytest.mark.parametrize(
    ("kind", "word"), [("GIF", "frames"), ("PNG", "frames"), ("TIFF", "pages")]
)
def test_one_image_is_the_first_and_the_others_are_named(tmp_path, kind, word, caplog):
    np.testing.assert_array_equal(read_image(save_all(tmp_path / "a", FRAMES, kind)).rgb, FRAMES[0])
    assert f"only the first of its 3 {word}" in caplog.text
