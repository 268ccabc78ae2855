"""Damaged recordings, whose frames are compared with those of the whole file."""

import re

import av
import numpy as np
import pytest
from commands import write_video

import pifa

COUNT = 60
CODECS = {
    "a.webm": "libvpx",
    "a.mkv": "libx264",
    "a.wmv": "wmv2",
    "a.flv": "libx264",
    "a.mp4": "libx264",
    "a.avi": "mpeg4",
    "a.ts": "libx264",
    "a.m2ts": "mpeg2video",
    "a.mpg": "mpeg2video",
    "a.ogv": "libvpx",
}
QUICK = {"libvpx": {"deadline": "realtime"}, "libx264": {"preset": "veryfast"}}
MUXER_OPTIONS = {
    ".mp4": {"movflags": "faststart"},
    ".mkv": {"cluster_time_limit": "200"},
    ".webm": {"cluster_time_limit": "200"},
    ".ogv": {"page_duration": "100000"},
}


def record(path, times=None, **options):
    """With a key frame at every sixth, and noise, so that each frame has many bytes."""

    def prepare(stream):
        encoder = stream.codec_context
        encoder.bit_rate = 400_000
        encoder.options = {"g": "6", "threads": "1"} | QUICK.get(CODECS[path.name], {})

    frames = np.random.default_rng(0).integers(0, 64, (COUNT, 64, 96, 3), np.uint8)
    frames += 3 * np.arange(COUNT, dtype=np.uint8)[:, None, None, None]
    options |= MUXER_OPTIONS.get(path.suffix, {})
    return write_video(path, frames, times, CODECS[path.name], prepare, **options)


def read_damaged(path, damage, threads=1):
    """The numbers of the frames that are left, which must be the whole file's, and the error."""
    whole, content, found = list(pifa.read_video(path)), path.read_bytes(), []
    assert [frame.number for frame in whole] == list(range(COUNT))
    path.write_bytes(damage(content))
    with pytest.raises(pifa.VideoError, match=re.escape(str(path))) as error:
        found.extend(pifa.read_video(path, threads))
    path.write_bytes(content)
    for frame in found:
        assert frame.time == pytest.approx(whole[frame.number].time, abs=1e-3)
        np.testing.assert_array_equal(frame.pixels, whole[frame.number].pixels)
    return [frame.number for frame in found], str(error.value)


def stretch(percent, is_zeroed):
    """Damage that zeroes a tenth of a file, or takes it out."""

    def damage(content):
        start, length = len(content) * percent // 100, len(content) // 10
        return content[:start] + bytes(length * is_zeroed) + content[start + length :]

    return damage


def assert_gaps_are_named(numbers, message):
    named = re.findall(r"frames? (\d+)(?: to (\d+))? \(", message)
    missing = {n for first, last in named for n in range(int(first), int(last or first) + 1)}
    assert 0 < len(missing) < COUNT / 2
    assert sorted([*numbers, *missing]) == list(range(COUNT))


@pytest.mark.parametrize("name", CODECS)
def test_a_zeroed_stretch_is_named_and_later_frames_keep_their_places(tmp_path, name):
    path = record(tmp_path / name)
    for percent, threads in (25, 1), (45, 3), (65, 1):
        assert_gaps_are_named(*read_damaged(path, stretch(percent, True), threads))


@pytest.mark.parametrize("name", ["a.mkv", "a.wmv", "a.flv", "a.ts", "a.mpg", "a.ogv"])
def test_a_stretch_that_is_cut_out_is_named_too(tmp_path, name):
    assert_gaps_are_named(*read_damaged(record(tmp_path / name), stretch(45, False)))


def test_an_avi_that_has_lost_its_index_ends_at_the_gap(tmp_path):
    numbers, message = read_damaged(record(tmp_path / "a.avi"), stretch(45, False))
    assert numbers == list(range(len(numbers))) and "no index or times" in message


@pytest.mark.parametrize("is_zeroed", [False, True])
@pytest.mark.parametrize("name", CODECS)
def test_a_lost_end_is_noticed_with_no_stated_length(tmp_path, name, is_zeroed):
    def damage(content):
        kept = len(content) * 2 // 3 + 1
        return content[:kept] + bytes((len(content) - kept) * is_zeroed)

    numbers, message = read_damaged(record(tmp_path / name, live="1"), damage)
    assert numbers == list(range(len(numbers))) and len(numbers) > COUNT / 2
    assert f"breaks off at frame {len(numbers)}," in message


PAUSES = np.cumsum([0, *[5 if n in (9, 10, 30, 58) else 0.04 for n in range(COUNT - 1)]])


@pytest.mark.parametrize("name", ["a.webm", "a.mkv", "a.wmv", "a.flv", "a.mp4", "a.ts"])
def test_a_pause_is_no_gap(tmp_path, name):
    found = list(pifa.read_video(record(tmp_path / name, PAUSES.tolist())))
    assert [frame.number for frame in found] == list(range(COUNT))
    np.testing.assert_allclose([frame.time for frame in found], PAUSES, atol=1e-3)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_an_index_keeps_the_numbers_when_a_gap_takes_a_pause(tmp_path, name):
    path = record(tmp_path / name, PAUSES.tolist())
    with av.open(str(path)) as container:
        index = container.streams.video[0].index_entries
        start, end = index[7].pos, index[13].pos
    numbers, message = read_damaged(path, lambda old: old[:start] + bytes(end - start) + old[end:])
    assert_gaps_are_named(numbers, message)
    assert 10 not in numbers


def test_a_browsers_webm_states_no_sizes_and_its_cut_is_noticed(tmp_path):
    path = record(tmp_path / "a.webm", live="1")
    cluster = b"\x1f\x43\xb6\x75"
    unsized, count = re.subn(
        cluster + rb"[\x40-\x7f][\0-\xff]", cluster + b"\xff", path.read_bytes()
    )
    assert count > 5
    path.write_bytes(unsized)
    numbers, message = read_damaged(path, lambda content: content[: len(content) // 2])
    assert len(numbers) > 20 and f"breaks off at frame {len(numbers)}," in message


def test_two_transport_streams_that_were_joined_are_whole(tmp_path):
    path = record(tmp_path / "a.ts")
    path.write_bytes(path.read_bytes() * 2)
    with av.open(str(path)) as container:
        assert any(packet.is_corrupt for packet in container.demux())
    times = [frame.time for frame in pifa.read_video(path)]
    np.testing.assert_allclose(times, np.arange(2 * COUNT) / 25, atol=1e-3)
