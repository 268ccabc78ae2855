"""Time every feature on one core: from Python and the command line, at a size and ten times it."""

import gc
import shutil
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pillow_heif
from feature_cases import Case, Cases
from peers import parser
from PIL import Image
from timing import PIFA, in_turns, processes, shown, use_one_core

SECONDS_A_ROW = 1.0  # for its rounds in Python, unless one round takes longer
MOST_ROUNDS = 7


class Feature(NamedTuple):
    """A row of the table."""

    title: str
    """With a place for its sizes."""
    size: float
    """The smaller one."""
    floor: str
    """The name of `Case.floor`."""
    make: Callable[[Cases, float], Case]
    has_command: bool = True
    """False if the command is left out for time, as another row's is much the same."""


def image_feature(title: str, name: str, size: float, orientation: int = 1) -> Feature:
    make = partial(Cases.image, name=name, orientation=orientation)
    return Feature(f"{title} of {{}} MP", size, "Pillow's decoding", make, name == "a.jpg")


def model_feature(name: str, size: int = 5) -> Feature:
    make = partial(Cases.model, name=name)
    return Feature(f"{{}} photos, `{name}`", size, "OpenCV and YuNet", make, name == "default")


def writer_feature(name: str, mesh: bool = False) -> Feature:
    title = f"Writing {{}} {'meshes' if mesh else 'faces'} as `{name}`"
    make = partial(Cases.writer, format=name, mesh=mesh)
    return Feature(title, 15 if mesh else 30, "`json.dumps`", make, name in ("csv", "parquet"))


