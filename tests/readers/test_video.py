import wave
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from commands import write_video

import pifa
from pifa.readers import video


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
    path = write_video(tmp_path / name, frames, codec=codec, movflags="faststart")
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


def test_a_camera_is_opened_by_its_driver(monkeypatch):
    asked, real = [], av.open

    def fake(device, format, **_):
        asked.append((device, format))
        return real("testsrc=duration=0.2:rate=20", format="lavfi")

    monkeypatch.setattr(av, "open", fake)
    monkeypatch.setattr("sys.platform", "linux")
    assert [frame.time for frame in pifa.read_video("camera:1")] == [0, 0.05, 0.1, 0.15]
    assert asked == [("/dev/video1", "v4l2")]


def test_an_empty_packet_in_the_middle_does_not_end_the_decoder():
    def packet(size, pts):
        return SimpleNamespace(size=size, pts=pts, pos=1, is_corrupt=False, decode=lambda: [pts])

    packets = [
        packet(9, 0),
        packet(0, 1),
        packet(9, 2),
        packet(0, None),
    ]  # as Theora repeats a frame
    decoded = video._decoded(SimpleNamespace(demux=lambda _: packets), None)
    assert [frame for frame, _ in decoded] == [0, 2, None]


def test_a_title_that_is_not_utf_8_does_not_stop_a_video(pair, tmp_path):
    def name(stream):
        stream.container.metadata["title"] = "Groesse"

    path = write_video(tmp_path / "a.avi", [pair] * 2, codec="mjpeg", prepare=name)
    content = path.read_bytes()
    assert b"Groesse" in content
    path.write_bytes(content.replace(b"Groesse", b"Gr\xf6\xdfe  "))
    assert len([*pifa.read_video(path)]) == 2
