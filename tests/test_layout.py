import ast
import os
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import pifa

# As docs/architecture.md lists them.
ORDER = [
    "version",
    "errors",
    "arrays",
    "named",
    "extras",
    "storage",
    "models",
    "compiled",
    "geometry",
    "imaging",
    "readers",
    "camera",
    "outputs",
    "detection",
    "alignment",
    "cascade",
    "asm",
    "face_mesh",
    "face",
    "model",
    "face_builder",
    "sightings",
    "duplicates",
    "aligner",
    "tracking",
    "blurring",
    "writers",
    "batch",
    "scans",
    "evaluation",
    "training",
    "exporting",
    "cli",
    "__init__",
    "__main__",
]

ROOT = Path(__file__).parents[1]


def imports_of(package):
    """For each module of a package, the modules that it imports, also inside its functions."""
    files = {}
    for file in package.rglob("*.py"):
        parts = file.relative_to(package.parent).with_suffix("").parts
        files[".".join(parts).removesuffix(".__init__")] = file
    imports = {module: set() for module in files}
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imports[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                imports[module] |= {name if name in files else node.module for name in names}
    return imports


def test_no_part_imports_from_one_that_comes_later():
    def rank(module):
        return ORDER.index(module.split(".")[1])

    backwards = [
        (module, imported)
        for module, imports in imports_of(Path(pifa.__file__).parent).items()
        for imported in imports
        if module != "pifa" and imported.startswith("pifa.") and rank(imported) > rank(module)
    ]
    assert not backwards


@pytest.mark.parametrize(
    "package", [Path(pifa.__file__).parent, ROOT / "recipes"], ids=os.path.basename
)
def test_no_modules_import_each_other_in_a_circle(package):
    imports = imports_of(package)
    # `prepare` raises a CycleError that lists the circle.
    TopologicalSorter(imports).prepare()
    assert len(imports) > 20


def test_the_recipes_use_no_benchmark():
    benchmarks = {file.stem for file in (ROOT / "benchmarks").glob("*.py")} | {"benchmarks"}
    imported = set().union(*imports_of(ROOT / "recipes").values())
    assert not {name.partition(".")[0] for name in imported} & benchmarks
