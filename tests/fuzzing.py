"""Damaged and hostile files for each reader, and for the model loader.

Any outcome but a result or a `PifaError` is a fault. `test_fuzzing.py` tries a few of each. For a
long run: `NUMBA_BOUNDSCHECK=1 python tests/fuzzing.py SECONDS [TARGET...]`.
"""

import io
import json
import os
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from contextlib import chdir, suppress
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pillow_heif
import tifffile
import trimesh
from commands import call, write_video
from photos import PORTRAIT
from PIL import ExifTags, Image
from scipy.io import savemat

import pifa
from pifa.blurring.files import blur_file
from pifa.blurring.heads import Heads
from pifa.readers.box_files import BoxFile
from pifa.readers.media import read_media
from pifa.readers.meshes import read_mesh
from pifa.readers.schemes import read_scheme
from pifa.readers.shapes import read_shapes
from pifa.scans.render import render

ODD_VALUES = [
    None, True, 0, -1, 1, 2, 7, 68, 255, 512, 2**31, 2**63, 10**400, 0.5, -0.5, 1e-30, 1e30, 1e308,
    float("nan"), float("inf"), "", "a", "1", "²", "\0", "\ud800", "../a", "a" * 5000, "C:\\a.png",
    [], [[]], [1], [None] * 4, [[1, 2]], {}, {"a": 1},
]  # fmt: skip
ODD_TOKENS = [repr(value).strip("'").encode() for value in ODD_VALUES] + [
    b"\0", b"\xff", b"\n", b"\r", b'"', b",", b";", b"{", b"}", b"<", b"&", "²".encode(), b"1,200",
]  # fmt: skip
PHOTO = Image.open(PORTRAIT).crop((130, 100, 400, 370)).resize((64, 64))


def mutated(name, content, rng):
    """Mostly in a way that passes the checksums and the syntax, to reach what lies behind."""
    if rng.random() < 0.85 and (mutate := BY_STRUCTURE.get(Path(name).suffix)):
        with suppress(Exception):  # an earlier mutation has broken the structure
            return mutate(content, rng)
    if rng.random() < 0.6 and len(tokens := re.split(rb"([-\w.]+)", content[:20_000])) > 1:
        at = rng.randrange(len(tokens))
        tokens[at] = rng.choice(rng.choice([ODD_TOKENS, ODD_TOKENS, tokens]))
        return b"".join(tokens) + content[20_000:]
    at = rng.choice([rng.randrange(len(content) + 1), rng.randrange(min(len(content), 300) + 1)])
    end = at + rng.choice([1, 1, 2, 4, 20, len(content)])
    size, part = min(end - at, 20), content[at:end]
    other = rng.choice([b"", part * 2, rng.randbytes(size), bytes(size), b"\xff" * size, b"\x7f"])
    return content[:at] + other + content[end:]


def mutated_json(content, rng):
    node = root = [json.loads(content)]
    while True:
        key = rng.choice([*node] if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9):
            break
        node = node[key]
    if node is not root and rng.random() < 0.15:
        del node[key]
    else:
        node[key] = rng.choice(ODD_VALUES)
    return json.dumps(root[0]).encode()


def mutated_first_line(content, rng):
    first, others = content.split(b"\n", 1)
    return mutated_json(first, rng) + b"\n" + others


def mutated_array(content, rng):
    array = np.load(io.BytesIO(content))
    axis, kind = rng.randrange(array.ndim), rng.randrange(5)
    if kind == 0:
        size = array.shape[axis]
        kept = np.arange(rng.choice([0, 1, size - 1, size + 1, 2 * size]))
        array = array.take(kept % max(size, 1), axis)
    elif kind == 1:
        array = array.astype(rng.choice(["?", "i1", "u2", "i8", ">i8", "f2", "f4", "c8", "U3"]))
    elif kind == 2:
        array = rng.choice([array.T, array.ravel(), array[None], array.ravel()[0]])
    else:
        value = rng.choice([0, -1, 1, 8, 67, 68, 300, 12288, -32768, 9e5, 1e-30, 1e300, np.nan])
        array.flat[rng.randrange(array.size) if kind == 3 else slice(None)] = value
    return saved(np.save, array)


