"""The jobs that `features.py` times, each with its inputs and its floor or peer."""

import csv
import io
import json
import math
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import trimesh
from heads import artists_heads
from peers import Dlib, YuNet
from PIL import ExifTags, Image
from pyarrow import parquet
from scipy.io import loadmat

import pifa
from pifa.blurring.files import blur_file
from pifa.blurring.heads import Heads
from pifa.blurring.settings import MARGIN, MIN_FACE, MIN_SCORE
from pifa.readers.box_files import BoxFile
from pifa.scans.marking import ScanFiles, mark_scan

TILE, RATE = 128, 30
SUFFIXES = {"coco": "json", "dlib": "xml"}
aligner_of = cache(pifa.Aligner)


class Case(NamedTuple):
    """One job, done in three ways."""

    python: Callable[[], object]
    command: list
    """The arguments of `pifa`, or none if no command does this job alone."""
    floor: Callable[[], object]
    """The least that the job must do, or a peer's way of doing it."""


def encode(name: str, frames: list[np.ndarray]) -> None:
    with av.open(name, "w") as file:
        stream = file.add_stream("libx264", RATE, {"preset": "veryfast", "bf": "0"})
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        for frame in [*map(av.VideoFrame.from_ndarray, frames), None]:
            file.mux(stream.encode(frame))


def blur_as_the_command_does(name: str) -> None:
    aligner = aligner_of(min_face=MIN_FACE, min_score=MIN_SCORE)
    for _ in blur_file(name, Path("copy"), Heads(aligner, MARGIN), "blur"):
        pass


