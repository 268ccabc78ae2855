"""`pifa warm`"""

from importlib.resources import files
from importlib.util import find_spec
from typing import Annotated

import typer

from pifa.cli.messages import say

_FACE_IN_PORTRAIT = 170, 160, 360, 335
_SMALL_CROP = 32  # pixels. The photo is then halved and low-passed too


def warm(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Names or files. Default: default."),
    ] = None,
) -> None:
    """Compile now what aligning, video, meshes and crops need, as in a container's build."""
    import numpy as np

    import pifa
    from pifa.readers.images import read_image

    portrait = files("matplotlib") / "mpl-data/sample_data/grace_hopper.jpg"
    # Two faces, one box and a few frames between them reach every kernel that a job needs.
    pair = np.tile(read_image(portrait.read_bytes()).rgb, (1, 2, 1))
    for model in models or ["default"]:
        tracker = pifa.Tracker(aligner := pifa.Aligner(model))
        (face,) = aligner(pair, [_FACE_IN_PORTRAIT])
        face.to_dict()
        pifa.crop(pair, face, size=_SMALL_CROP)
        pifa.draw(pair, face, "mesh")
        for _ in range(4):
            tracker.update(pair)
        say(f"{model} is compiled")
    if find_spec("av"):
        from av import VideoFrame

        from pifa.readers.video.hdr import tone_mapped

        tone_mapped(VideoFrame(2, 2, "yuv420p10le"), is_hlg=True)
