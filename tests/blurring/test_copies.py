"""`pifa blur`, on files as people save them."""

import io
from fractions import Fraction
from pathlib import Path
from unittest import mock

import av
import numpy as np
import pandas
import pillow_heif
import pytest
from commands import call, contents, put, run, write_video
from PIL import Image, ImageCms, PngImagePlugin

import pifa
from pifa.readers.media import read_media

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
SECRET = "Jane Doe"
FACE, SUIT = np.s_[45:85, 45:80], np.s_[140:, :]


@pytest.fixture
def photo(astronaut):
    """128 x 176, with the face at the top, so that a wrong turn would miss it."""
    return Image.fromarray(astronaut[:352, 100:356]).reduce(2)


def blur(*arguments):
    """With a threshold at which no test meets a false face."""
    return call("blur", *arguments, "--min-score", 0.8, "--jobs", 1)


def blurred(name):
    """Each picture of the copy must be black on the face, and as it was elsewhere."""
    done = blur(name, "-o", "out", "--style", "fill")
    assert done.returncode == 0, done.stderr
    copy = Path("out", name)
    for old, new in zip(read_media(name), read_media(str(copy)), strict=True):
        assert new.time == pytest.approx(old.time, abs=1e-3)
        assert new.pixels[FACE].max() < 20
        assert np.abs(new.pixels[SUIT].astype(int) - old.pixels[SUIT]).mean() < 8
    assert SECRET.encode() not in copy.read_bytes()
    return copy


def index():
    return pandas.read_csv("out/index.csv")


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [("jpg", "RGB"), ("jpg", "L"), ("jpg", "CMYK"), ("png", "P"), ("png", "LA"), ("webp", "RGBA"),
     ("tif", "RGB"), ("avif", "RGB")],
)  # fmt: skip
def test_a_turned_photo_keeps_its_format_and_loses_its_tags(photo, suffix, mode):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x013B: SECRET})
    (text := PngImagePlugin.PngInfo()).add_text("Author", SECRET)
    stored = photo.convert(mode).transpose(Image.ROTATE_90)
    stored.save(name := f"a.{suffix}", exif=exif, comment=SECRET, pnginfo=text)
    with Image.open(blurred(name)) as copy, Image.open(name) as original:
        assert (copy.format, copy.size) == (original.format, photo.size)
        assert copy.mode == original.mode.replace("P", "RGB")
    assert index().loc[0, "file":"frames"].tolist() == [name, 1, 1]


@pytest.mark.parametrize("suffix", ["bmp", "gif", "ppm", "jp2"])
def test_plain_formats(photo, suffix):
    photo.save(f"a.{suffix}")
    blurred(f"a.{suffix}")


def test_further_pictures_and_an_appended_clip_are_left_out_and_the_profile_is_kept(photo):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    photo.save(
        file := io.BytesIO(), "MPO", save_all=True, append_images=[photo], icc_profile=profile
    )
    Path("a.jpg").write_bytes(file.getvalue() + b"\0\0\0\x18ftypmp42" + SECRET.encode())
    copy = blurred("a.jpg")
    assert copy.read_bytes().count(b"\xff\xd8\xff") == 1
    with Image.open(copy) as image:
        assert image.info["icc_profile"] == profile


def test_a_heic_loses_its_thumbnail(photo):
    heif = pillow_heif.from_pillow(photo)
    heif.info["thumbnails"] = [64]
    heif.save("a.heic", xmp=SECRET.encode())
    assert not pillow_heif.open_heif(blurred("a.heic")).info["thumbnails"]


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_grey_keeps_its_16_bits(photo, name):
    values = np.array(photo.convert("L"), np.uint16) * 16 + 1
    Image.fromarray(values).save(name)
    with Image.open(blurred(name)) as copy:
        np.testing.assert_array_equal(np.array(copy)[SUIT], values[SUIT])


@pytest.mark.parametrize("alpha", [0, 2])
def test_a_face_under_an_eraser_is_not_left(photo, alpha):
    values = np.array(photo.convert("RGBA"))
    values[:120, :, 3] = alpha
    Image.fromarray(values).save("a.png")
    blur("a.png", "-o", "out", "--style", "fill")
    with Image.open("out/a.png") as copy:
        assert not np.array(copy)[FACE][..., :3].any()
        np.testing.assert_array_equal(np.array(copy)[SUIT], values[SUIT])


