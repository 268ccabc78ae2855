"""Time every feature on one core: from Python and the command line, at a size and ten times it."""

import csv
import json
import math
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import chdir
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import pillow_heif
import trimesh
from heads import artists_heads
from peers import Dlib, YuNet, parser
from PIL import ExifTags, Image
from scipy.io import loadmat
from timing import PIFA, in_turns, processes, shown, use_one_core

import pifa
from pifa.readers.box_files import BoxFile
from pifa.scans.marking import ScanFiles, mark_scan

TILE = 128
SUFFIXES = {"coco": "json", "dlib": "xml"}
aligner_of = cache(pifa.Aligner)


class Case(NamedTuple):
    """One job, done in three ways."""

    python: Callable[[], object]
    command: list
    """The arguments of `pifa`, or none if no command does this job alone."""
    floor: Callable[[], object]
    """The least that the job must do, or a peer's way of doing it."""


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

    def video(self, count: int, drawn: bool = False) -> Case:
        clip = pifa.read_video(self.data / "videos/three_people.avi")
        frames = [frame.pixels for frame in islice(clip, 35)]
        return self._video([*islice(cycle(frames + frames[::-1]), count)], drawn)

    def tracked_crowd(self, count: int) -> Case:
        pixels, _ = self.crowd(count)
        return self._video([np.roll(pixels, i, axis=0) for i in range(15)], False)

    def _video(self, frames: list, drawn: bool) -> Case:
        with av.open("clip.mp4", "w") as file:
            stream = file.add_stream("libx264", 30, {"preset": "veryfast"})
            stream.height, stream.width = frames[0].shape[:2]
            for frame in [*map(av.VideoFrame.from_ndarray, frames), None]:
                file.mux(stream.encode(frame))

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

    def drawings(self, count: int) -> Case:
        pairs = [*zip(self.photos(count), cycle(self.faces))]
        return Case(
            lambda: [pifa.draw(*pair).save("out.jpg") for pair in pairs],
            ["align", "photos", "--draw", "out"],
            lambda: [Image.open(path).save("out.jpg") for path, _ in pairs],
        )

    def _write(self, paths: list[str], format: str, place: str) -> None:
        with pifa.Writer(place, format, overwrite=True) as writer:
            for path, face in zip(paths, cycle(self.faces)):
                writer.write(path, face, size=self.portraits[0].size)

    def writer(self, count: int, format: str) -> Case:
        paths = self.photos(count)
        return Case(
            partial(self._write, paths, format, "written"),
            ["align", "photos", "--format", format, "-o", "out"],
            lambda: [json.dumps(face.to_dict()) for face in islice(cycle(self.faces), count)],
        )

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


class Feature(NamedTuple):
    """A row of the table."""

    title: str
    """With a place for its sizes."""
    size: float
    """The smaller one."""
    floor: str
    """The name of `Case.floor`."""
    make: Callable[[Cases, float], Case]


def image_feature(title: str, name: str, size: float = 1.2, orientation: int = 1) -> Feature:
    make = partial(Cases.image, name=name, orientation=orientation)
    return Feature(f"{title} of {{}} MP", size, "Pillow's decoding", make)


