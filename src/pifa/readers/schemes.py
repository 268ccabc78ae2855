"""A user's landmark scheme, from a JSON file that names points by name or by index."""

import os
from pathlib import Path
from typing import Any

from pifa.errors import blaming
from pifa.geometry.scheme import BUILT_IN, Scheme, built_in_schemes
from pifa.storage.contents import read_json

_KEYS = "name", "names", "mirror_pairs", "edges", "matches"


def read_scheme(source: str | os.PathLike[str] | Scheme) -> Scheme:
    """A built-in scheme by its name, or a scheme file."""
    if isinstance(source, Scheme):
        return source
    if source in built_in_schemes():
        return Scheme.built_in(str(source))
    with blaming(source):
        if not Path(source).exists():
            raise ValueError(
                f"no such file, nor a built-in scheme ({', '.join(built_in_schemes())})"
            )
        fields = read_json(Path(source))
        if not isinstance(fields, dict) or not isinstance(names := fields["names"], list):
            raise ValueError('must be an object whose "names" is a list')
        if unknown := sorted(fields.keys() - _KEYS):
            raise ValueError(f"has the key {unknown[0]!r}, which is not one of {', '.join(_KEYS)}")
        points, built_in = tuple(map(str, names)), Scheme.built_in(BUILT_IN).names
        return Scheme(
            name=str(fields.get("name", Path(source).stem)),
            names=points,
            edges=_pairs(fields, "edges", points, points),
            mirror_pairs=_pairs(fields, "mirror_pairs", points, points),
            matches=_pairs(fields, "matches", points, built_in),
        )


def _pairs(
    fields: dict[str, Any], key: str, firsts: tuple[str, ...], seconds: tuple[str, ...]
) -> tuple[tuple[int, int], ...]:
    """The pairs under this key, each as an index into `firsts` and one into `seconds`."""
    given = fields.get(key, [])
    rows = list(given.items() if isinstance(given, dict) else given)
    if wrong := [row for row in rows if not isinstance(row, list | tuple) or len(row) != 2]:
        raise ValueError(f"{key} holds {wrong[0]!r}, which is not a pair")
    return tuple((_index(a, firsts, key), _index(b, seconds, key)) for a, b in rows)


def _index(point: Any, names: tuple[str, ...], key: str) -> int:
    if point in names:
        return names.index(point)
    if str(point).isdecimal() and int(point) < len(names):
        return int(point)
    raise ValueError(f"{key} names the point {point!r}, which is not among {', '.join(names)}")
