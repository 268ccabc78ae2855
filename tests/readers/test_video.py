import errno
import os
import threading
import wave
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from commands import write_video
from PIL import Image

import pifa


@pytest.fixture
def frames(pair):
    return [np.roll(pair[:128, :192], 3 * i, axis=1) for i in range(50)]


def read_all(path):
    frames = []
    with pytest.raises(pifa.VideoError) as error:
        frames.extend(pifa.read_video(path))
    assert str(path) in str(error.value)
    return frames, str(error.value)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.mov"])
def test_times_are_true_at_a_variable_rate(tmp_path, frames, name):
    times = [0, 0.04, 0.08, 0.5, 0.52, 1.3, 1.34, 1.38]
    found = list(pifa.read_video(write_video(tmp_path / name, frames[:8], times)))
    np.testing.assert_allclose([frame.time for frame in found], times, atol=1e-3)
    assert np.abs(found[3].pixels - frames[3].astype(int)).mean() < 8


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.avi", "libx264"),
        ("a.h264", "libx264"),
        ("a.wmv", "wmv2"),
        ("a.webm", "libvpx"),
        ("a.mpg", "mpeg2video"),
        ("a.flv", "libx264"),
    ],
)
def test_other_containers_give_every_frame_evenly(tmp_path, frames, name, codec):
    found = list(pifa.read_video(write_video(tmp_path / name, frames, codec=codec)))
    np.testing.assert_allclose([frame.time for frame in found], np.arange(50) / 25, atol=1e-3)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_phones_rotation_is_applied(tmp_path, frames, turns, mirrored):
    # PyAV turns the stored frame anticlockwise, and then mirrors it.
    stored = np.rot90(frames[0][:, ::-1] if mirrored else frames[0], -turns)
    path = write_video(
        tmp_path / "a.mp4",
        [stored],
        prepare=lambda s: s.set_display_rotation(90 * turns, hflip=mirrored),
    )
    (frame,) = pifa.read_video(path)
    assert np.abs(frame.pixels - frames[0].astype(int)).mean() < 8


