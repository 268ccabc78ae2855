import ast
from pathlib import Path

import pifa

# As docs/architecture.md lists them.
ORDER = [
    "version",
    "errors",
    "arrays",
    "extras",
    "storage",
    "models",
    "compiled",
    "geometry",
    "imaging",
    "readers",
    "outputs",
    "detection",
    "alignment",
    "cascade",
    "asm",
    "face",
    "model",
    "face_builder",
    "sightings",
    "duplicates",
    "aligner",
    "tracking",
    "writers",
    "batch",
    "scans",
    "evaluation",
    "training",
    "cli",
    "__init__",
    "__main__",
]


def test_no_part_imports_from_one_that_comes_later():
    package, backwards = Path(pifa.__file__).parent, []
    for file in package.rglob("*.py"):
        rank = ORDER.index(file.relative_to(package).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(file.read_bytes())):
            parts = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
            if parts[:1] == ["pifa"] and ORDER.index(parts[1]) > rank:
                backwards.append((file.name, node.module))
    assert not backwards
