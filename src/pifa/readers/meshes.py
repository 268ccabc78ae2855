"""Textured meshes from OBJ, PLY and GLB files, through trimesh."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.errors import OptionError
from pifa.readers.labels.files import blaming, list_files
from pifa.scans.mesh import Mesh, Part

SUFFIXES = ".obj", ".ply", ".glb", ".gltf"
_TEXTURE_SIDE = 1024  # a render shows less, and would alias with more
_NO_TEXTURE = np.zeros((1, 1, 4), np.uint8)


def find_meshes(paths: Iterable[Path]) -> list[Path]:
    """The mesh files among these, and in and below those that are folders."""
    files = (file for path in paths for file in (list_files(path) if path.is_dir() else [path]))
    return list(dict.fromkeys(Path(str(file)) for file in files if file.suffix.lower() in SUFFIXES))


def read_mesh(path: Path) -> Mesh:
    """All that a file shows, in its own frame. A fault is a `DataError`."""
    if not find_spec("trimesh"):
        raise OptionError('reading scans needs trimesh: pip install ".[scans]" in a clone of pifa')
    import trimesh

    missing = []

    class Beside(trimesh.resolvers.FilePathResolver):  # type: ignore[misc]
        """trimesh carries on without a file that it cannot find."""

        def get(self, name: str) -> Any:
            try:
                return super().get(name.replace("\\", "/"))
            except (OSError, ValueError):
                missing.append(name.strip())
                raise

    with blaming(path), path.open("rb") as file:
        scene = trimesh.load_scene(file, path.suffix.lower()[1:], Beside(str(path)), process=False)
        if missing:
            raise ValueError(f"its texture or material, {missing[0]}, is missing")
        vertices: list[Floats] = []
        parts, coloured = [], False
        for node in scene.graph.nodes_geometry:
            placing, name = scene.graph[node]
            if isinstance(own := scene.geometry[name], trimesh.Trimesh) and len(own.faces):
                part, has_colours = _part(own.faces, own.visual)
                parts.append(
                    part._replace(triangles=part.triangles + sum(len(v) for v in vertices))
                )
                vertices.append(trimesh.transform_points(own.vertices, placing))
                coloured |= has_colours
        if not parts:
            raise ValueError("the mesh has no faces. A point cloud must be meshed first")
        if not coloured:
            raise ValueError(
                "the mesh has no texture and no vertex colours, or its texture is damaged"
            )
        if not np.isfinite(joined := np.concatenate(vertices)).all():
            raise ValueError("a vertex is not finite")
        return Mesh(joined, tuple(parts))


def _part(faces: Any, visual: Any) -> tuple[Part, bool]:
    """Also whether it has more than one flat colour."""
    triangles, material = np.array(faces, np.int32, order="C"), getattr(visual, "material", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    # Without a texture, trimesh makes up one of 2 x 2 pixels.
    if image and max(image.size) > 2 and visual.uv is not None:
        places = (visual.uv[triangles, :2] * (1, -1) + (0, 1)).astype(np.float32)
        return Part(triangles, places, _texture(image, material)), True
    if material is not None:
        colours = visual.vertex_attributes.get("color", material.main_color[None])
        colours = (
            255 * colours
            if colours.dtype.kind == "f"
            else colours / np.iinfo(colours.dtype).max * 255
        )
        corners = colours[triangles % len(colours)]
    else:
        corners = (
            visual.face_colors[:, None].repeat(3, 1)
            if visual.kind == "face"
            else visual.vertex_colors[triangles]
        )
    paint = np.array(corners[..., :3], np.float32, order="C")
    return Part(triangles, paint, _NO_TEXTURE), bool((paint != paint[0, 0]).any())


def _texture(image: Any, material: Any) -> Pixels:
    image.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE))
    see_through = getattr(material, "alphaMode", None) in ("MASK", "BLEND")
    return np.array((image if see_through else image.convert("RGB")).convert("RGBA"))
