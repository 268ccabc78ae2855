"""A report as one HTML page that needs no other file."""

import base64
import io
import os
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

import numpy as np

from pifa.evaluation import charts
from pifa.evaluation.measuring import Measurements
from pifa.storage.files import replacing
from pifa.writers.drawing import draw_comparison

_WORST_FACES = 12
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.45 system-ui, sans-serif; max-width: 1080px; margin: 2em auto; padding: 0 1em; color: #1c2430; background: #fff; overflow-wrap: anywhere }}
h2 {{ font-size: 1.15em; margin: 1.6em 0 .4em }}
img {{ width: 100% }}
table {{ border-collapse: collapse; align-self: start }}
td, th {{ text-align: left; padding: .25em 1.2em .25em 0; border-bottom: 1px solid #dde2e8 }}
.columns {{ display: grid; gap: 0 2em; grid-template-columns: repeat(auto-fit, minmax(300px, 1fr)) }}
.faces {{ display: grid; gap: 1em; grid-template-columns: repeat(auto-fill, minmax(240px, 1fr)) }}
figure {{ margin: 0; font-size: .85em }}
</style>
<h1>{title}</h1>
<div class="columns">{summary}{bands}</div>
<div class="columns"><div>{curve}</div><div>{by_yaw}</div></div>
{by_landmark}{visibility}
<h2>The worst faces</h2>
<p>The model's points are green, or red where it finds them hidden. A white line leads from each to its label.</p>
<div class="faces">{worst}</div>
</html>
"""  # noqa: E501


def write_page(path: Path, measured: Measurements, model: object, data: object) -> None:
    """`model` and `data` are named in the title, if they are paths."""

    def chart(title: str, svg: bytes) -> str:
        return f"<h2>{title}</h2>{_image(svg, 'svg+xml', title)}"

    page = _PAGE.format(
        title=escape(f"{_name(model, 'A model')} on {_name(data, 'labelled faces')}"),
        summary=_table(measured.report.summary()),
        bands=_table(measured.report.bands(), headed=True),
        curve=chart("Cumulative error", charts.cumulative_error(measured)),
        by_yaw=chart("Error by yaw", charts.error_by_yaw(measured)),
        by_landmark=chart("Error by landmark", charts.error_by_landmark(measured)),
        visibility=chart("Visibility", charts.visibility(measured)),
        worst="".join(_worst_faces(measured)),
    )
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def _name(thing: object, otherwise: str) -> str:
    return Path(thing).name if isinstance(thing, str | os.PathLike) else otherwise


def _table(rows: Sequence[Sequence[str]], headed: bool = False) -> str:
    tags = ["th" if headed else "td"] + ["td"] * (len(rows) - 1)
    cells = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for row, tag in zip(rows, tags, strict=True)
    )
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


def _image(content: bytes, kind: str, text: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img alt="{escape(text)}" src="{source}">'


def _worst_faces(measured: Measurements) -> Iterator[str]:
    errors, labels = np.nanmean(measured.errors, axis=1), measured.labels
    for i in np.argsort(-errors)[:_WORST_FACES]:
        ((pixels, _),) = labels.take([i]).photos()
        face = measured.faces[i]
        drawing = draw_comparison(
            pixels, getattr(face, measured.report.compared), face.visibility, labels.points[i]
        )
        drawing.save(file := io.BytesIO(), "JPEG", quality=88)
        # A page gets passed on, so it names no folder.
        place = labels.places[i].replace("\\", "/").rpartition("/")[2]
        if (photo := _name(labels.images[i], "")) and Path(photo).stem not in place:
            place += f" ({photo})"
        facts = f"<b>NME {errors[i]:.1f}</b>, yaw {measured.yaws[i]:z.0f}°, score {face.score:.2f}"
        caption = f"<figcaption>{facts}<br>{escape(place)}</figcaption>"
        yield f"<figure>{_image(file.getvalue(), 'jpeg', place)}{caption}</figure>"
