"""What the commands tell the user. All of it goes to stderr, and only results to stdout."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def say(message: str) -> None:
    # A file's name may hold control characters, which a terminal would obey.
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
    print(f"pifa: {printable}", file=sys.stderr, flush=True)


def with_progress(items: Iterable[Item], description: str, shown: bool = True) -> Iterator[Item]:
    """The items, with a progress bar if stderr is a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, description=description)
