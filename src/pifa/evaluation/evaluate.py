"""`pifa.evaluate`: from a model and labels to a report."""

import os
from pathlib import Path

from pifa.evaluation.measuring import AnyModel, measure
from pifa.evaluation.report import Report
from pifa.readers.labels import Data, read_labels


def evaluate(
    model: AnyModel,
    data: Data,
    *,
    images: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
) -> Report:
    """Measure a model on labelled faces.

    Each face is aligned from its box, which gives the errors. Each photo is also searched with no
    box given, which tells how many of the faces are found.

    Args:
        model: A name from `pifa models`, the path of a model file, a `Model` or an `Aligner`.
        data: Labels of the model's points, in any format that `train` reads.
        images: The photos' folder, if they are not where the labels say.
        report: An HTML file to write, with charts and the worst faces. It holds crops of those
            photos, and replaces any file of that name.

    Returns:
        The figures.

    Raises:
        DataError: The labels or the photos cannot be read, or the labels are of other points.
        ModelError: The model cannot be read.
        OutputError: The page cannot be written.

    Example:
        >>> print(pifa.evaluate("open", "test/labels.json").nme)
    """
    measurements = measure(model, read_labels(data, images))
    if report is not None:
        from pifa.evaluation.page import write_page  # Matplotlib is slow to import.

        write_page(Path(report), measurements, model, data)
    return measurements.report
