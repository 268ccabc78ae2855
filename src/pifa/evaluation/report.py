"""A model's figures on one set of labelled faces."""

import json
from dataclasses import asdict, dataclass
from typing import Any

FOUND_BELOW, FAILED_FROM = 15.0, 10.0
"""The NME under which a face counts as found, and from which its alignment has failed."""
VISIBLE_FROM = 0.5


@dataclass(frozen=True)
class Report:
    """The figures that `evaluate` gives.

    A face's NME (normalised mean error) is the mean distance of its labelled points from the
    model's, in percent of sqrt(w·h) of its box. Bands of yaw are named by their range of its
    absolute value: "0-30", "30-60" and "60-90". A band that has no face is left out.

    Attributes:
        faces: How many faces were measured.
        skipped: How many were left out, for having under 4 points or labels that no face fits.
        compared: The field of `Face` whose jaw suits the labels: "points" or "contour_points".
        boxes: Where the boxes came from, in words. Each face is aligned from its box.
        nme: The mean NME of the faces. On AFLW2000-3D, as its protocol says, it is the plain mean
            of `nme_by_yaw`.
        nme_by_yaw: The mean NME in each band of yaw.
        nme_by_landmark: The mean error of each point, by its name, in the unit of the NME. It is
            None for a point that is never labelled.
        mape: The mean distance of all labelled points, in pixels.
        failed: The percentage of the faces whose NME is 10 or more.
        found_by_yaw: In each band, the percentage of the faces that are found with no box given,
            and aligned to an NME under 15. It is None if the photos were not searched.
        hidden_f1: The F1 score of `visibility < 0.5`, or None if the labels mark no hidden point.
        pose_mae: The mean absolute error of yaw, pitch and roll in degrees, or None if the labels
            have no angles.
        nme_3d: The NME in 3D of `Face.shape`, once it is turned, scaled and shifted onto the
            labels. It is None if they have no depths.
        mean_shape_nme_3d: The same for the model's mean shape, as a baseline.
    """

    faces: int
    skipped: int
    compared: str
    boxes: str
    nme: float
    nme_by_yaw: dict[str, float]
    nme_by_landmark: dict[str, float | None]
    mape: float
    failed: float
    found_by_yaw: dict[str, float] | None
    hidden_f1: float | None
    pose_mae: float | None
    nme_3d: float | None
    mean_shape_nme_3d: float | None

    def rounded(self) -> dict[str, Any]:
        """Give the figures as a model's card holds them.

        Returns:
            The fields that are not None, except `nme_by_landmark`, to two decimals.
        """
        known = {name: value for name, value in asdict(self).items() if value is not None}
        del known["nme_by_landmark"]
        # The trip through JSON reaches the numbers inside the nested dicts too.
        return dict(json.loads(json.dumps(known), parse_float=lambda text: round(float(text), 2)))

    def summary(self) -> list[tuple[str, str]]:
        """Give the main figures as text.

        Returns:
            A name and a value with its unit, for each figure that is known.
        """
        has_depths = self.nme_3d is not None
        left_out = f", and {self.skipped} left out" if self.skipped else ""
        rows = [
            ("Faces", f"{self.faces}{left_out}"),
            ("Boxes", self.boxes),
            ("Compared with", self.compared),
            ("NME, mean of the yaw bands" if has_depths else "NME", f"{self.nme:.2f}% of the box"),
            ("MAPE", f"{self.mape:.2f} pixels"),
            (f"NME of {FAILED_FROM:g} or more", f"{self.failed:.1f}% of the faces"),
        ]
        if self.hidden_f1 is not None:
            rows.append(("F1 of hidden points", f"{self.hidden_f1:.2f}"))
        if self.pose_mae is not None:
            rows.append(("Pose MAE", f"{self.pose_mae:.2f} degrees"))
        if has_depths:
            errors = f"{self.nme_3d:.2f}; the mean shape's is {self.mean_shape_nme_3d:.2f}"
            rows.append(("3D NME after alignment", errors))
        return rows

    def bands(self) -> list[tuple[str, str, str]]:
        """Give the figures by yaw as text.

        Returns:
            A row of headings, and then each band's name, NME and percentage found.
        """
        rows = [("Yaw", "NME from the box", f"Found, NME < {FOUND_BELOW:g}")]
        for band, error in self.nme_by_yaw.items():
            found = f"{self.found_by_yaw[band]:.1f}%" if self.found_by_yaw else ""
            rows.append((band, f"{error:.2f}", found))
        return rows
