"""`pifa shape-model`"""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from pifa.cli.messages import say, with_progress
from pifa.cli.options import Overwrite, check_output
from pifa.cli.startup import explain_compiling
from pifa.errors import DataError, OptionError
from pifa.models import OPEN_MODEL

if TYPE_CHECKING:
    from pifa.aligner import Aligner
    from pifa.geometry.scheme import Scheme
    from pifa.model import Model
    from pifa.scans.landmarks import Landmarks
    from pifa.training.cards import Card
    from pifa.training.data.shapes import Heads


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
    explain_compiling()
    from pifa.model import Model, pack_shapes
    from pifa.readers.meshes import find_meshes
    from pifa.storage.archive import write_archive
    from pifa.storage.locks import locked
    from pifa.training.cards import shape_card
    from pifa.training.data.shapes import MIN_HEADS, model_of_heads
    from pifa.training.data.training_set import PlacedScheme

    scans, built_in = find_meshes(inputs), Model.load(OPEN_MODEL)
    if scans and scheme:
        raise OptionError("scans get the scheme of --model, so --scheme is for landmark sets only")
    # A few scans are only marked, so such runs neither write nor lock a shape model.
    builds_model = not scans or len(scans) >= MIN_HEADS
    if builds_model:
        check_output(output, overwrite)
    with locked(output) if builds_model else nullcontext():
        if scans:
            found = _from_scans(scans, model, built_in, landmarks, overwrite)
        else:
            found = _from_landmark_sets(inputs, scheme, built_in)
        reference = PlacedScheme(built_in.scheme, built_in.shape_model)
        built = model_of_heads(found.heads, found.scheme, reference, modes)
        cards = {"built-in head": built_in.card} | found.cards
        card = shape_card(inputs[0].name, built.heads_used, cards)
        write_archive(output, pack_shapes(built.placed.scheme, built.placed.shape_model, card))

    size = f"{len(found.scheme)} points and {built.placed.shape_model.modes} modes"
    say(f"wrote {output}: {size}, from {built.heads_used} heads.")
    raise typer.Exit(1 if built.heads_used < len(scans) else 0)


class _FoundHeads(NamedTuple):
    heads: "Heads"
    scheme: "Scheme"
    cards: dict[str, "Card"]
    """Of the models that found them, by what each one gave."""


def _from_landmark_sets(inputs: list[Path], scheme: str | None, built_in: "Model") -> _FoundHeads:
    from pifa.readers.schemes import read_scheme
    from pifa.readers.shapes import read_shapes
    from pifa.training.data.shapes import Heads

    their_scheme = read_scheme(scheme or built_in.scheme)
    points, places = read_shapes(inputs)
    return _FoundHeads(Heads(points, places), their_scheme, cards={})


def _from_scans(
    scans: list[Path], model: str, built_in: "Model", folder: Path, overwrite: bool
) -> _FoundHeads:
    """Mark the scans. It ends the command if too few of them are good for a shape model."""
    import numpy as np

    from pifa.aligner import Aligner
    from pifa.training.data.shapes import MIN_HEADS, Heads

    aligner = Aligner(model)
    # Only a network in the built-in scheme can also find the face and tell how it is turned.
    can_find = aligner.model.method == "network" and aligner.model.scheme == built_in.scheme
    finder = aligner if can_find else Aligner(built_in)
    good = _mark(scans, aligner, finder, folder, overwrite)
    if len(good) < MIN_HEADS:
        say(f"no shape model is built, as that needs {MIN_HEADS} good scans.")
        raise typer.Exit(1 if len(good) < len(scans) else 0)
    heads = Heads(
        points=np.array([landmarks.points for landmarks in good.values()]),
        places=list(good),
        normals=np.array([landmarks.normals for landmarks in good.values()]),
    )
    cards = {"face finder": finder.model.card, "model-labelled points": aligner.model.card}
    return _FoundHeads(heads, aligner.model.scheme, cards)


def _mark(
    scans: list[Path], aligner: "Aligner", finder: "Aligner", folder: Path, overwrite: bool
) -> dict[str, "Landmarks"]:
    """Write each scan's files, say what is wrong with any, and return the good ones' landmarks."""
    from pifa.scans.marking import mark_scan, output_files

    outputs = output_files(scans, folder)
    for files in outputs:
        for file in files.table, files.picture:
            if file.exists():
                check_output(file, overwrite)

    good, written = {}, 0
    for path, files in with_progress(list(zip(scans, outputs, strict=True)), "Marking scans"):
        try:
            landmarks = mark_scan(path, files, aligner, finder)
        except DataError as error:
            say(str(error))
            continue
        written += 1
        if landmarks.fault:
            say(f"{path}: is left out of the model: {landmarks.fault}")
        else:
            good[str(path)] = landmarks
    say(f"wrote the landmarks of {written} of {len(scans)} scans in {folder}.")
    return good
