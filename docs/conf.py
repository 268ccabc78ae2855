"""Sphinx's settings. The site's source is the repository's root, so links work as in a clone."""

import re
import subprocess
import sys

from sphinx.application import Sphinx
from sphinx.ext.napoleon import GoogleDocstring

project = html_title = "pifa"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
root_doc = "docs/index"
include_patterns = ["README.md", "WEIGHTS.md", "CHANGELOG.md", "docs/*.md", "docs/*.rst"]
exclude_patterns = [".*", "build"]  # so that a virtual environment is not searched
html_theme = "furo"  # it loads nothing from other hosts
html_show_copyright = False
html_copy_source = False
smartquotes = False  # it would turn the "--" of an option into a dash
myst_enable_extensions = ["html_image"]
myst_heading_anchors = 3

default_role = "code"  # what the docstrings' backticks mean
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # NumPy's aliases expand to several lines each
toc_object_entries_show_parents = "hide"

COMMANDS_MARK = "<!-- commands -->"


def add_commands(app: Sphinx, page: str, source: list[str]) -> None:
    """Put Typer's description of every command at the mark, one heading level down."""
    if COMMANDS_MARK in source[0]:
        typer = [sys.executable, "-m", "typer", "pifa.cli.app", "utils", "docs"]
        text = subprocess.check_output([*typer, "--name", "pifa", "--title", "Commands"], text=True)
        source[0] = source[0].replace(COMMANDS_MARK, re.sub(r"(?m)^#", "##", text))


def read_google_style(
    app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]
) -> None:
    """Not for a field, where Napoleon would take the words before the first colon for a type."""
    if kind not in ("attribute", "property"):
        lines[:] = GoogleDocstring(lines, what=kind).lines()


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", read_google_style)
    app.connect("source-read", add_commands)
