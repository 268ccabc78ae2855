"""`pifa models`"""

import json
from typing import Annotated

import typer


def models(
    model: Annotated[
        str | None, typer.Argument(help="A name or a file, whose whole card is printed as JSON.")
    ] = None,
) -> None:
    """List the shipped models and their terms, or print one model's card."""
    from pifa.models import find_model, shipped_models
    from pifa.storage.archive import read_archive

    if model is not None:
        print(json.dumps(read_archive(find_model(model)).card, indent=2))
        return
    for name, path in shipped_models().items():
        card = read_archive(path).card
        points, megabytes = len(card["scheme"]["names"]), path.stat().st_size / 1e6
        print(f"{name}: {card['method']}, {points} points, {megabytes:.1f} MB")
        print(f"  {card['summary']}\n  Terms: {card['terms']}")
