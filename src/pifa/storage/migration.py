"""Bring the card of a model file in an older format up to the present one, as it is read.

A migration describes files that already exist, so it spells out their layout, and uses nothing
that a later version may change.
"""

import math
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from pifa.storage.graphs import output_channels

_NEVER = 1e9  # format 1's reach of a layer that takes no second look
_USUAL_BAR, _LOWEST_BAR = 7.0, 1e-9


def from_format_1(
    card: dict[str, Any], arrays: Mapping[str, NDArray[Any]], graphs: Mapping[str, bytes]
) -> None:
    """List the outputs of each layer and of the detector, in place. Format 1 had fixed ones."""
    if detector := card.get("detector"):
        card["detector"] = {
            "threshold": detector["threshold"],
            # Format 1 had a bar for the detector's odds, squared, times the aligner's. The bar
            # rose with the square of the room. These weights give a half just on that bar.
            "calibration": {
                "bias": -math.log(max(detector.get("least_odds", _USUAL_BAR), _LOWEST_BAR)),
                "detector": 2.0,
                "aligner": 1.0,
                "company": 0.0,
                "room": -2.0,
            },
            "outputs": _listed(score=1, offset=2, log_side=1, yaw=1),
        }
    for i, layer in enumerate(card.get("layers", [])):
        if network := layer.get("network"):
            landmarks, modes = len(arrays["paths"]), len(arrays["basis"])
            sizes = {"axes": 6, "translation": 2, "score": 1, "coefficients": modes}
            # Only the width of the graph's output tells whether it gives details.
            if output_channels(graphs[f"layer{i}"]) > sum(sizes.values()):
                sizes |= {"move": 2 * landmarks, "turned": landmarks, "covered": landmarks}
            layer["outputs"] = _listed(**sizes)
            if network.get("reach", _NEVER) >= _NEVER:
                network["reach"] = None
        else:
            given = layer["outputs"]
            layer["outputs"] = _listed(
                axes=6 * given["projection"],
                translation=2 * given["projection"],
                coefficients=given["modes"],
                move=2 * given["moves"],
                score=int(given["score"]),
            )


def _listed(**sizes: int) -> list[dict[str, Any]]:
    return [{"name": name, "size": size} for name, size in sizes.items() if size]
