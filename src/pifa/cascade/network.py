"""A regressor that is a small network, and gives the whole pose and shape anew."""

from dataclasses import dataclass

from pifa.arrays import Floats, Pixels
from pifa.cascade.regressor import Estimate, Prediction
from pifa.cascade.upright import check_crop, upright_crops
from pifa.compiled import long_kernel
from pifa.geometry.shape_model import ShapeModel
from pifa.imaging.contrast import standardize
from pifa.imaging.picture import Picture
from pifa.outputs import STATE_AND_SCORE, Outputs
from pifa.storage.network import Network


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

    def __call__(self, picture: Picture, estimate: Estimate) -> Prediction:
        rotation, points = estimate.state.rotation, estimate.points
        windows, crops = _crops(picture.pixels, picture.bgr, rotation, points, self.zoom, self.size)
        values = self.network.run_bound(crops) if len(crops) == 1 else self.network(crops)
        # The network gives a grid of values for each crop, and a layer's grid is one cell.
        decoded = self.outputs.decode(values.reshape(len(crops), -1), windows)
        return Prediction(
            axes=decoded.pop("axes"),
            translation=decoded.pop("translation"),
            coefficients=decoded.pop("coefficients"),
            scores=decoded.pop("score"),
            details=decoded,
        )

    def check(self, model: ShapeModel) -> None:
        """Raise a ValueError unless this suits the shape model."""
        check_crop(self.size, self.zoom)
        has_all = all(name in self.outputs for name in STATE_AND_SCORE)
        if not (has_all and self.outputs.columns["coefficients"].size == model.modes):
            raise ValueError("a network layer does not give the whole pose, shape and score")
        self.network.check(self.size, (1, 1, self.outputs.length))


@long_kernel
def _crops(
    pixels: Pixels, bgr: bool, rotation: Floats, points: Floats, zoom: float, size: int
) -> tuple[Floats, Pixels]:
    windows, crops = upright_crops(pixels, bgr, rotation, points, zoom, size)
    standardize(crops)
    return windows, crops