OPENCV, WARP, PILLOW = "OpenCV's decoding", "`warpAffine`", "Pillow's decoding and encoding"
FILL, TEXTURE, BLUR = "`fillConvexPoly`", "Encoding the texture", "YuNet and encoding"
FIELDS = "mesh", "mesh_visibility", "blendshapes", "gaze", "head_box"
RESULT_READERS = {"jsonl": "`json.loads`", "csv": "`csv.DictReader`", "parquet": "PyArrow"}
FEATURES = [
    image_feature("A JPEG", "a.jpg", 1.2),
    image_feature("An EXIF-turned JPEG", "a.jpg", 1.2, orientation=6),
    image_feature("A PNG", "a.png", 0.3),
    image_feature("A WebP", "a.webp", 0.3),
    image_feature("A HEIC", "a.heic", 0.3),
    image_feature("An AVIF", "a.avif", 0.3),
    image_feature("A 16-bit TIFF", "a.tif", 0.3),
    Feature("A crowd of {} faces", 40, "YuNet", Cases.found),
    Feature("A crowd of {} faces, from boxes", 40, "dlib", Cases.boxed),
    model_feature("default", 10),
    *map(model_feature, ("accurate", "open", "open-accurate", "linear", "fern", "asm")),
    Feature("{} frames of three people", 35, OPENCV, Cases.video),
    Feature("{} frames, drawn", 15, OPENCV, partial(Cases.video, drawn=True)),
    Feature("15 frames of {} people", 10, OPENCV, Cases.tracked_crowd),
    Feature("Blinks in {} frames", 1000, "Reading `eye_opening`", Cases.blinks),
    *(
        Feature(f"`{name}` of {{}} faces", 20, "Aligning them", partial(Cases.field, name=name))
        for name in FIELDS
    ),
    Feature("`transform` of {} faces", 20, "`solvePnP`", Cases.transforms),
    Feature("{} masks", 10, FILL, Cases.masks),
    Feature("A mask of {} MP", 1.2, FILL, Cases.large_mask),
    Feature("{} GLB files", 4, TEXTURE, partial(Cases.meshes, format="glb")),
    Feature("{} OBJ files", 4, TEXTURE, partial(Cases.meshes, format="obj"), has_command=False),
    Feature("A GLB file from {} MP", 1.2, TEXTURE, Cases.large_mesh),
    Feature("Blurring {} photos", 5, BLUR, Cases.blurred_photos),
    Feature("Blurring a JPEG of {} MP", 1.2, BLUR, Cases.blurred_image),
    Feature("Blurring a crowd of {} faces", 30, BLUR, Cases.blurred_crowd),
    Feature("Blurring {} frames", 7, BLUR, Cases.blurred_video),
    Feature("{} ArcFace crops", 50, WARP, partial(Cases.crops, style="arcface")),
    Feature("{} FFHQ crops", 3, WARP, partial(Cases.crops, style="ffhq")),
    Feature("{} drawings", 10, PILLOW, partial(Cases.drawings, show="points")),
    Feature("{} drawings of the mesh", 10, PILLOW, partial(Cases.drawings, show="mesh"), False),
    *map(writer_feature, ("jsonl", "csv", "parquet", "openface", "coco", "dlib", "pts")),
    *(writer_feature(name, mesh=True) for name in RESULT_READERS),
    Feature("Writing {} frames as `livelink`", 30, "`json.dumps`", Cases.live_link),
    *(
        Feature(f"Reading {{}} faces from `{name}`", 30, floor, partial(Cases.results, format=name))
        for name, floor in RESULT_READERS.items()
    ),
    Feature("Reading {} COCO labels", 100, "`json.loads`", partial(Cases.labels, format="coco")),
    Feature("Reading {} dlib labels", 100, "`ElementTree`", partial(Cases.labels, format="dlib")),
    Feature("Reading {} `.pts` labels", 100, "`np.loadtxt`", partial(Cases.labels, format="pts")),
    Feature("Reading {} `.mat` labels", 50, "`loadmat`", Cases.mats),
    Feature("Reading {} boxes from CSV", 1000, "`csv.DictReader`", Cases.box_table),
    Feature("Evaluating on {} faces", 30, "Aligning them", Cases.evaluation),
]
SLOW_FEATURES = [
    image_feature("A JPEG", "a.jpg", 12),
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


def row(cases: Cases, feature: Feature, with_command: bool) -> list[str]:
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        with chdir(first):
            small = feature.make(cases, feature.size)
            small.python()  # compiles, and loads what it needs
        with chdir(second):
            large = feature.make(cases, 10 * feature.size)
        gc.freeze()  # or a collection would walk all the peers' libraries, in one size's time
        calls = (
            inside(first, small.python),
            inside(second, large.python),
            inside(second, large.floor),
        )
        rounds = [in_turns(*calls, rounds=1)]
        while len(rounds) < MOST_ROUNDS and np.sum(rounds) < SECONDS_A_ROW:
            rounds.append(in_turns(*calls, rounds=1))
        less, more, floor = np.median(rounds, axis=0)
        cells = [
            f"{shown(less)} → {shown(more)}",
            f"{more / less:.1f}",
            f"{feature.floor} {shown(floor)}",
            f"{more / floor:.2f}",
        ]
        if not (with_command and small.command):
            return [*cells, "", ""]
        runs = [
            inside(folder, partial(run_command, case.command))()
            for folder, case in ((first, small), (second, large))
        ]
    seconds, megabytes = np.transpose(runs)
    return [*cells, "{:.2f} → {:.2f} s".format(*seconds), "{:.0f} → {:.0f} MB".format(*megabytes)]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", default=[""], help="parts of the titles to time")
    options.add_argument("--all", action="store_true", help="also slow rows, and every command")
    options.add_argument("--no-commands", action="store_true", help="time only Python")
    arguments = options.parse_args()
    use_one_core()
    pillow_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None
    cases = Cases(arguments.data.absolute(), arguments.dlib)
    print("| Feature | Python | Growth | Its floor or peer | Times that | Command | Memory |")
    print("|---" * 7 + "|")
    for feature in FEATURES + SLOW_FEATURES * arguments.all:
        if any(part in feature.title for part in arguments.only):
            title = feature.title.format(f"{feature.size:,g} → {10 * feature.size:,g}")
            with_command = (feature.has_command or arguments.all) and not arguments.no_commands
            print(f"| {title} | {' | '.join(row(cases, feature, with_command))} |", flush=True)


if __name__ == "__main__":
    main()