def mutated_zip(content, rng):
    with zipfile.ZipFile(io.BytesIO(content)) as file:
        members = {name: file.read(name) for name in file.namelist()}
    name = rng.choice([*members] + ["card.json"] * (len(members) // 3) * ("card.json" in members))
    kind = rng.random()
    if kind < 0.03:
        members[rng.choice(["../", "/", "a/", ""]) + name[rng.randrange(2) :]] = members.pop(name)
    else:
        other = members[rng.choice([*members])]
        members[name] = other if kind < 0.08 else mutated(name, members[name], rng)
    return zipped(members)


def mutated_graph(content, rng):
    """Its nodes come first, and its inputs and outputs last."""
    at = rng.choice([rng.randrange(2500), -rng.randrange(2, 400), rng.randrange(len(content))])
    return (
        content[:at] + bytes([rng.choice([0, 1, 2, 3, 16, rng.randrange(256)])]) + content[at + 1 :]
    )


BY_STRUCTURE = {
    ".json": mutated_json, ".gltf": mutated_json, ".npy": mutated_array, ".zip": mutated_zip,
    ".pifa": mutated_zip, ".onnx": mutated_graph, ".jsonl": mutated_first_line,
}  # fmt: skip


def saved(save, *arguments, **options):
    save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@cache
def default_aligner():
    return pifa.Aligner()


@cache
def faces():
    return default_aligner()(np.array(PHOTO), [(10, 15, 54, 58), (12, 15, 50, 55)])


def written(name, format=None):
    PHOTO.save("a.png")
    with pifa.Writer(name, format) as writer:
        writer.write("a.png", faces())
        writer.write("a.png", [])
    return {name: Path(name).read_bytes()}


def pts_files():
    files = written("a.pts")
    return files | {
        "set.zip": zipped({"d/a.pts": files["a.pts"], "d/a.png": saved(PHOTO.save, "PNG")})
    }


def mat_files():
    PHOTO.save("a.png")
    fields = {"Pose_Para": np.ones((1, 7), "f4"), "roi": [1], "pt3d_68": faces()[0].points_3d.T}
    return {
        "a.mat": saved(savemat, fields | {"name": "a"}),
        "packed/a.mat": saved(savemat, fields, do_compression=True),
    }


def box_files():
    return written("faces.jsonl") | written("coco.json") | {
        "boxes.json": b'{"a.png": [[1, 2, 30, 40, 0.9]], "C:\\\\b.png": [5, 5, 9, 9], "c": []}',
        "boxes.csv": b'Title\r\nFile;Frame;x;y;w;h\r\na.png;0;1,5;2;30;40\r\n"b c";;;;;\r\n',
    }  # fmt: skip


def scheme_files():
    scheme = {"names": [*"abc"], "mirror_pairs": [["a", 1]], "matches": {"c": "chin", "a": 36}}
    return {"scheme.json": json.dumps(scheme | {"edges": [[0, 2]], "name": "mine"}).encode()}


def shape_files():
    return {
        "head.csv": b"x,y,z\n1,2,3\n4.5,5,6\n",
        "head.pts": b"n_points: 2\n{\n1 2 3\n4 5 6\n}\n",
        "heads.npy": saved(np.save, np.ones((2, 4, 3))),
    }


def image_files():
    pillow_heif.register_heif_opener()
    exif, small = Image.Exif(), PHOTO.reduce(4)
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 50
    kinds = "JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000", "HEIF"
    deep = Image.fromarray(np.array(small, np.uint16)[..., 0] * 16)
    files = {kind: saved(small.save, kind, exif=exif.tobytes()) for kind in kinds}
    for kind in "GIF", "PNG", "WEBP", "TIFF":
        files[f"many.{kind}"] = saved(
            small.save, kind, save_all=True, append_images=[small.rotate(9)]
        )
    colour = np.array(small, np.uint16) * 16
    files["colour.TIFF"] = saved(tifffile.imwrite, colour)
    return files | {f"deep.{kind}": saved(deep.save, kind) for kind in ("PNG", "TIFF")}


def video_files():
    codecs = {
        "a.mp4": "libx264", "a.avi": "mjpeg", "a.mkv": "mpeg4", "a.ts": "mpeg2video",
        "a.wmv": "wmv2", "a.flv": "flv", "a.mpg": "mpeg2video", "a.ogv": "libvpx",
    }  # fmt: skip
    frames = [np.array(PHOTO.reduce(2))] * 4
    return {
        name: write_video(name, frames, codec=codec).read_bytes() for name, codec in codecs.items()
    }


def mesh_files():
    box = trimesh.creation.box()
    box.visual.vertex_colors = np.random.default_rng(0).integers(0, 256, (8, 3))
    box.export("binary.ply"), box.export("text.ply", encoding="ascii")
    box.visual = trimesh.visual.TextureVisuals(uv=box.vertices[:, :2] + 0.5, image=PHOTO.reduce(8))
    box.export("a.obj"), box.export("a.glb"), box.export("a.gltf", embed_buffers=True)
    return {path.name: path.read_bytes() for path in sorted(Path().iterdir())}


def model_files():
    return {
        f"{path.parent.name}-{path.name}": path.read_bytes()
        for path in sorted(Path(__file__).parent.glob("released/*/*.pifa"))
    }


def use_labels(name):
    path = Path(name) if name.endswith((".xml", ".json", ".zip")) else Path(name).parent
    return list(pifa.read_labels(path, "." if "/" in name else None).photos())


def use_mesh(name):
    mesh = read_mesh(Path(name if name.endswith((".ply", ".glb", ".gltf")) else "a.obj"))
    return render(mesh, np.c_[9 * np.eye(3), (8, 8, 0)], 16)


def use_model(name):
    aligner = pifa.Aligner(name)
    tracker, photo = pifa.Tracker(aligner), np.array(PHOTO)
    found = aligner(photo, [(10, 15, 54, 58), (-90, 0, 20, 9)]) + aligner(photo)
    pifa.draw(photo, found + tracker.update(photo) + tracker.update(photo))


def use_for_blurring(name):
    heads = Heads(default_aligner(), margin=0.2)
    return list(blur_file(name, Path(f"copy-{name}"), heads, "blur"))


def use_results(name):
    for result in pifa.read_results(name):
        for face in result.faces:
            assert np.isfinite([face.score, face.pose.yaw, *face.box]).all()
            face.to_dict()
        pifa.draw(PHOTO, result.faces, ["points", "mesh", "gaze"])


def record_files():
    PHOTO.save("a.png")
    call("align", "a.png", "-o", "done.csv")
    return {name: Path(name).read_bytes() for name in ["done.csv", ".done.csv.pifa-job"]}


def use_record(_):
    kept = {path: path.read_bytes() for path in Path().glob("*done.csv*")}
    done = call("align", "a.png", "-o", "done.csv", "--resume")
    for path, content in kept.items():
        path.write_bytes(content)
    if done.returncode:
        raise pifa.OutputError(done.stderr)


TARGETS = {
    "pts": (pts_files, use_labels),
    "dlib": (lambda: written("labels.xml"), use_labels),
    "coco": (lambda: written("labels.json"), use_labels),
    "mat": (mat_files, use_labels),
    "boxes": (box_files, lambda name: BoxFile(Path(name)).of("a.png")),
    "scheme": (scheme_files, lambda name: read_scheme(name).mirror),
    "shapes": (shape_files, lambda name: read_shapes([name])),
    "image": (image_files, lambda name: list(read_media(name))),
    "video": (video_files, lambda name: list(pifa.read_video(name, 1))),
    "mesh": (mesh_files, use_mesh),
    "model": (model_files, use_model),
    "resume": (record_files, use_record),
    "results": (lambda: written("a.jsonl") | written("a.csv") | written("a.parquet"), use_results),
    "blur": (lambda: image_files() | video_files(), use_for_blurring),
}


def trials(target):
    """In the current folder: a function from a seed to whether its damaged file was refused."""
    make, use = TARGETS[target]
    files = make()

    def trial(seed):
        rng = random.Random(seed)
        path = Path(name := rng.choice([*files]))
        content = files[name]
        with warnings.catch_warnings(action="ignore"):
            for _ in range(rng.choice([1, 1, 1, 2, 4])):
                content = mutated(name, content, rng)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
            try:
                use(name)
            except pifa.PifaError:
                return True
            finally:
                path.write_bytes(files[name])
        return False

    return trial


def long_run(target, seconds):
    trial, started, refused, faults, slowest = trials(target), time.process_time(), 0, {}, (0, 0)
    first = int(os.environ.get("FIRST_SEED", 0))
    for seed in count(first):
        if (before := time.process_time()) - started > seconds:
            break
        try:
            refused += trial(seed)
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            if faults.setdefault((where.filename, where.lineno), seed) == seed:
                print(f"{target}, seed {seed}: {traceback.format_exc(-4)}", flush=True)
        slowest = max(slowest, (round(time.process_time() - before, 1), seed))
    tried = f"{seed - first:,} files, {refused:,} refused, {len(faults)} kinds of fault"
    print(f"{target}: {tried}. The slowest took {slowest[0]} s, at seed {slowest[1]}", flush=True)
    return len(faults)


if __name__ == "__main__":
    found = 0
    for target in sys.argv[2:] or TARGETS:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            found += long_run(target, float(sys.argv[1]))
    sys.exit(found > 0)
