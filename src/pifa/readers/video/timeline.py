"""Each frame's number and time, and the gaps between them."""

import statistics
from collections import deque
from typing import NamedTuple

from pifa.readers.video.decoding import Decoded
from pifa.readers.video.demuxing import End, Loss
from pifa.readers.video.opening import Recording
from pifa.readers.video.packets import JUMP_FRAMES

_STEPS_KEPT = 300  # their mean is exact enough for long gaps, though stamps are whole milliseconds
_RATE_TOLERANCE = 0.04  # a stated rate this near to the measured one is the more exact of the two
_LENGTH_TOLERANCE, _LENGTH_TOLERANCE_FRAMES = 0.25, 3  # writers state the length only roughly
_GAPS_NAMED = 10


class Place(NamedTuple):
    number: int
    time: float


class _Gap(NamedTuple):
    first: Place
    """Of the first frame that is missing."""
    after: Place
    """Of the next good frame."""

    def __str__(self) -> str:
        first, last = self.first.number, self.after.number - 1
        if last < first:  # the times show no gap, but at a variable rate they need not
            return f"perhaps some frames before frame {first} ({self.after.time:.2f} seconds)"
        frames = f"frame {first}" if first == last else f"frames {first} to {last}"
        return f"{frames} ({self.first.time:.2f} to {self.after.time:.2f} seconds)"


