"""Folders with a file for each face, and an index of them: `.pts` labels, meshes and crops."""

import io
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from pifa.face import Face
from pifa.readers.folders import INDEX
from pifa.writers.crop_sizes import CROP_SIZES
from pifa.writers.fields import RATIO_DECIMALS, Openings
from pifa.writers.format import Encoded, Origin, Result
from pifa.writers.measures import MEASURE_COLUMNS, Measures
from pifa.writers.rows import Cell, CsvFormat, ResultCells, cells, numbers, row

_TRANSFORM_COLUMNS = "m00", "m01", "m02", "m10", "m11", "m12"
_TRANSFORM_DECIMALS = 7
_MESH_BYTES = 2**20  # with the texture of a large face


class Quality(NamedTuple):
    """What the index tells of each face, and what the crops' filters judge."""

    score: float
    yaw: float
    pitch: float
    roll: float
    size: float
    """The longer side of its box."""
    visibility: float
    """The mean, of the points that are not turned away."""

    @classmethod
    def of(cls, face: Face) -> "Quality":
        x0, y0, x1, y1 = face.box.tolist()
        facing = face.visibility[~face.self_occluded]
        return cls(
            score=face.score,
            yaw=face.pose.yaw,
            pitch=face.pose.pitch,
            roll=face.pose.roll,
            size=max(x1 - x0, y1 - y0),
            visibility=float(facing.mean()) if len(facing) else 0.0,
        )


class FaceFile(NamedTuple):
    content: bytes | None
    """None for a face that is left out."""
    cells: tuple[Cell, ...] = ()
    """For the format's `added_columns`."""
    companions: tuple[tuple[str, bytes], ...] = ()
    """The name and the content of each file that belongs beside it."""


class PerFace(CsvFormat):
    """`a.jpg` gives `a`, then `a_2` and so on. A video's frames go in a folder of its name."""

    kind: ClassVar[str] = "crops"
    """What its files are. A folder holds one kind, and all images count as crops."""
    added_columns: ClassVar[tuple[str, ...]] = ()
    files_stand_alone: ClassVar[bool]
    """Whether a file is of use without its row in the index, and so outlasts the index."""

    @property
    def suffix(self) -> str:
        raise NotImplementedError

    @property
    def folder(self) -> Path:
        assert self.place
        return self.place

    @property
    def target(self) -> Path:
        return self.folder / INDEX

    @property
    def fixed_name(self) -> str | None:
        """What the files are called, if the user has named them outright."""
        return None

    @cached_property
    def columns(self) -> list[str]:
        first = *ResultCells._fields, *Quality._fields
        return [*first, "file", *self.added_columns, *Openings._fields, *MEASURE_COLUMNS]

    def file_of(self, face: Face, quality: Quality, origin: Origin, name: str) -> FaceFile:
        raise NotImplementedError

    def bare_row(self, photo: str, file: str) -> bytes:
        """For a file of which nothing is known but whose it is."""
        return self.padded_row({"source": photo, "file": file}.get(name) for name in self.columns)

    def encode(self, result: Result, origin: Origin) -> Encoded:
        stem = origin.name if result.frame is None else f"{origin.name}/{result.frame:06}"
        rows, files = [], []
        for number, face in enumerate(result.faces):
            quality = Quality.of(face)
            name = f"{stem}_{number + 1}{self.suffix}" if number else stem + self.suffix
            folder, slash, last = name.rpartition("/")
            file = self.file_of(face, quality, origin, last)
            if file.content is not None:
                files.append((name, file.content))
                files += [(folder + slash + other, content) for other, content in file.companions]
            rounded = [round(value, RATIO_DECIMALS) for value in quality]
            first = (
                *ResultCells.of(result, number),
                *rounded,
                None if file.content is None else name,
                *file.cells,
            )
            measures = numbers(Measures.of(face).values())
            rows.append(row(cells([*first, *Openings.of(face)]), measures))
        data = b"".join(rows) or self.padded_row(ResultCells.of(result, None))
        return Encoded(data, tuple(files))