class Cases:
    """Each method makes its inputs in the current folder. No speed was tuned on any of them."""

    def __init__(self, data: Path, dlib: str) -> None:
        self.data, self.aligner = data, aligner_of("default")
        self.yunet, self.dlib = YuNet(data), Dlib(dlib)
        archive = zipfile.ZipFile(data / "london/images.zip")
        names = [name for name in archive.namelist() if name.endswith(".webp")][::101][:10]
        self.portraits = [Image.open(archive.open(name)).convert("RGB") for name in names]
        self.faces = [self.aligner(image)[0] for image in self.portraits]

    def photos(self, count: int) -> list[str]:
        Path("photos").mkdir()
        paths = [f"photos/{i:05}.jpg" for i in range(count)]
        for i, path in enumerate(paths):
            if i < len(self.portraits):
                self.portraits[i].save(path, quality=92)
            else:
                Path(path).hardlink_to(paths[i % len(self.portraits)])
        return paths

    def crowd(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """A grid of faces of about 60 px, and their boxes."""
        columns, boxes = math.isqrt(count * 5 // 2), []
        image = Image.new("RGB", (TILE * columns, TILE * math.ceil(count / columns)))
        for i, photo, face in zip(range(count), cycle(self.portraits), cycle(self.faces)):
            corner = TILE * (i % columns), TILE * (i // columns)
            image.paste(photo.resize((TILE, TILE)), corner)
            boxes.append(face.box * TILE / np.tile(photo.size, 2) + np.tile(corner, 2))
        return np.array(image), np.array(boxes)

    def image(self, megapixels: float, name: str, orientation: int = 1) -> Case:
        width = round(math.sqrt(megapixels * 1e6 * 3 / 2))
        group = np.vstack([np.hstack(self.portraits[i:6:2]) for i in (0, 1)])
        pixels = cv2.resize(group, (width, width * 2 // 3), interpolation=cv2.INTER_CUBIC)
        pixels = cv2.add(pixels, np.random.default_rng(0).integers(0, 8, pixels.shape, np.uint8))
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        if name.endswith(".tif"):
            cv2.imwrite(name, pixels[..., ::-1].astype(np.uint16) * 257)
        else:
            image = Image.fromarray(np.rot90(pixels, orientation == 6))
            fast = {"speed": 10, "enc_params": {"preset": "ultrafast"}, "compress_level": 1}
            image.save(name, quality=50 if "heic" in name else 90, exif=exif.tobytes(), **fast)
        return Case(partial(self.aligner, name), ["align", name], lambda: Image.open(name).load())

    def found(self, count: int) -> Case:
        pixels, _ = self.crowd(count)
        Image.fromarray(pixels).save("crowd.bmp")
        peer = partial(self.yunet.boxes, pixels[..., ::-1].copy())
        return Case(partial(self.aligner, pixels), ["align", "crowd.bmp"], peer)

    def boxed(self, count: int) -> Case:
        pixels, boxes = self.crowd(count)
        Image.fromarray(pixels).save("crowd.bmp")
        Path("boxes.json").write_text(json.dumps({"crowd.bmp": boxes.tolist()}))
        return Case(
            partial(self.aligner, pixels, boxes),
            ["align", "crowd.bmp", "--boxes", "boxes.json"],
            lambda: [self.dlib.predict(pixels, box) for box in boxes],
        )

    def model(self, count: int, name: str) -> Case:
        paths = self.photos(count)
        return Case(
            lambda: [aligner_of(name)(path) for path in paths],
            ["align", "photos", "--model", name],
            lambda: [self.yunet.boxes(cv2.imread(path)) for path in paths],
        )

    def _three_people(self, count: int) -> list[np.ndarray]:
        clip = pifa.read_video(self.data / "videos/three_people.avi")
        frames = [frame.pixels for frame in islice(clip, 35)]
        return [*islice(cycle(frames + frames[::-1]), count)]

    def video(self, count: int, drawn: bool = False) -> Case:
        return self._video(self._three_people(count), drawn)

    def tracked_crowd(self, count: int) -> Case:
        pixels, _ = self.crowd(count)
        return self._video([np.roll(pixels, i, axis=0) for i in range(15)], False)

    def _video(self, frames: list, drawn: bool) -> Case:
        encode("clip.mp4", frames)

        def track() -> None:
            tracker = pifa.Tracker(self.aligner)
            for frame in pifa.read_video("clip.mp4", 1):
                faces = tracker.update(frame.pixels, frame.time)
                if drawn:
                    pifa.draw(frame.pixels, faces)

        def decode() -> None:
            video = cv2.VideoCapture("clip.mp4")
            while video.read()[0]:
                pass

        return Case(track, ["align", "clip.mp4", *["--draw", "out"] * drawn], decode)

    def crops(self, count: int, style: str) -> Case:
        self.photos(count)
        pairs = [*islice(zip(cycle(map(np.array, self.portraits)), cycle(self.faces)), count)]
        size = pifa.crop(*pairs[0], style).pixels.shape[:2]
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        warps = [(image, pifa.crop(image, face, style).transform) for image, face in pairs]
        return Case(
            lambda: [pifa.crop(*pair, style).transform for pair in pairs],
            ["crop", "photos", "-o", "out", "--style", style],
            lambda: [cv2.warpAffine(*warp, size, flags=flags).shape for warp in warps],
        )

    def _fresh_faces(self, count: int) -> list[pifa.Face]:
        """Copies, which have not yet computed their mesh."""
        return [replace(face) for face in islice(cycle(self.faces), count)]

    def field(self, count: int, name: str) -> Case:
        boxed = [(np.array(p), [f.box]) for p, f in zip(self.portraits, self.faces, strict=True)]
        return Case(
            lambda: [getattr(face, name) for face in self._fresh_faces(count)],
            [],
            lambda: [self.aligner(*pair) for pair in islice(cycle(boxed), count)],
        )

    def transforms(self, count: int) -> Case:
        camera = self.faces[0].camera
        matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        faces = self._fresh_faces(count)
        return self.field(count, "transform")._replace(
            floor=lambda: [cv2.solvePnP(face.shape, face.points, matrix, None) for face in faces]
        )

    def blinks(self, count: int) -> Case:
        times, faces = np.arange(count) / RATE, self._fresh_faces(count)
        return Case(partial(pifa.blinks, times, faces), [], lambda: [f.eye_opening for f in faces])

    def _enlarged(self, megapixels: float) -> tuple[np.ndarray, pifa.Face]:
        side = round(1000 * math.sqrt(megapixels))
        pixels = np.array(self.portraits[0].resize((side, side)))
        return pixels, self.aligner(pixels)[0]

    def masks(self, count: int) -> Case:
        return self._masks(self._fresh_faces(count))

    def large_mask(self, megapixels: float) -> Case:
        return self._masks([self._enlarged(megapixels)[1]])

    def _masks(self, faces: list[pifa.Face]) -> Case:
        def fill(face: pifa.Face) -> None:
            pixels = np.zeros(face.image_size[::-1], np.uint8)
            for corners in face.mesh[pifa.MESH.triangles, :2].round().astype(np.int32):
                cv2.fillConvexPoly(pixels, corners, 1)

        return Case(
            lambda: [pifa.mask(face, face.image_size).shape for face in faces],
            [],
            lambda: [*map(fill, faces)],
        )

    def meshes(self, count: int, format: str) -> Case:
        self.photos(count)
        pairs = [*islice(zip(cycle(map(np.array, self.portraits)), cycle(self.faces)), count)]
        return self._meshes(pairs, format, ["align", "photos", "--format", format, "-o", "out"])

    def large_mesh(self, megapixels: float) -> Case:
        return self._meshes([self._enlarged(megapixels)], "glb", [])

    def _meshes(self, pairs: list[tuple], format: str, command: list) -> Case:
        def save() -> None:
            for pixels, face in pairs:
                pifa.save_mesh(f"mesh.{format}", replace(face), pixels, overwrite=True)

        pifa.save_mesh("example.obj", pairs[0][1], pairs[0][0])
        texture = Image.open("example.obj.jpg").copy()
        encode_texture = partial(texture.save, format="JPEG", quality=92, subsampling=0)
        return Case(save, command, lambda: [encode_texture(io.BytesIO()) for _ in pairs])

    def blurred_photos(self, count: int) -> Case:
        return self._blurred(self.photos(count), "photos")

    def blurred_image(self, megapixels: float) -> Case:
        self.image(megapixels, "a.jpg")
        return self._blurred(["a.jpg"], "a.jpg")

    def blurred_crowd(self, count: int) -> Case:
        Image.fromarray(self.crowd(count)[0]).save("a.jpg", quality=92)
        return self._blurred(["a.jpg"], "a.jpg")

    def _blurred(self, paths: list[str], given: str) -> Case:
        def peer(path: str) -> None:
            self.yunet.boxes(pixels := cv2.imread(path))
            cv2.imwrite("peer.jpg", pixels)

        return Case(
            lambda: [*map(blur_as_the_command_does, paths)],
            ["blur", given, "-o", "out"],
            lambda: [*map(peer, paths)],
        )

    def blurred_video(self, count: int) -> Case:
        encode("clip.mp4", frames := self._three_people(count))

        def peer() -> None:
            for frame in frames:
                self.yunet.boxes(frame)
            encode("peer.mp4", frames)

        blur = partial(blur_as_the_command_does, "clip.mp4")
        return Case(blur, ["blur", "clip.mp4", "-o", "out"], peer)

    def drawings(self, count: int, show: str) -> Case:
        pairs = [*zip(self.photos(count), cycle(self.faces))]
        return Case(
            lambda: [pifa.draw(*pair, show).save("out.jpg") for pair in pairs],
            ["align", "photos", "--draw", "out", "--show", show],
            lambda: [Image.open(path).save("out.jpg") for path, _ in pairs],
        )

    def _write(self, paths: list[str], format: str, place: str, mesh: bool = False) -> None:
        with pifa.Writer(place, format, mesh=mesh, overwrite=True) as writer:
            for path, face in zip(paths, cycle(self.faces)):
                writer.write(path, replace(face), size=self.portraits[0].size)

    def writer(self, count: int, format: str, mesh: bool = False) -> Case:
        paths = self.photos(count)
        plain = self.faces[0].to_dict() | ({"mesh": self.faces[0].mesh.tolist()} if mesh else {})
        return Case(
            partial(self._write, paths, format, "written", mesh),
            ["align", "photos", "--format", format, "-o", "out", *["--mesh"] * mesh],
            lambda: [len(json.dumps(plain)) for _ in paths],
        )

    def live_link(self, count: int) -> Case:
        def write() -> None:
            with pifa.Writer("written", "livelink", overwrite=True) as writer:
                for frame, face in enumerate(self._fresh_faces(count)):
                    size = face.image_size
                    writer.write("clip.mp4", face, size=size, frame=frame, time=frame / RATE)

        return self.writer(count, "livelink")._replace(python=write, command=[])

    def results(self, count: int, format: str) -> Case:
        self._write(self.photos(count), format, place := f"results.{format}")
        floors = {
            "jsonl": lambda: [*map(json.loads, Path(place).read_text().splitlines())],
            "csv": lambda: [*csv.DictReader(Path(place).read_text().splitlines())],
            "parquet": lambda: parquet.read_table(place).to_pylist(),
        }
        return Case(lambda: [*pifa.read_results(place)], [], floors[format])

    def labels(self, count: int, format: str) -> Case:
        place = "photos" if format == "pts" else f"labels.{SUFFIXES[format]}"
        self._write(self.photos(count), format, place)
        floors = {
            "coco": lambda: json.loads(Path(place).read_bytes()),
            "dlib": partial(ElementTree.parse, place),
            "pts": lambda: [
                np.loadtxt(file, skiprows=3, comments="}") for file in Path(place).glob("*.pts")
            ],
        }
        return Case(partial(pifa.read_labels, place), [], floors[format])

    def mats(self, count: int) -> Case:
        archive = zipfile.ZipFile(self.data / "aflw2000/AFLW2000.zip")
        names = [name for name in archive.namelist() if name.endswith(".jpg")][:count]
        archive.extractall("set", names + [name[:-3] + "mat" for name in names])
        return Case(
            partial(pifa.read_labels, "set"), [], lambda: [*map(loadmat, Path().rglob("*.mat"))]
        )

    def box_table(self, count: int) -> Case:
        rows = (f"photos/{i // 2:05}.jpg,{i % 90}.5,20,300,310.25\n" for i in range(count))
        (path := Path("boxes.csv")).write_text("source,x0,y0,x1,y1\n" + "".join(rows))
        self.photos(count // 2)
        return Case(partial(BoxFile, path), [], lambda: [*csv.DictReader(path.open())])

    def _300w(self, count: int) -> str:
        archive = zipfile.ZipFile(self.data / "300w/300w.zip")
        names = [
            name for name in archive.namelist() if "trainset" in name and name.endswith(".pts")
        ]
        stems = {name[:-4] for name in names[:count]}
        archive.extractall("set", [n for n in archive.namelist() if n.rpartition(".")[0] in stems])
        return "set"

    def evaluation(self, count: int) -> Case:
        labels = pifa.read_labels(folder := self._300w(count))
        return Case(
            partial(pifa.evaluate, self.aligner, folder),
            ["evaluate", "default", folder, "--report", "out"],
            lambda: [self.aligner(pixels) for pixels, _ in labels.photos()],
        )

    def training(self, count: int) -> Case:
        labels = pifa.read_labels(folder := self._300w(count))
        command = ["train", folder, "-o", "out"]
        return Case(partial(pifa.train, folder), command, lambda: [*labels.photos()])

    def scans(self, count: int) -> Case:
        Path("scans").mkdir()
        paths = [Path(f"scans/{i}.glb") for i in range(count)]
        for path, (_, mesh) in zip(paths, cycle(islice(artists_heads(self.data), 2))):
            mesh.export(path)
        files, aligner = ScanFiles(Path("marks.csv"), Path("marks.jpg")), aligner_of("open")
        return Case(
            lambda: [mark_scan(path, files, aligner, aligner) for path in paths],
            ["shape-model", "scans", "--landmarks", "out", "--overwrite"],
            lambda: [trimesh.load(path) for path in paths],
        )
