"""Textured meshes from OBJ, PLY and GLB files, through trimesh."""

import io
import logging
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.errors import DataError, blaming
from pifa.extras import require_extra
from pifa.geometry.mesh import Mesh, Part
from pifa.readers.images.arrays import check_size
from pifa.readers.images.opening import open_image
from pifa.readers.labels.files import list_files
from pifa.readers.named_files import Finder
from pifa.readers.signatures import IMAGE_FORMATS
from pifa.storage.contents import read_bytes

SUFFIXES = ".obj", ".ply", ".glb", ".gltf"
_TEXTURE_SIDE = 1024  # a render shows less, and would alias with more
_NO_TEXTURE = np.zeros((1, 1, 4), np.uint8)
_PLACEHOLDER_SIDE = 2  # of the texture that trimesh makes up for a mesh without one
_HEADER_BYTES = 2**20  # in which a file lists its extensions and textures
_GAMMA = 2.2  # near enough to sRGB's curve
_LARGEST_UV = 1000  # texture coordinates beyond this are glTF's 16-bit integers
_LARGEST_SHARE = 1.5  # float colours beyond this run to 255, and not to 1
_LEAST_VARIED = 0.1  # a mesh is coloured if this share of its values differ from the usual one
# glTF extensions that trimesh passes over, which would leave a wrong picture.
_UNREAD = rb"KHR_texture_transform|KHR_draco_mesh_compression|EXT_meshopt_compression"


def find_meshes(paths: Iterable[Path]) -> list[Path]:
    """The mesh files among these, and in those that are folders. If there are any, all must be."""
    found = {}
    for path in paths:
        files = list_files(path) if path.is_dir() else [path]
        found[path] = [Path(str(file)) for file in files if file.suffix.lower() in SUFFIXES]
    meshes = list(dict.fromkeys(file for files in found.values() for file in files))
    cause = f"is not a scan, nor a folder of them ({', '.join(SUFFIXES)})"
    DataError.raise_any([f"{path}: {cause}" for path in found if meshes and not found[path]])
    return meshes


def read_mesh(path: Path) -> Mesh:
    """All that a file shows, in the file's coordinates. A fault is a `DataError`."""
    require_extra("scans", "reading scans")
    with blaming(path):
        scene, faults = _load(path)
        vertices: list[Floats] = []
        parts = []
        for node in scene.graph.nodes_geometry:
            transform, name = scene.graph[node]
            geometry = scene.geometry[name]
            if len(getattr(geometry, "faces", ())):
                triangles = np.array(geometry.faces, np.int32, order="C")
                first = sum(len(earlier) for earlier in vertices)
                paint, texture = _paint(geometry, linear="gl" in path.suffix.lower())
                parts.append(Part(triangles + first, paint, texture))
                vertices.append(geometry.vertices @ transform[:3, :3].T + transform[:3, 3])
        if not parts:
            raise ValueError("the mesh has no faces. A point cloud must be meshed first")
        coloured = any(map(_is_coloured, parts))
        for name, fault in faults.items():
            if not (coloured and name.lower().endswith(".mtl")):
                raise ValueError(f"its texture or material, {name}, {fault}")
        if not coloured:
            raise ValueError("the mesh has no texture, and no vertex colours that can be read")
        if not np.isfinite(joined := np.concatenate(vertices)).all():
            raise ValueError("a vertex is not finite")
        return Mesh(joined, tuple(parts))


