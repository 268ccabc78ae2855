"""`pifa evaluate`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from pifa.cli.messages import with_progress
from pifa.cli.options import MIN_SCORE, Data, Images, MinScore, Overwrite, check_output
from pifa.cli.startup import explain_compiling


def evaluate(
    model: Annotated[str, typer.Argument(help="A name from `pifa models`, or a file.")],
    data: Data,
    images: Images = None,
    min_score: MinScore = MIN_SCORE,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also write an HTML page with charts and the worst faces."
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure a model's landmark error, visibility and recall on labelled faces."""
    if report:
        check_output(report, overwrite)
    explain_compiling()
    from pifa.aligner import Aligner
    from pifa.evaluation.measuring import measure
    from pifa.readers.labels import read_labels

    aligner, labels = Aligner(model, min_score=min_score), read_labels(data, images)
    total = len(set(map(str, labels.images)))
    measured = measure(
        aligner,
        labels,
        with_progress=lambda photos: with_progress(photos, "Measuring", total=total),
    )
    if as_json:
        print(json.dumps(asdict(measured.report)))
    else:
        for name, value in measured.report.summary():
            print(f"{name:<28}{value}")
        print()
        for band, error, found in measured.report.bands():
            print(f"{band:<8}{error:>18}{found:>18}")
    if report:
        from pifa.evaluation.page import write_page

        write_page(report, measured, model, data)
