"""`pifa evaluate`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from pifa.cli.messages import with_progress
from pifa.cli.startup import start_runtime


def evaluate(
    model: Annotated[str, typer.Argument(help="A name from `pifa models`, or a file.")],
    data: Annotated[Path, typer.Argument(help="AFLW2000-3D: its zip file or its folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Measure a model's landmark error, pose error and recall on AFLW2000-3D."""
    start_runtime()
    from pifa.aligner import Aligner
    from pifa.evaluation.aflw2000 import FOUND_BELOW, evaluate_samples
    from pifa.readers.aflw2000 import read_aflw2000

    report = evaluate_samples(Aligner(model), with_progress(read_aflw2000(data), "Measuring"))
    if as_json:
        print(json.dumps(asdict(report)))
        return
    print(f"AFLW2000-3D, {report.faces} faces\n")
    print(f"{'Yaw':<8}{'NME from the box':>18}{f'Found, NME < {FOUND_BELOW:g}':>18}")
    for band, error in report.nme_by_yaw.items():
        print(f"{band:<8}{error:>18.2f}{report.found_by_yaw[band]:>17.1f}%")
    print(f"{'Mean':<8}{report.nme:>18.2f}")
    if report.pose_mae is not None:
        print(f"\nPose MAE {report.pose_mae:.2f} degrees")