class Timeline:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._origin: float | None = None  # the stated time, in seconds, that counts as 0
        self._last = Place(-1, -recording.stated_step)
        self._last_arrival: int | None = None  # the stamp of the packet that brought it out
        self._end = 0.0  # when the last frame ends
        self._steps: deque[float] = deque(maxlen=_STEPS_KEPT)
        self._gaps: list[_Gap] = []
        self._lost_bytes = False  # whether the latest damage took packets, which cannot be counted
        self._ends_whole: bool | None = None
        self._passed_over = 0  # frames since the last that was placed
        self.has_lost_count = False
        """Set after a gap whose length the file does not show."""

    def note(self, event: Loss | End) -> None:
        if isinstance(event, End):
            self._ends_whole = event.is_whole
            return
        self._lost_bytes |= event.packet is None
        if event.is_at_start and self._recording.format != "avi":
            self._origin = 0.0  # the stream's stated start is only that of what is left

    def place(self, decoded: Decoded) -> Place | None:
        """The next frame's place, or None if it cannot be known."""
        follows_gap = decoded.after_damage and not decoded.was_held_back
        if follows_gap and not self._recording.stamps_outlast_gaps:
            self.has_lost_count = True
            return None
        time = self._time_of(decoded)
        if decoded.was_held_back and not self._surely_comes_next(decoded, time):
            self._passed_over += 1 + decoded.left_out
            return None
        missing = self._count_missing(decoded, time) if decoded.after_damage else 0
        place = Place(self._last.number + 1 + missing, round(time, 6) + 0.0)  # never -0.0
        if missing or (follows_gap and place.number):
            self._gaps.append(_Gap(Place(self._last.number + 1, self._end), place))
        elif place.number:
            self._steps.append(time - self._last.time)
        self._lost_bytes &= decoded.was_held_back
        self._passed_over, self._last_arrival = 0, decoded.frame.dts
        duration = decoded.frame.duration * self._recording.tick
        self._last, self._end = place, time + (duration or self._recording.stated_step)
        return place

    def fault(self, damaged_at_end: bool) -> str | None:
        """What was wrong with the recording, once all its frames are placed."""
        faults = []
        if self._gaps:
            gaps = [str(gap) for gap in self._gaps[:_GAPS_NAMED]]
            if more := len(self._gaps) - len(gaps):
                gaps.append(f"and {more} more stretches")
            faults.append(f"is damaged, and lacks {', '.join(gaps)}")
        here = f"at frame {self._last.number + 1}, after {self._end:.2f}"
        length = self._length()
        if self.has_lost_count:
            faults.append(
                f"is damaged {here} seconds, and has no index or times by which to number the "
                "later frames. To read them all the same, convert it to MP4 with ffmpeg"
            )
        elif damaged_at_end or self._is_cut(length):
            whole = f" of {length:.2f}" if length > self._end else ""
            faults.append(f"breaks off {here}{whole} seconds")
        elif self._last.number < 0:
            faults.append("its video stream has no frames")
        return ", and ".join(faults) or None

    def _time_of(self, decoded: Decoded) -> float:
        """Seconds from the first frame."""
        recording, frame = self._recording, decoded.frame
        # AVI states no times of showing, and FFmpeg's guess at them is off at the start.
        stamp = frame.dts if recording.format == "avi" else frame.best_effort_timestamp
        skipped = decoded.left_out + self._passed_over if decoded.after_damage else 0
        expected = self._last.time + (1 + skipped) * recording.stated_step
        if stamp is None:
            return expected
        stated = float(stamp * recording.tick)
        if self._origin is None and decoded.after_damage:  # the first frames are lost
            delay = recording.stream.codec_context.reorder_depth if recording.format == "avi" else 0
            self._origin = self._start() + delay * recording.stated_step
        # The origin is set at the first frame, and moved wherever the clock jumps back.
        if self._origin is None or stated - self._origin <= self._last.time:
            self._origin = stated - expected
        return stated - self._origin

    def _surely_comes_next(self, decoded: Decoded, time: float) -> bool:
        """Frames are stored out of order, so lost ones may belong before one that was held back."""
        # In these, the last frames to leave the decoder have no stamps.
        if self._recording.format == "avi" or not self._recording.has_stamps:
            return False
        return self._last.number < 0 or time - self._last.time < JUMP_FRAMES * self._usual_step()

    def _count_missing(self, decoded: Decoded, time: float) -> int:
        stamps, arrival = self._recording.avi_index.values(), decoded.frame.dts
        if stamps and arrival is not None and self._last_arrival is not None:
            return sum(self._last_arrival < stamp < arrival for stamp in stamps)
        if stamps and arrival is not None and self._last.number < 0:
            delay: int = self._recording.stream.codec_context.reorder_depth
            return max(sum(stamp < arrival for stamp in stamps) - delay, 0)
        # MPEG's streams lose packets without a trace, and not all their packets have stamps.
        # AVI's have none for showing.
        is_countable = self._recording.format not in ("avi", "mpeg", "mpegts")
        counted = decoded.left_out + self._passed_over
        if is_countable and not self._lost_bytes:
            return counted
        step = self._usual_step()
        due = self._last.time + step if self._last.number >= 0 else 0.0
        # The count alone shows a loss where the clock jumps back, as it may at a splice.
        return max(round((time - due) / step), min(counted, 1))

    def _usual_step(self) -> float:
        """The seconds from one frame to the next lately, pauses aside."""
        stated = self._recording.stated_step
        if not self._steps:
            return stated
        pause = JUMP_FRAMES * statistics.median(self._steps)
        measured = statistics.fmean([step for step in self._steps if step <= pause])
        return stated if abs(measured - stated) < _RATE_TOLERANCE * stated else measured or stated

    def _start(self) -> float:
        return float((self._recording.stream.start_time or 0) * self._recording.tick)

    def _length(self) -> float:
        """The stated length, less any start between two key frames, which cannot be shown."""
        unshown = max((self._origin or 0) - self._start(), 0)
        return max(self._recording.stated_length - unshown, 0)

    def _is_cut(self, length: float) -> bool:
        """The stated length counts only where the framing leaves doubt: it may end in a pause."""
        if self._ends_whole is not None:
            return not self._ends_whole
        tolerance = max(_LENGTH_TOLERANCE, _LENGTH_TOLERANCE_FRAMES * self._recording.stated_step)
        return self._end < length - tolerance