OPENCV = "OpenCV's decoding"
FEATURES = [
    image_feature("A JPEG", "a.jpg"),
    image_feature("A JPEG", "a.jpg", size=12),
    image_feature("An EXIF-turned JPEG", "a.jpg", orientation=6),
    image_feature("A PNG", "a.png"),
    image_feature("A WebP", "a.webp"),
    image_feature("A HEIC", "a.heic"),
    image_feature("An AVIF", "a.avif"),
    image_feature("A 16-bit TIFF", "a.tif"),
    Feature("A crowd of {} faces", 100, "YuNet", Cases.found),
    Feature("A crowd of {} faces, from boxes", 100, "dlib", Cases.boxed),
    *(
        Feature(f"{{}} photos, `{name}`", 10, "OpenCV and YuNet", partial(Cases.model, name=name))
        for name in ("default", "accurate", "open", "open-accurate", "linear", "fern", "asm")
    ),
    Feature("{} frames of three people", 70, OPENCV, Cases.video),
    Feature("{} frames, drawn", 70, OPENCV, partial(Cases.video, drawn=True)),
    Feature("15 frames of {} people", 10, OPENCV, Cases.tracked_crowd),
    Feature("{} ArcFace crops", 50, "`warpAffine`", partial(Cases.crops, style="arcface")),
    Feature("{} FFHQ crops", 10, "`warpAffine`", partial(Cases.crops, style="ffhq")),
    Feature("{} drawings", 20, "Pillow's decoding and encoding", Cases.drawings),
    *(
        Feature(
            f"Writing {{}} faces as `{name}`",
            100,
            "`json.dumps`",
            partial(Cases.writer, format=name),
        )
        for name in ("jsonl", "csv", "parquet", "openface", "coco", "dlib", "pts")
    ),
    Feature("Reading {} COCO labels", 500, "`json.loads`", partial(Cases.labels, format="coco")),
    Feature("Reading {} dlib labels", 500, "`ElementTree`", partial(Cases.labels, format="dlib")),
    Feature("Reading {} `.pts` labels", 500, "`np.loadtxt`", partial(Cases.labels, format="pts")),
    Feature("Reading {} `.mat` labels", 200, "`loadmat`", Cases.mats),
    Feature("Reading {} boxes from CSV", 5000, "`csv.DictReader`", Cases.box_table),
    Feature("Evaluating on {} faces", 150, "Aligning them", Cases.evaluation),
    Feature("Training `linear` on {} faces", 150, "Decoding them", Cases.training),
    Feature("{} scans", 2, "trimesh's loading", Cases.scans),
]


def inside(folder: str, call: Callable[[], object]) -> Callable[[], object]:
    def called() -> object:
        with chdir(folder):
            return call()

    return called


def run_command(command: list) -> np.ndarray:
    """Seconds and megabytes."""
    (measured,) = processes([*PIFA, *command], rounds=1)
    shutil.rmtree("out") if Path("out").is_dir() else Path("out").unlink(missing_ok=True)
    return measured


def row(cases: Cases, feature: Feature) -> list[str]:
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        with chdir(first):
            small = feature.make(cases, feature.size)
        with chdir(second):
            large = feature.make(cases, 10 * feature.size)
        run_small = inside(first, small.python)
        # A first run compiles, and tells how many rounds there is time for.
        (once,) = in_turns(run_small, rounds=1)
        rounds = 7 if once < 0.15 else 3 if once < 2 else 1
        less, more, floor = in_turns(
            run_small, inside(second, large.python), inside(second, large.floor), rounds=rounds
        )
        cells = [
            f"{shown(less)} → {shown(more)}",
            f"{more / less:.1f}",
            f"{feature.floor} {shown(floor)}",
        ]
        if not small.command:
            return [*cells, "", ""]
        commands = [
            inside(folder, partial(run_command, case.command))
            for folder, case in ((first, small), (second, large))
        ]
        runs = [[command() for command in commands] for _ in range(min(rounds, 3))]
    seconds, megabytes = np.median(runs, axis=0).T
    return [*cells, "{:.2f} → {:.2f} s".format(*seconds), "{:.0f} → {:.0f} MB".format(*megabytes)]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", default="", help="a part of the titles to time")
    arguments = options.parse_args()
    use_one_core()
    pillow_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None
    cases = Cases(arguments.data.absolute(), arguments.dlib)
    print("| Feature | Python | Growth | Its floor or peer | Command | Memory |")
    print("|---" * 6 + "|")
    for feature in FEATURES:
        if arguments.only in feature.title:
            title = feature.title.format(f"{feature.size:,g} → {10 * feature.size:,g}")
            print(f"| {title} | {' | '.join(row(cases, feature))} |", flush=True)


if __name__ == "__main__":
    main()
