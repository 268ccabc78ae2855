"""Sphinx's settings. The site's source is the repository's root, so links work as in a clone."""

import re
import subprocess
import sys

from sphinx.application import Sphinx

project = html_title = "pifa"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["README.md", "WEIGHTS.md", "CHANGELOG.md", "docs/*.md", "docs/*.rst"]
html_theme = "furo"  # it loads nothing from other hosts
html_show_copyright = False
html_copy_source = False
myst_enable_extensions = ["html_image"]
myst_heading_anchors = 3

default_role = "code"  # what the docstrings' backticks mean
autodoc_member_order = "bysource"
autodoc_typehints = "signature"
python_maximum_signature_line_length = 80
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

COMMANDS_MARK = "<!-- commands -->"


def add_commands(app: Sphinx, page: str, source: list[str]) -> None:
    """Put Typer's description of every command at the mark, one heading level down."""
    if COMMANDS_MARK in source[0]:
        typer = [sys.executable, "-m", "typer", "pifa.cli.app", "utils", "docs"]
        text = subprocess.check_output([*typer, "--name", "pifa", "--title", "Commands"], text=True)
        source[0] = source[0].replace(COMMANDS_MARK, re.sub(r"(?m)^#", "##", text))


def keep_colons(
    app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]
) -> None:
    """Napoleon takes the words before a field's first colon for its type. Give it an empty one."""
    if kind in ("attribute", "property") and lines:
        lines[0] = f": {lines[0]}"


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", keep_colons, priority=0)  # before Napoleon
    app.connect("source-read", add_commands)
