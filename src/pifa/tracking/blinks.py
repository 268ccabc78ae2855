"""Finds a person's blinks, as brief dips below the opening that their own eyes have at the time."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from pifa.arrays import Floats
from pifa.errors import OptionError
from pifa.face import Face
from pifa.geometry.eyes import EYE_POINTS

# In seconds.
_LONGEST = 0.7  # eyes that stay shut for longer are closed, and do not blink
_USUAL_WITHIN = 3.0  # to each side, over which the noise is measured

_SHUT = 0.6  # of the open eye. At 30 frames a second, no frame need show the lids fully down
_LEAST_DIP = 4.0  # in the noise's standard deviations, which are large on a small face
_SEEN = 0.5  # a visibility


def blinks(times: ArrayLike, faces: Iterable[Face | None]) -> Floats:
    """The blinks of one person in a video.

    A blink is when the eyes close to under 60% of their opening just before and just after, for up
    to 0.7 s. So narrow eyes, a smile, a look down and a wink are none. It needs 15 frames a second.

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
    times, faces = _checked(times, list(faces))
    openings = np.array([_opening(face) for face in faces])
    is_seen = np.isfinite(openings)
    return np.reshape(list(_dips(times[is_seen], openings[is_seen])), (-1, 2))


def _checked(times: ArrayLike, faces: list[Face | None]) -> tuple[Floats, list[Face | None]]:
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
    if not np.isfinite(seconds).all() or (np.diff(seconds) < 0).any():
        raise OptionError("times must be finite, and in order")
    return seconds, faces


def _opening(face: Face | None) -> float:
    """That of the wider of the eyes that are seen, or NaN."""
    if face is None:
        return np.nan
    holder, places = face._find(tuple(EYE_POINTS.ravel().tolist()), "finding blinks")
    seen = holder.visibility[places].reshape(2, -1).mean(axis=1) >= _SEEN
    return float(np.compress(seen, face.eye_opening).max()) if seen.any() else np.nan


def _dips(times: Floats, openings: Floats) -> Iterator[tuple[float, float]]:
    """The start and the end of each blink."""
    def within(start: float, end: float) -> slice:
        return slice(np.searchsorted(times, start), np.searchsorted(times, end, "right"))

    for lowest in range(1, len(times) - 1):
        time, shut = times[lowest], openings[lowest]
        if not openings[lowest - 1] > shut <= openings[lowest + 1]:
            continue
        near = within(time - _LONGEST, time + _LONGEST)
        # Each side ends where the eyes are narrower still, as that is the same blink's middle.
        before, after = openings[near.start : lowest][::-1], openings[lowest + 1 : near.stop]
        before, after = before[np.minimum.accumulate(before) > shut], after[np.minimum.accumulate(after) >= shut]
        if not (len(before) and len(after)):
            continue
        opened = min(_open_level(before), _open_level(after))
        noise = _noise(openings[within(time - _USUAL_WITHIN, time + _USUAL_WITHIN)])
        if shut > _SHUT * opened or opened - shut < _LEAST_DIP * noise:
            continue
        half = (opened + shut) / 2
        first, last = lowest - np.argmax(before >= half), lowest + np.argmax(after >= half)
        start = np.interp(half, openings[[first, first - 1]], times[[first, first - 1]])
        end = np.interp(half, openings[[last, last + 1]], times[[last, last + 1]])
        if end - start <= _LONGEST:
            yield float(start), float(end)


def _open_level(openings: Floats) -> float:
    """Not the very widest, which is partly noise."""
    return float(np.quantile(openings, 0.8))


def _noise(openings: Floats) -> float:
    """Its standard deviation, from the median change between frames, which blinks do not sway."""
    return float(np.median(np.abs(np.diff(openings))))