def test_wide_pixels_are_made_square(tmp_path, frames):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    (frame,) = pifa.read_video(write_video(tmp_path / "a.mp4", frames[:1], prepare=widen))
    assert frame.pixels.shape == (128, 384, 3)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4"), ("a.avi", "mjpeg")],
)
def test_a_video_that_breaks_off_keeps_its_frames_and_says_where(tmp_path, frames, name, codec):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = write_video(tmp_path / name, frames, codec=codec, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    found, message = read_all(path)
    assert 5 < len(found) < 50 and f"breaks off at frame {len(found)}" in message


def test_files_without_video_are_named(tmp_path):
    with wave.open(str(tmp_path / "talk.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    (tmp_path / "text.mp4").write_text("words")
    for name, cause in (
        ("talk.wav", "no video stream"),
        ("text.mp4", "known format"),
        ("gone.mp4", "No such file"),
    ):
        assert cause in read_all(tmp_path / name)[1]


def test_a_playlist_opens_no_other_file(tmp_path, frames):
    write_video(tmp_path / "secret.mp4", frames[:2])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile secret.mp4\n")
    assert read_all(tmp_path / "list.mp4")[0] == []


class MacCamera:
    """It has no frame ready at every other try, as AVFoundation's driver has not."""

    def __init__(self, container):
        self._container, self._packets = container, container.demux()

    def __getattr__(self, name):
        return getattr(self._container, name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._container.close()

    def demux(self, _):
        yield next(self._packets)
        raise av.error.BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")


@pytest.mark.parametrize(
    ("system", "rate", "opened"),
    [("linux", "30", ("/dev/video1", "v4l2")), ("darwin", "25", ("1", "avfoundation"))],
)
def test_a_camera_is_opened_at_a_rate_it_has_and_waited_for(monkeypatch, system, rate, opened):
    real = av.open

    def fake(device, format, options):
        assert (device, format) == opened
        if options.get("framerate") != rate:
            raise av.error.OSError(errno.EIO, "Input/output error")
        return MacCamera(real("testsrc=duration=0.2:rate=20", format="lavfi"))

    monkeypatch.setattr(av, "open", fake)
    monkeypatch.setattr("sys.platform", system)
    assert [frame.time for frame in pifa.read_video("camera:1")] == [0, 0.05, 0.1, 0.15]
    rate = "none that is tried"
    assert "cannot be opened: Input/output error" in read_all("camera:1")[1]


def test_any_failure_within_pyav_is_a_video_error(monkeypatch, tmp_path, frames):
    path = write_video(tmp_path / "a.mp4", frames[:2])
    monkeypatch.setattr(av, "open", lambda *_, **__: SimpleNamespace()[0])
    assert "damaged" in read_all(path)[1]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Windows has no such pipes")
def test_a_pipe_is_read(tmp_path, frames):
    content = write_video(tmp_path / "a.mkv", frames[:5]).read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    assert [frame.number for frame in pifa.read_video(pipe)] == [0, 1, 2, 3, 4]


def write_raw(path, frames, **colour):
    """Losslessly, from PyAV's frames."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 25, options={"g": "1"})
        encoder = stream.codec_context
        encoder.width, encoder.height = frames[0].width, frames[0].height
        encoder.pix_fmt = frames[0].format.name
        for target in encoder, *frames:
            for name, value in colour.items():
                setattr(target, name, value)
        for frame in [*frames, None]:
            container.mux(stream.encode(frame))
    return path


@pytest.mark.parametrize(
    ("format", "white"),
    [("gray16le", 1023), ("gray16le", 4095), ("gray16le", 65535), ("gray10le", 1023)],
)
def test_deep_video_has_one_range_also_when_it_fades_in(tmp_path, frames, format, white):
    fading = [frames[0][..., 1] * share for share in (0.02, 0.1, 0.5, 1, 1, 0.1)]
    deep = [(grey / 255 * white).round().astype(np.uint16) for grey in fading]
    path = write_raw(tmp_path / "a.mkv", [av.VideoFrame.from_ndarray(a, format) for a in deep])
    for frame, grey in zip(pifa.read_video(path), fading, strict=True):
        assert np.abs(frame.pixels - grey[..., None]).max() <= 1.5


def test_a_dark_video_of_a_stated_depth_stays_dark(tmp_path):
    dark = av.VideoFrame.from_ndarray(np.full((16, 16), 200, np.uint16), "gray10le")
    (frame,) = pifa.read_video(write_raw(tmp_path / "a.mkv", [dark]))
    assert np.abs(frame.pixels - 50.0).max() <= 1


def hdr_signal(light, transfer):
    """BT.2100's way from light in cd/m², with BT.2020's primaries, to a signal."""
    if transfer == "PQ":
        power = (light / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    scene = light / 1000 * (light @ [0.2627, 0.678, 0.0593] / 1000) ** (1 / 1.2 - 1)
    high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)


@pytest.mark.parametrize("transfer", ["PQ", "HLG"])
def test_hdr_shows_skin_as_ordinary_video_does_and_keeps_highlights(tmp_path, transfer):
    colours = [(180, 130, 105), (90, 60, 45), (60, 90, 170), (128, 128, 128)]
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    lights = [to_bt2020 @ (203 * (np.array(colour) / 255) ** 2.4) for colour in colours]
    frames = []
    for light in [*lights, np.full(3, 203), np.full(3, 500), np.full(3, 1000)]:
        red, _, blue = signal = hdr_signal(light, transfer)
        luma = signal @ [0.2627, 0.678, 0.0593]
        chroma = 512 + 896 * (blue - luma) / 1.8814, 512 + 896 * (red - luma) / 1.4746
        frames.append(frame := av.VideoFrame(18, 10, "yuv420p10le"))
        for plane, value in zip(frame.planes, [64 + 876 * luma, *chroma], strict=True):
            plane.update(np.full(plane.buffer_size // 2, round(value), "<u2"))
    tags = {"color_trc": 16 if transfer == "PQ" else 18, "color_primaries": 9, "colorspace": 9}
    shown = [
        f.pixels[-1, -1] for f in pifa.read_video(write_raw(tmp_path / "a.mkv", frames, **tags))
    ]
    np.testing.assert_allclose(np.array(shown[:4], int), colours, atol=2)
    paper, lamp, peak = (int(pixel[1]) for pixel in shown[4:])
    assert 220 < paper < lamp < peak >= 254


def animation(path, frames, durations=50):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, duration=durations, loop=0)
    return path


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png", "a.avif"])
def test_an_animation_is_a_video_and_needs_no_extra(tmp_path, frames, name, monkeypatch):
    path = animation(tmp_path / name, frames[:16:4], [40, 500, 70, 40])
    monkeypatch.setattr("pifa.extras.find_spec", lambda _: None)
    found = list(pifa.read_video(path))
    assert [(f.number, f.time) for f in found] == [(0, 0), (1, 0.04), (2, 0.54), (3, 0.61)]
    for frame, pixels in zip(found, frames[:16:4], strict=True):
        assert np.abs(frame.pixels - pixels.astype(int)).mean() < 5


@pytest.mark.parametrize("zeroed", [False, True])
@pytest.mark.parametrize("name", ["a.gif", "a.png"])
def test_a_damaged_animation_keeps_its_good_frames(tmp_path, frames, name, zeroed):
    path = animation(tmp_path / name, frames[:5])
    whole, content = list(pifa.read_video(path)), path.read_bytes()
    half, tenth = len(content) // 2, len(content) // 10
    path.write_bytes(content[:half] + (bytes(tenth) + content[half + tenth :]) * zeroed)
    found, message = read_all(path)
    assert "breaks off at frame 2" in message
    np.testing.assert_array_equal([f.pixels for f in found], [f.pixels for f in whole[:2]])


def test_a_title_that_is_not_utf_8_does_not_stop_a_video(pair, tmp_path):
    def name(stream):
        stream.container.metadata["title"] = "Groesse"

    path = write_video(tmp_path / "a.avi", [pair] * 2, codec="mjpeg", prepare=name)
    content = path.read_bytes()
    assert b"Groesse" in content
    path.write_bytes(content.replace(b"Groesse", b"Gr\xf6\xdfe  "))
    assert len([*pifa.read_video(path)]) == 2