def _load(path: Path) -> tuple[Any, dict[str, str]]:
    """The scene, and what is wrong with each file that trimesh had to do without."""
    import trimesh

    content, faults = read_bytes(path), {}
    if unread := re.search(_UNREAD, content[:_HEADER_BYTES]):
        raise ValueError(f"uses {unread[0].decode()}, which is not supported. Export it without")
    if content[:_HEADER_BYTES].count(b"comment TextureFile") > 1:
        raise ValueError("a PLY with several textures is not supported. Export it as OBJ or GLB")

    class FolderResolver(trimesh.resolvers.FilePathResolver):  # type: ignore[misc]
        def get(self, name: str) -> bytes:
            try:
                return _read_beside(path, name)
            except (OSError, ValueError) as error:
                faults[name.strip()] = str(error)
                raise

    logging.getLogger("trimesh").setLevel(logging.CRITICAL)  # it logs these faults as tracebacks
    if (kind := path.suffix.lower()[1:]) == "obj":
        content = content.replace(b"\t", b" ")  # trimesh would pass over those lines
    return trimesh.load_scene(
        io.BytesIO(content), kind, FolderResolver(str(path)), process=False
    ), faults


def _read_beside(mesh: Path, name: str) -> bytes:
    """A file that a mesh names, perhaps after options, in quotes, or on another machine."""
    written = PureWindowsPath(
        re.sub(r"^(-\w+(\s+(-?[\d.]+|on|off))+\s+)*", "", name.strip()).strip("\"'")
    )
    leaves = written.root or ".." in written.parts
    if not (
        file := Finder().first([mesh.parent], [written.name if leaves else written.as_posix()])
    ):
        raise ValueError("is missing from the mesh's folder")
    if file.suffix.lower() not in (".mtl", ".bin"):
        try:
            with file.open("rb") as opened:
                image = open_image(opened, file.name)
                check_size(*image.size, file.name)
                image.draft(None, (1, 1))  # a JPEG is checked faster at its smallest scale
                image.load()
        except Exception as error:  # Pillow's decoders share no narrower base
            raise ValueError("is damaged, too large, or not a photo's kind of image") from error
    return read_bytes(file)


def _paint(mesh: Any, linear: bool) -> tuple[Floats, Pixels]:
    """A part's paint and texture. glTF's colours are `linear`."""
    visual, material = mesh.visual, getattr(mesh.visual, "material", None)
    images = (
        getattr(material, kind, None) for kind in ("baseColorTexture", "image", "emissiveTexture")
    )
    image = next((image for image in images if image and max(image.size) > _PLACEHOLDER_SIDE), None)
    if image and visual.uv is not None:
        uv = visual.uv[:, :2] * (1, -1) + (0, 1)
        uv /= 65535 if uv.max() > _LARGEST_UV else 1
        return uv[mesh.faces].astype(np.float32), _texture(image, material)
    if material is not None:
        attributes = dict(mesh.vertex_attributes) | dict(visual.vertex_attributes)
        colours = np.asarray(attributes.get("color", material.main_color[None]))
        corners = colours[mesh.faces % len(colours)]
    elif visual.kind == "face":
        corners = visual.face_colors[:, None].repeat(3, axis=1)
    else:
        corners = visual.vertex_colors[mesh.faces]
    if corners.dtype.kind == "u":
        white = np.iinfo(corners.dtype).max
    else:
        white = 255 if corners.max() > _LARGEST_SHARE else 1
    shares = (corners[..., :3] / white).clip(0, 1)
    return np.array(
        255 * shares ** (1 / _GAMMA if linear else 1), np.float32, order="C"
    ), _NO_TEXTURE


def _is_coloured(part: Part) -> bool:
    """trimesh takes an OBJ's colours for 0 to 1, so those of 0 to 255 come out nearly all white."""
    has_texture = part.paint.shape[2] == 2  # its paint is then texture coordinates
    usual = np.median(part.paint, axis=(0, 1))
    return has_texture or bool((part.paint != usual).mean() > _LEAST_VARIED)


def _texture(image: Any, material: Any) -> Pixels:
    if image.format not in (
        None,
        "MPO",
        *IMAGE_FORMATS,
    ):  # one within the file, which trimesh only opens
        raise ValueError(f"its texture is in the format {image.format}, which is not read")
    image.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE))
    see_through = getattr(material, "alphaMode", None) in ("MASK", "BLEND")
    return np.array((image if see_through else image.convert("RGB")).convert("RGBA"))