class Pts(PerFace):
    """iBUG's format: 1-based, with the jaw on the outline."""

    name = "pts"
    kind = "labels"
    files_stand_alone = True

    @property
    def suffix(self) -> str:
        return ".pts"

    def file_of(self, face: Face, quality: Quality, origin: Origin, name: str) -> FaceFile:
        rows = "".join(f"{x:.2f} {y:.2f}\n" for x, y in (face.contour_points + 1).tolist())
        return FaceFile(f"version: 1\nn_points: {len(face.points)}\n{{\n{rows}}}\n".encode())


class Meshes(PerFace):
    """Each face's mesh, textured from its picture."""

    kind = "meshes"
    files_stand_alone = False

    @property
    def suffix(self) -> str:
        return f".{self.name}"

    @property
    def file_bytes(self) -> int:
        return _MESH_BYTES

    def file_of(self, face: Face, quality: Quality, origin: Origin, name: str) -> FaceFile:
        from pifa.readers.images import read_image
        from pifa.writers.mesh_files import mesh_files

        assert origin.pixels is not None
        files = mesh_files(name, face, read_image(origin.pixels))
        return FaceFile(files.pop(name), companions=tuple(files.items()))


class Glb(Meshes):
    name = "glb"


class Obj(Meshes):
    name = "obj"


class OneFile(PerFace):
    """For one photo, whose first face's file is named outright. There is no index."""

    takes_video = False

    @property
    def main_file(self) -> Path:
        assert self.place
        return self.place

    @property
    def folder(self) -> Path:
        return self.main_file.parent

    @property
    def target(self) -> Path:
        return Path(os.devnull)

    @property
    def fixed_name(self) -> str:
        return self.main_file.stem


class OnePts(OneFile, Pts):
    pass


class OneGlb(OneFile, Glb):
    pass


class OneObj(OneFile, Obj):
    pass


@dataclass(frozen=True)
class Crops(PerFace):
    """The fields have the names of `pifa crop`'s options."""

    style: Literal["arcface", "ffhq"] = "arcface"
    size: int = CROP_SIZES["arcface"]
    margin: float = 0
    format: Literal["jpg", "png"] = "jpg"
    max_yaw: float = 180
    min_size: float = 0
    min_score: float = 0
    min_visibility: float = 0
    min_sharpness: float = 0

    name = "crops"
    added_columns = *_TRANSFORM_COLUMNS, "sharpness"
    files_stand_alone = False

    @property
    def suffix(self) -> str:
        return f".{self.format}"

    @property
    def file_bytes(self) -> int:
        return 3 * self.size**2  # as if it were not compressed

    def file_of(self, face: Face, quality: Quality, origin: Origin, name: str) -> FaceFile:
        from PIL import Image

        from pifa.writers.crops import crop
        from pifa.writers.sharpness import sharpness_of

        assert origin.pixels is not None
        sharpness = round(sharpness_of(origin.pixels, face), RATIO_DECIMALS)
        if (
            abs(quality.yaw) > self.max_yaw
            or quality.size < self.min_size
            or quality.score < self.min_score
            or quality.visibility < self.min_visibility
            or sharpness < self.min_sharpness
        ):
            return FaceFile(None, (*[None] * len(_TRANSFORM_COLUMNS), sharpness))
        cropped = crop(origin.pixels, face, self.style, self.size, self.margin)
        kind, file = "JPEG" if self.format == "jpg" else "PNG", io.BytesIO()
        Image.fromarray(cropped.pixels).save(
            file, kind, quality=95, subsampling=0, compress_level=1
        )
        transform = cropped.transform.round(_TRANSFORM_DECIMALS).ravel().tolist()
        return FaceFile(file.getvalue(), (*transform, sharpness))
