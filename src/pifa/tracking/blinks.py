"""Finds a person's blinks, as quick dips below the opening that their own eyes have at the time."""

from collections.abc import Iterable
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import median_filter
from scipy.signal import find_peaks

from pifa.arrays import Floats
from pifa.errors import OptionError
from pifa.face import Face

# In seconds.
_STEP = 1 / 60  # the openings are resampled, since frames may be missing or uneven
_CLOSING = 0.1  # a lid falls within this. A smile or a blur comes on more slowly
_LONGEST = 0.5  # eyes that stay shut for longer are closed, and do not blink
_USUAL_WITHIN = 1.5  # to each side, over which the usual opening and its noise are measured

_LEAST_DIP = 0.3  # of the open eye. A network sees a shut eye as a little open
_LEAST_FALL = 0.7  # of the dip, within `_CLOSING`
_LEAST_NOISES = 8.0  # the dip over the opening's median deviation, which a small face has more of
_FLICKER = 0.05  # by so much, the opening of closed eyes may come and go
_SEEN = 0.5  # a visibility


def blinks(times: ArrayLike, faces: Iterable[Face | None]) -> Floats:
    """The blinks of one person in a video.

    A blink is when the eyes close quickly, and open again within half a second. That is judged
    against their opening just before and after, so narrow eyes and a smile are none. Nor is a wink.

    Args:
        times: Each frame's time in seconds, in order.
        faces: The face of one `id` in each of those frames. Frames without it may be left out, or
            have None.

    Returns:
        (n,2): the times at which the eyes are half shut, and half open again.

    Raises:
        OptionError: The times are not as many as the faces, not finite or not in order, or the
            faces are of several ids.
    """
    faces = list(faces)
    seconds = _checked(times, faces)
    openings = np.array([_opening(face) for face in faces])
    is_seen = np.isfinite(openings)
    seconds, openings = seconds[is_seen], openings[is_seen]
    # No blink is looked for across a time in which the eyes were not seen.
    breaks = np.flatnonzero(np.diff(seconds) > _LONGEST) + 1
    stretches = zip(np.split(seconds, breaks), np.split(openings, breaks), strict=True)
    return np.concatenate([_dips(*stretch) for stretch in stretches])


def _checked(times: ArrayLike, faces: list[Face | None]) -> Floats:
    if not all(isinstance(face, Face | None) for face in faces):
        raise OptionError("faces must hold one pifa.Face, or None, for each frame")
    if len(ids := {face.id for face in faces if face}) > 1:
        raise OptionError(f"faces must be of one id, not of {len(ids)}")
    try:
        seconds = np.asarray(times, float)
    except (TypeError, ValueError):
        seconds = np.array(np.nan)
    if seconds.shape != (len(faces),):
        raise OptionError(f"times must be {len(faces)} numbers of seconds, one for each face")
    steps = np.diff(seconds)
    if not np.isfinite(seconds).all() or (steps < 0).any():
        raise OptionError("times must be finite, and in order")
    if len(steps) and np.median(steps) > _LONGEST:
        raise OptionError(f"times must be seconds, of frames that are under {_LONGEST} s apart")
    return seconds


def _opening(face: Face | None) -> float:
    """That of the wider of the eyes that are seen, or NaN."""
    if face is None:
        return np.nan
    is_seen = face.mapped(5, "visibility")[:2] >= _SEEN  # the first two of the five are the eyes
    return max(compress(face.eye_opening, is_seen), default=np.nan)


def _dips(seconds: Floats, openings: Floats) -> Floats:
    """(n,2): the start and the end of each blink, in frames that follow each other closely."""
    if not len(seconds):
        return np.empty((0, 2))
    steps = np.arange(round((seconds[-1] - seconds[0]) / _STEP) + 1)
    openings = np.interp(seconds[0] + _STEP * steps, seconds, openings)
    longest, closing, within = (round(time / _STEP) for time in (_LONGEST, _CLOSING, _USUAL_WITHIN))
    deviations = np.abs(openings - median_filter(openings, 2 * longest + 1))
    noise = median_filter(deviations, 2 * within + 1)

    lowest, dips = find_peaks(-openings, prominence=0, width=(0, longest), wlen=4 * longest)
    depths, starts, ends = dips["prominences"], dips["left_ips"], dips["right_ips"]
    falls = openings[np.maximum(steps - closing, 0)] - openings
    steepest = [
        falls[int(start) : end + 1].max() for start, end in zip(starts, lowest, strict=True)
    ]
    is_blink = (
        (depths > _LEAST_DIP * (openings[lowest] + depths))
        & (depths > np.maximum(_LEAST_NOISES * noise[lowest], _FLICKER))
        & (_LEAST_FALL * depths < steepest)
    )
    # Shut eyes may reach the same lowest opening twice, and that is one blink.
    found = np.unique(np.column_stack([starts, ends])[is_blink], axis=0)
    is_new = found[:, 0] > np.append(-1, found[:-1, 1])
    return np.asarray(seconds[0] + _STEP * found[is_new])
