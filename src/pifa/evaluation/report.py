"""A model's figures on one set."""

import json
from dataclasses import asdict, dataclass
from typing import Any

FOUND_BELOW, FAILED_FROM = 15.0, 10.0


@dataclass(frozen=True)
class Report:
    """Errors and shares are in percent. Bands are named by their range of |yaw|."""

    faces: int
    skipped: int
    """Faces with too few labelled points, or with labels that no face fits."""
    compared: str
    """The field of `Face` that the labels' jaw suits: "points" or "contour_points"."""
    boxes: str
    """Where the boxes came from. Each starts its face, and its sqrt(w h) divides its errors."""
    nme: float
    """The mean over the faces. On AFLW2000-3D, as its protocol says, that over `nme_by_yaw`."""
    nme_by_yaw: dict[str, float]
    nme_by_landmark: dict[str, float | None]
    mape: float
    """The mean distance over all labelled points, in pixels."""
    failed: float
    """The faces with an NME of `FAILED_FROM` or more."""
    found_by_yaw: dict[str, float] | None
    """With no box given: the faces found and aligned to an NME under `FOUND_BELOW`."""
    hidden_f1: float | None
    """Of `visibility < 0.5`, if the labels mark hidden points."""
    pose_mae: float | None
    """Degrees, if the labels have angles."""
    nme_3d: float | None
    """Of `shape` once it is turned and scaled onto the truth, if the labels have depths."""
    mean_shape_nme_3d: float | None

    def rounded(self) -> dict[str, Any]:
        """The main figures that are known, for a model's card."""
        known = {k: v for k, v in asdict(self).items() if v is not None and k != "nme_by_landmark"}
        return dict(json.loads(json.dumps(known), parse_float=lambda text: round(float(text), 2)))

    def summary(self) -> list[tuple[str, str]]:
        """Names and values, for people."""
        by_bands = self.nme_3d is not None
        rows = [
            (
                "Faces",
                f"{self.faces}" + f", and {self.skipped} left out" * bool(self.skipped),
            ),
            ("Boxes", self.boxes),
            ("Compared with", self.compared),
            ("NME, mean of the yaw bands" if by_bands else "NME", f"{self.nme:.2f}% of the box"),
            ("MAPE", f"{self.mape:.2f} pixels"),
            (f"NME of {FAILED_FROM:g} or more", f"{self.failed:.1f}% of the faces"),
        ]
        if self.hidden_f1 is not None:
            rows.append(("F1 of hidden points", f"{self.hidden_f1:.2f}"))
        if self.pose_mae is not None:
            rows.append(("Pose MAE", f"{self.pose_mae:.2f} degrees"))
        if by_bands:
            rows.append(
                (
                    "3D NME after alignment",
                    f"{self.nme_3d:.2f}; the mean shape's is {self.mean_shape_nme_3d:.2f}",
                )
            )
        return rows

    def bands(self) -> list[tuple[str, str, str]]:
        """A table with its heading."""
        found = self.found_by_yaw or {}
        return [("Yaw", "NME from the box", f"Found, NME < {FOUND_BELOW:g}")] + [
            (band, f"{error:.2f}", f"{found[band]:.1f}%" if found else "")
            for band, error in self.nme_by_yaw.items()
        ]
