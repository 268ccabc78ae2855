"""`pifa shape-model`"""

from pathlib import Path
from typing import Annotated

import typer

from pifa.cli.messages import say
from pifa.cli.options import Overwrite, check_output


def shape_model(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="3D landmark sets, or folders of them: text with x y z on each line, or .npy.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")
    ] = Path("shapes.pifa"),
    scheme: Annotated[
        str, typer.Option(metavar="FILE", help="The points' scheme, with four or more matches.")
    ] = "ibug68",
    modes: Annotated[int, typer.Option(min=1, help="How many to keep at most.")] = 48,
    overwrite: Overwrite = False,
) -> None:
    """Build a 3D shape model from your own 3D landmarks, for `pifa train --shape-model`."""
    check_output(output, overwrite)
    from pifa.model import Model, pack_shapes
    from pifa.readers.schemes import read_scheme
    from pifa.readers.shapes import read_shapes
    from pifa.storage.archive import write_archive
    from pifa.training.cards import shape_card
    from pifa.training.matching import Layout
    from pifa.training.shapes import model_of_shapes

    default = Model.load("default")
    built_in = Layout(default.scheme, default.cascade.shape_model)
    layout, heads = model_of_shapes(*read_shapes(inputs), read_scheme(scheme), built_in, modes)
    write_archive(
        output, pack_shapes(layout.scheme, layout.model, shape_card(inputs[0].name, heads))
    )
    say(
        f"wrote {output}: {len(layout.scheme)} points and {len(layout.model.basis)} modes, "
        f"from {heads} heads."
    )
