"""Folders with a file for each face, and an index of them: `.pts` labels, and crops."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pifa.face import Face
from pifa.storage.files import adding
from pifa.writers.format import Result
from pifa.writers.rows import LEADING, Cell, Rows, leading

INDEX = "index.csv"
_SHOWN = "score", "yaw", "pitch", "roll", "size", "visibility"


def size_of(face: Face) -> float:
    """The longer side of its box."""
    return float((face.box[2:] - face.box[:2]).max())


def seen_share(face: Face) -> float:
    """The mean visibility of the points that are not turned away."""
    return float(face.visibility[~face.self_occluded].sum() / max((~face.self_occluded).sum(), 1))


class PerFace(Rows):
    """`a.jpg` gives `a`, then `a_2` and so on. A video's frames go in a folder of its name."""

    @property
    def stream(self) -> Path | None:
        return self.place and self.place / INDEX

    def columns(self) -> list[str]:
        return [*LEADING, *_SHOWN, "file"]

    def content(self, result: Result, face: Face) -> tuple[str, bytes, list[Cell]] | None:
        """The file's suffix, its bytes and any further cells. None leaves the face out."""
        raise NotImplementedError

    def path(self, name: str) -> Path:
        assert self.place
        return self.place / name

    def encode(self, result: Result) -> bytes:
        stem = result.name if result.frame is None else f"{result.name}/{result.frame:06}"
        rows = []
        for i, face in enumerate(result.faces):
            shown = (
                face.score,
                face.pose.yaw,
                face.pose.pitch,
                face.pose.roll,
                size_of(face),
                seen_share(face),
            )
            row = leading(result, i) + [round(value, 3) for value in shown]
            if content := self.content(result, face):
                name = stem + (f"_{i + 1}" if i else "") + content[0]
                with adding(self.path(name), "replace" if self.overwrite else "refuse") as partial:
                    partial.write_bytes(content[1])
                row += [name, *content[2]]
            rows.append(row)
        return b"".join(map(self.padded, rows or [leading(result, None)]))

    def is_whole(self, row: dict[str, str]) -> bool:
        # A name that is not UTF-8 is escaped in the index, and so cannot be looked for.
        return not row["file"] or "\\udc" in row["file"] or self.path(row["file"]).exists()


class Pts(PerFace):
    """iBUG's format: 1-based, with the jaw on the outline."""

    def content(self, result: Result, face: Face) -> tuple[str, bytes, list[Cell]]:
        rows = "".join(f"{x:.2f} {y:.2f}\n" for x, y in (face.contour_points + 1).tolist())
        return ".pts", f"version: 1\nn_points: {len(face.points)}\n{{\n{rows}}}\n".encode(), []


class OnePts(Pts):
    """For one photo, whose first face's file is named outright."""

    takes_video = False

    @property
    def stream(self) -> Path:
        return Path(os.devnull)

    def path(self, name: str) -> Path:
        return super().path(name).parent.with_name(name)

    def encode(self, result: Result) -> bytes:
        assert self.place
        return super().encode(result._replace(name=self.place.stem))


@dataclass(frozen=True)
class Crops(PerFace):
    style: Literal["arcface", "ffhq"] = "arcface"
    size: int | None = None
    kind: Literal["jpg", "png"] = "jpg"
    max_yaw: float = 180
    min_size: float = 0
    min_score: float = 0
    min_visibility: float = 0

    def columns(self) -> list[str]:
        return [*super().columns(), "m00", "m01", "m02", "m10", "m11", "m12"]

    def content(self, result: Result, face: Face) -> tuple[str, bytes, list[Cell]] | None:
        from PIL import Image

        from pifa.writers.crops import crop

        if (
            abs(face.pose.yaw) > self.max_yaw
            or size_of(face) < self.min_size
            or face.score < self.min_score
            or seen_share(face) < self.min_visibility
        ):
            return None
        assert result.pixels is not None
        pixels, transform = crop(result.pixels, face, self.style, self.size)
        kind, file = "JPEG" if self.kind == "jpg" else "PNG", io.BytesIO()
        Image.fromarray(pixels).save(file, kind, quality=95, subsampling=0, compress_level=1)
        return f".{self.kind}", file.getvalue(), [*transform.ravel().round(7).tolist()]
