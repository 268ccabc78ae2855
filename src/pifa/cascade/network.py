"""A regressor that is a small network, and gives the whole pose and shape anew."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.cascade.local_head import LocalHead
from pifa.cascade.mirror import MIRRORED_WINDOW, Mirror
from pifa.cascade.regressor import Estimate, Prediction
from pifa.cascade.upright import upright_windows
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.windows import check_crop
from pifa.imaging.contrast import standard_crops
from pifa.imaging.picture import Picture
from pifa.outputs import STATE_AND_SCORE, Outputs
from pifa.storage.network import Network


class CloseUp(NamedTuple):
    """A further network that sees a layer's window in more pixels, and gives only feature maps."""

    network: Network
    size: int
    local: LocalHead


@dataclass(frozen=True)
class NetworkRegressor:
    """Looks at the face set upright and centred by the current estimate."""

    network: Network
    outputs: Outputs
    size: int
    """The crop's side in pixels."""
    zoom: float
    """The window's side, as a multiple of the landmarks' longer side."""
    reach: float | None = None
    """As in `Regressor`."""
    local: LocalHead | None = None
    """With it, the network gives two feature maps after its values."""
    mirror: Mirror | None = None
    """With it, the layer also looks at the mirror image, and takes the mean."""
    close_up: CloseUp | None = None
    """It has the last word on the details."""

    def __call__(self, picture: Picture, estimate: Estimate) -> Prediction:
        model = estimate.model
        prediction = self._look(*self._crops(picture, estimate, self.size), model)
        if self.mirror:
            windows, crops = self._crops(picture, prediction.estimate(model), self.size)
            twin = self._look(windows * MIRRORED_WINDOW, np.flip(crops, 2).copy(), model)
            prediction = self.mirror.mean(prediction, twin)
        if self.close_up:
            windows, crops = self._crops(picture, prediction.estimate(model), self.close_up.size)
            self.close_up.local.refine(
                prediction, _run(self.close_up.network, crops), windows, model
            )
        return prediction

    def _crops(self, picture: Picture, estimate: Estimate, size: int) -> tuple[Floats, Pixels]:
        windows = upright_windows(estimate.state.rotation, estimate.points, self.zoom)
        return windows, standard_crops(picture.pixels, picture.bgr, windows, size)

    def _look(self, windows: Floats, crops: Pixels, model: ShapeModel) -> Prediction:
        values, *maps = _run(self.network, crops)
        # The network gives a grid of values for each crop, and a layer's grid is one cell.
        decoded = self.outputs.decode(values.reshape(len(crops), -1), windows)
        prediction = Prediction(
            axes=decoded.pop("axes"),
            translation=decoded.pop("translation"),
            coefficients=decoded.pop("coefficients"),
            scores=decoded.pop("score"),
            details=decoded,
        )
        if self.local:
            self.local.refine(prediction, maps, windows, model)
        return prediction

    def with_threads(self, threads: int) -> "NetworkRegressor":
        """The same layer, whose networks may use so many threads."""
        if close_up := self.close_up:
            close_up = close_up._replace(network=close_up.network.with_threads(threads))
        return replace(self, network=self.network.with_threads(threads), close_up=close_up)

    def check(self, model: ShapeModel) -> None:
        """Raise a ValueError unless this suits the shape model."""
        check_crop(self.size, self.zoom)
        if self.reach is not None and not self.reach > 0:
            raise ValueError(f"a layer's reach, {self.reach}, is not above 0")
        has_all = all(name in self.outputs for name in STATE_AND_SCORE)
        if not (has_all and self.outputs.columns["coefficients"].size == model.modes):
            raise ValueError("a network layer does not give the whole pose, shape and score")
        values = 1, 1, self.outputs.length
        channels = self.network.check(self.size, values, has_maps=self.local is not None)
        if self.local:
            self.local.check(model, self.outputs, channels)
        if self.mirror:
            self.mirror.check(model)
        if close_up := self.close_up:
            check_crop(close_up.size, self.zoom)
            channels = close_up.network.check(close_up.size, None, has_maps=True)
            close_up.local.check(model, self.outputs, channels)


def _run(network: Network, crops: Pixels) -> list[np.ndarray]:
    return network.run_bound(crops) if len(crops) == 1 else network.run(crops)
