"""`pifa shape-model`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pifa.cli.messages import say, with_progress
from pifa.cli.options import Overwrite, check_output
from pifa.cli.startup import explain_compiling
from pifa.errors import DataError, OptionError
from pifa.models import OPEN_MODEL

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
    ] = OPEN_MODEL,
    scheme: Annotated[
        str | None, typer.Option(metavar="FILE", help="Of landmark sets that are not the usual 68.")
    ] = None,
    modes: Annotated[int, typer.Option(min=1, max=1000, help="How many to keep at most.")] = 48,
    overwrite: Overwrite = False,
) -> None:
    """Find scans' 3D landmarks, and build a shape model for `pifa train --shape-model`."""
    from pifa.storage.locks import locked

    with locked(output):
        _build(inputs, output, landmarks, model, scheme, modes, overwrite)


def _build(
    inputs: list[Path],
    output: Path,
    landmarks: Path,
    model: str,
    scheme: str | None,
    modes: int,
    overwrite: bool,
) -> None:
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

    scans, built_in = find_meshes(inputs), Model.load(OPEN_MODEL)
    if not 0 < len(scans) < MIN_HEADS:
        check_output(output, overwrite)
    normals, parts = None, {"built-in head": built_in.card}
    if scans:
        if scheme:
            raise OptionError(
                "scans get the scheme of --model, so --scheme is for landmark sets only"
            )
        teacher = (aligner := Aligner(model)).model
        # Only a network in the built-in scheme can also find the face and tell how it is turned.
        can_find = teacher.method == "network" and teacher.scheme == built_in.scheme
        finder = aligner if can_find else Aligner(built_in)
        parts |= {"face finder": finder.model.card, "model-labelled points": teacher.card}
        good = _mark(scans, aligner, finder, landmarks, overwrite)
        if len(good) < MIN_HEADS:
            say(f"no shape model is built, as that needs {MIN_HEADS} good scans.")
            raise typer.Exit(int(len(good) < len(scans)))
        own, places = teacher.scheme, [*good]
        shapes, normals = (np.array([found[field] for found in good.values()]) for field in (0, 1))
    else:
        own, (shapes, places) = read_scheme(scheme or built_in.scheme), read_shapes(inputs)

    layout, heads = model_of_shapes(
        shapes, places, own, Layout(built_in.scheme, built_in.shape_model), modes, normals
    )
    card = shape_card(inputs[0].name, heads, parts)
    write_archive(output, pack_shapes(layout.scheme, layout.model, card))
    size = f"{len(own)} points and {len(layout.model.basis)} modes"
    say(f"wrote {output}: {size}, from {heads} heads.")
    raise typer.Exit(int(heads < len(scans)))


def _mark(
    scans: list[Path], aligner: "Aligner", finder: "Aligner", folder: Path, overwrite: bool
) -> dict[str, "Landmarks"]:
    """The good ones' landmarks. What is wrong with each of the others is said."""
    from pifa.scans.batch import mark_scan, output_files

    outputs, good, written = output_files(scans, folder), {}, 0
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
