"""A face's textured mesh as binary glTF or as Wavefront OBJ.

Both have glTF's conventions: metres, with y up and the face looking along z.
"""

import io
import json
import os
import struct
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pifa.arrays import Floats
from pifa.errors import OptionError
from pifa.face import Face
from pifa.face_mesh.parts import SKIN_VERTICES
from pifa.face_mesh.topology import CLOSED_TRIANGLES, MESH
from pifa.geometry.mesh import vertex_normals
from pifa.imaging.picture import Picture
from pifa.readers.images import ImageSource, read_image
from pifa.storage.files import refuse_existing, replacing
from pifa.writers.textures import texture_of

_TO_GLTF = np.array([1, -1, -1]) / 1000
# glTF's numbers for the type of an accessor's values, and for what a buffer view holds.
_FLOAT, _UNSIGNED_SHORT, _VERTICES, _INDICES = 5126, 5123, 34962, 34963


class _Textured(NamedTuple):
    vertices: Floats
    normals: Floats
    jpeg: bytes


def save_mesh(
    path: str | os.PathLike[str], face: Face, image: ImageSource, *, overwrite: bool = False
) -> None:
    """Write a face's mesh without its pose, textured from its photo.

    It has the 468 vertices of the skin, in metres, with y up and the face looking along z. The eyes
    and the mouth are closed with triangles.

    Args:
        path: A .glb file, or an .obj, beside which its .obj.mtl and .obj.jpg are written too.
        face: The face.
        image: Its photo, in any form that an `Aligner` takes. An array must be RGB.
        overwrite: Whether files that exist may be replaced.

    Raises:
        OptionError: The path has another extension.
        ImageError: The photo cannot be read.
        OutputError: A file exists, or cannot be written.
    """
    if (path := Path(path)).suffix.lower() not in (".glb", ".obj"):
        raise OptionError(f"{path}: a mesh's file must end in .glb or .obj")
    if not isinstance(face, Face):
        raise OptionError(f"a mesh is of one pifa.Face, not of a {type(face).__name__}")
    files = mesh_files(path.name, face, read_image(image))
    for name in files:
        refuse_existing(path.with_name(name), overwrite, "or overwrite=True")
    for name, content in files.items():
        with replacing(path.with_name(name)) as partial:
            partial.write_bytes(content)


def mesh_files(name: str, face: Face, picture: Picture) -> dict[str, bytes]:
    """The content of the file of this name, and of any that belong beside it, by their names."""
    vertices, jpeg = face.mesh_shape[:SKIN_VERTICES] * _TO_GLTF, io.BytesIO()
    texture_of(face, picture).save(jpeg, "JPEG", quality=92, subsampling=0)
    mesh = _Textured(vertices, vertex_normals(vertices, CLOSED_TRIANGLES), jpeg.getvalue())
    return {name: _glb(mesh)} if name.lower().endswith(".glb") else _obj(name, mesh)


def _obj(name: str, mesh: _Textured) -> dict[str, bytes]:
    # With the whole name in theirs, the texture of a.jpg's mesh cannot take that photo's place.
    material, texture = f"{name}.mtl", f"{name}.jpg"
    lines = [f"mtllib {material}", "usemtl face"]
    lines += [f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in mesh.vertices.tolist()]
    lines += [f"vn {x:.4f} {y:.4f} {z:.4f}" for x, y, z in mesh.normals.tolist()]
    lines += _obj_topology()
    return {
        name: os.fsencode("\n".join([*lines, ""])),
        material: os.fsencode(f"newmtl face\nKd 1 1 1\nKs 0 0 0\nmap_Kd {texture}\n"),
        texture: mesh.jpeg,
    }


@cache
def _obj_topology() -> list[str]:
    """The lines that are the same for every face."""
    places = [f"vt {u:.5f} {1 - v:.5f}" for u, v in MESH.uv.tolist()]  # its v points up
    triangles = (CLOSED_TRIANGLES + 1).tolist()
    return places + [f"f {a}/{a}/{a} {b}/{b}/{b} {c}/{c}/{c}" for a, b, c in triangles]


def _glb(mesh: _Textured) -> bytes:
    positions, normals, uv = (a.astype("<f4") for a in (mesh.vertices, mesh.normals, MESH.uv))
    indices = CLOSED_TRIANGLES.astype("<u2")
    blocks = [*(array.tobytes() for array in (positions, normals, uv, indices)), mesh.jpeg]
    data, views = b"", []
    for block, target in zip(blocks, [*[_VERTICES] * 3, _INDICES, None], strict=True):
        view = {"buffer": 0, "byteOffset": len(data), "byteLength": len(block)}
        views.append(view | {"target": target} if target else view)
        data += _padded(block, b"\0")

    per_vertex = {"componentType": _FLOAT, "count": len(positions)}
    bounds = {"min": positions.min(axis=0).tolist(), "max": positions.max(axis=0).tolist()}
    attributes = {"POSITION": 0, "NORMAL": 1, "TEXCOORD_0": 2}
    document: dict[str, Any] = {
        "asset": {"version": "2.0", "generator": "pifa"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, "name": "face"}],
        "meshes": [{"primitives": [{"attributes": attributes, "indices": 3, "material": 0}]}],
        "materials": [
            {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}, "metallicFactor": 0}}
        ],
        "textures": [{"source": 0}],
        "images": [{"bufferView": 4, "mimeType": "image/jpeg"}],
        "accessors": [
            {"bufferView": 0, "type": "VEC3", **per_vertex, **bounds},
            {"bufferView": 1, "type": "VEC3", **per_vertex},
            {"bufferView": 2, "type": "VEC2", **per_vertex},
            {
                "bufferView": 3,
                "type": "SCALAR",
                "componentType": _UNSIGNED_SHORT,
                "count": indices.size,
            },
        ],
        "bufferViews": views,
        "buffers": [{"byteLength": len(data)}],
    }
    text = _padded(json.dumps(document).encode(), b" ")
    chunks = (
        struct.pack("<I4s", len(text), b"JSON")
        + text
        + struct.pack("<I4s", len(data), b"BIN")
        + data
    )
    header = struct.Struct("<4sII")
    return header.pack(b"glTF", 2, header.size + len(chunks)) + chunks


def _padded(block: bytes, filler: bytes) -> bytes:
    """glTF starts everything at a multiple of four bytes."""
    return block + filler * (-len(block) % 4)
