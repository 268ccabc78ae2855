"""`pifa shape-model`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pifa.cli.messages import say, with_progress
from pifa.cli.options import Overwrite, check_output
from pifa.cli.startup import explain_compiling
from pifa.errors import DataError, OptionError

if TYPE_CHECKING:
    from pifa.aligner import Aligner
    from pifa.scans.landmarks import Landmarks


def shape_model(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Textured head scans (OBJ, PLY, GLB) or 3D landmark sets, or folders of them.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The shape model to write.")
    ] = Path("shapes.pifa"),
    landmarks: Annotated[
        Path,
        typer.Option(metavar="DIR", help="For each scan's 3D landmarks and a picture of them."),
    ] = Path("landmarks"),
    model: Annotated[
        str, typer.Option(help="What aligns the scans' renders, such as asm.")
    ] = "default",
    scheme: Annotated[
        str | None, typer.Option(metavar="FILE", help="Of landmark sets that are not the usual 68.")
    ] = None,
    modes: Annotated[int, typer.Option(min=1, max=1000, help="How many to keep at most.")] = 48,
    overwrite: Overwrite = False,
) -> None:
    """Find scans' 3D landmarks, and build a shape model for `pifa train --shape-model`."""
    explain_compiling()
    import numpy as np

    from pifa.aligner import Aligner
    from pifa.model import Model, pack_shapes
    from pifa.readers.meshes import find_meshes
    from pifa.readers.schemes import read_scheme
    from pifa.readers.shapes import read_shapes
    from pifa.storage.archive import write_archive
    from pifa.training.cards import shape_card
    from pifa.training.data.matching import Layout
    from pifa.training.data.shapes import MIN_HEADS, model_of_shapes

    scans, default = find_meshes(inputs), Model.load("default")
    if not 0 < len(scans) < MIN_HEADS:
        check_output(output, overwrite)
    normals, teacher = None, None
    if scans:
        if scheme:
            raise OptionError(
                "scans get the scheme of --model, so --scheme is for landmark sets only"
            )
        teacher = (aligner := Aligner(model)).model
        good = _mark(scans, aligner, landmarks, overwrite)
        if len(good) < MIN_HEADS:
            say(f"no shape model is built, as that needs {MIN_HEADS} good scans.")
            raise typer.Exit(int(len(good) < len(scans)))
        own, places = teacher.scheme, [*good]
        shapes, normals = (np.array([found[field] for found in good.values()]) for field in (0, 1))
    else:
        own, (shapes, places) = read_scheme(scheme or default.scheme), read_shapes(inputs)

    layout, heads = model_of_shapes(
        shapes, places, own, Layout(default.scheme, default.shape_model), modes, normals
    )
    card = shape_card(inputs[0].name, heads, teacher.card if teacher else None)
    write_archive(output, pack_shapes(layout.scheme, layout.model, card))
    size = f"{len(own)} points and {len(layout.model.basis)} modes"
    say(f"wrote {output}: {size}, from {heads} heads.")
    raise typer.Exit(int(heads < len(scans)))


def _mark(
    scans: list[Path], aligner: "Aligner", folder: Path, overwrite: bool
) -> dict[str, "Landmarks"]:
    """The good ones' landmarks. What is wrong with each of the others is said."""
    from pifa.aligner import Aligner
    from pifa.scans.batch import mark_scan, output_files

    outputs, finder, good, written = output_files(scans, folder), Aligner(), {}, 0
    for file in (file for pair in outputs for file in pair if file.exists()):
        check_output(file, overwrite)
    for path, (table, picture) in with_progress(
        [*zip(scans, outputs, strict=True)], "Marking scans"
    ):
        try:
            found = mark_scan(path, table, picture, aligner, finder)
        except DataError as error:
            say(str(error))
            continue
        written += 1
        if found.fault:
            say(f"{path}: is left out of the model: {found.fault}")
        else:
            good[str(path)] = found
    say(f"wrote the landmarks of {written} of {len(scans)} scans in {folder}.")
    return good