@pytest.mark.parametrize("suffix", ["tif", "gif", "webp", "png", "avif"])
def test_every_page_and_frame_is_hidden(photo, suffix):
    later = [photo.rotate(0, translate=(step, 0)) for step in (2, 4)]
    photo.save(f"a.{suffix}", save_all=True, append_images=later, duration=[40, 200, 70], loop=3)
    blurred(f"a.{suffix}")
    assert index().loc[0, "faces":"frames"].tolist() == [3 if suffix == "tif" else 1, 3]


@pytest.mark.parametrize(
    ("suffix", "codec"),
    {"mov": "libx264", "mkv": "libx264", "webm": "libvpx", "avi": "mjpeg", "ts": "libx264",
     "flv": "flv", "wmv": "wmv2", "mpg": "mpeg2video", "ogv": "libvpx", "h264": "libx264"}.items(),
)  # fmt: skip
def test_a_video_keeps_its_container(photo, suffix, codec):
    copy = blurred(str(write_video(f"a.{suffix}", [np.array(photo)] * 4, codec=codec)))
    with av.open(copy) as new, av.open(copy.name) as old:
        assert new.format.name == old.format.name
    assert index().loc[0, "faces":"frames"].tolist() == [1, 4]


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (180, False), (270, True)])
def test_a_turned_video_of_variable_rate_stays_so(photo, degrees, mirrored):
    def turn(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    stored = np.rot90(np.array(photo)[:, :: -1 if mirrored else 1], -degrees // 90)
    write_video("a.mp4", [stored] * 4, times=[0, 0.03, 0.5, 0.51], prepare=turn)
    with av.open(blurred("a.mp4")) as new, av.open("a.mp4") as old:
        assert next(new.decode(video=0)).rotation == next(old.decode(video=0)).rotation


def hdr(stream):
    codec = stream.codec_context
    codec.pix_fmt, codec.color_trc, codec.color_primaries, codec.colorspace = (
        "yuv420p10le",
        18,
        9,
        9,
    )


def odd_size(stream):
    stream.codec_context.pix_fmt, stream.codec_context.width = "yuv444p", 127


def wide_pixels(stream):
    stream.codec_context.width, stream.codec_context.sample_aspect_ratio = 96, Fraction(4, 3)


def rgb(stream):
    stream.codec_context.pix_fmt = "rgb24"


@pytest.mark.parametrize("prepare", [hdr, odd_size, wide_pixels, rgb])
def test_unusual_frames_are_shown_as_before(photo, prepare):
    codec = "png" if prepare is rgb else "libx264"
    blurred(str(write_video("a.mov", [np.array(photo)] * 3, codec=codec, prepare=prepare)))


def sound_of(path):
    with av.open(path) as container:
        start = next(container.decode(video=0)).time
    with av.open(path) as container:
        packets = [packet for packet in container.demux(audio=0) if packet.size]
        return [(round(float(p.pts * p.time_base - start), 3), bytes(p)) for p in packets]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_the_sound_is_kept_and_no_other_stream_or_tag(photo, name, rng):
    with av.open(name, "w") as container:
        container.metadata["title"] = SECRET
        videos = [container.add_stream("libx264", 25, width=128, height=176) for _ in range(2)]
        sound = container.add_stream("aac", 48_000, layout="mono")
        sound.metadata["title"] = SECRET
        if name == "a.mkv":
            container.add_attachment("notes.txt", "text/plain", SECRET.encode())
        samples = av.AudioFrame.from_ndarray(rng.random((1, 20_000), np.float32), "fltp", "mono")
        samples.sample_rate, samples.pts = 48_000, 0
        container.mux(sound.encode(samples) + sound.encode(None))
        for video in videos:
            for stamp in range(3, 8):  # the pictures start after the sound
                frame = av.VideoFrame.from_image(photo)
                frame.pts = stamp
                container.mux(video.encode(frame))
            container.mux(video.encode(None))
    with av.open(copy := blurred(name)) as container:
        assert [stream.type for stream in container.streams] == ["video", "audio"]
    assert sound_of(copy) == sound_of(name)


def test_frames_in_which_no_face_is_found_are_hidden_near_a_track(photo):
    covered = np.array(photo)
    covered[10:110, 20:110] = 200
    frames = [covered] * 20 + [np.array(photo)] * 3 + [covered] * 5 + [np.array(photo)] * 2
    blur(write_video("a.mp4", frames + [covered] * 20), "-o", "out", "--style", "fill")
    is_hidden = [frame.pixels[FACE].max() < 20 for frame in pifa.read_video("out/a.mp4")]
    assert np.flatnonzero(is_hidden).tolist() == list(range(8, 42))


def test_a_file_that_fails_leaves_nothing_and_is_done_by_a_resume(photo, rng):
    Path("in").mkdir()
    frames = [np.array(photo) ^ rng.integers(0, 8, (176, 128, 3), np.uint8) for _ in range(10)]
    whole = write_video("in/a.mkv", frames, codec="mjpeg").read_bytes()
    Path("in/a.mkv").write_bytes(whole[: len(whole) // 2])
    write_video("in/b.y4m", frames, codec="wrapped_avframe")
    photo.save("in/c.jpg")
    assert blur("in", "-o", "out").returncode == 1
    assert {path.name for path in Path("out").iterdir()} == {
        "c.jpg",
        "index.csv",
        ".index.csv.pifa-job",
    }
    assert "breaks off" in index().error[0] and "Convert it" in index().error[1]
    Path("in/a.mkv").write_bytes(whole), Path("in/b.y4m").unlink()
    assert "1 file, 1 face, 0 errors" in blur("in", "-o", "out", "--resume").stderr
    assert index().file.tolist() == ["a.mkv", "c.jpg"]
    Path("out/c.jpg").unlink()
    assert "1 file, 1 face, 0 errors" in blur("in", "-o", "out", "--resume").stderr
    assert "--style was blur" in blur("in", "-o", "out", "--resume", "--style", "fill").stderr


def test_a_stopped_job_leaves_no_part_of_a_video(photo):
    write_video("a.mp4", [np.array(photo)] * 3)
    with mock.patch("pifa.blurring.encoding.Encoder.finish", side_effect=KeyboardInterrupt):
        assert blur("a.mp4", "-o", "out").returncode == 130
    assert not [path for path in Path("out").iterdir() if "index.csv" not in path.name]
    assert not Path("out/.index.csv.pifa-copies").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(("camera:0", "-o", "out"), "Record a file"), (("a.jpg", "-o", "b.jpg"), "takes a folder")],
)
def test_what_cannot_work_is_refused(arguments, cause):
    assert cause in blur(*arguments).stderr


def test_no_input_is_ever_replaced(photo):
    photo.save("a.jpg")
    put("a.jpg", "in/sub/a.jpg")
    original = Path("a.jpg").read_bytes()
    assert "folder of their own" in blur("in/sub", "-o", "in/sub", "--overwrite").stderr
    Path("out").mkdir()
    Path("out/sub").symlink_to("../in/sub")
    assert "reached by a link" in blur("in", "-o", "out", "--overwrite").stderr
    assert contents("in") == {"sub/a.jpg": original}


def test_names_are_kept_and_copies_are_neither_inputs_nor_deleted(photo):
    photo.save("a.jpg")
    put("a.jpg", "in/a.jpg", "in/a_2.jpg", "in/a.JPEG", "in/sub/a.jpg", "other/a.jpg")
    blur("in", "-o", "in/out")
    names = {"a.jpg", "a_2.jpg", "a.JPEG", "sub/a.jpg", "index.csv"}
    assert "0 files" in blur("in", "-o", "in/out", "--resume").stderr
    assert contents("in/out").keys() == names
    Path("in/a_2.jpg").unlink()
    blur("other", "-o", "in/out", "--overwrite")
    assert contents("in/out").keys() == names | {"a-2.jpg"}
    assert "another command's" in call("crop", "other", "-o", "in/out", "--overwrite").stderr
    blur("in/a.jpg", "other/a.jpg", "-o", "out")
    assert index().file.tolist() == ["in/a.jpg", "other/a.jpg"]


def test_a_copy_that_was_edited_stays(photo):
    photo.save("a.jpg")
    blur("a.jpg", "-o", "out")
    Path("out/a.jpg").write_bytes(b"retouched")
    photo.save("a.jpg", quality=50)
    assert "exists, with other content" in blur("a.jpg", "-o", "out", "--resume").stderr
    assert Path("out/a.jpg").read_bytes() == b"retouched"


def test_workers_make_the_same_copies(photo):
    photo.save("a.jpg")
    inputs = "a.jpg", write_video("b.mp4", [np.array(photo)] * 3)
    blur(*inputs, "-o", "alone")
    run("blur", *inputs, "-o", "two", "--min-score", 0.8, "--jobs", 2)
    assert contents("alone") == contents("two") and len(contents("two")) == 3
