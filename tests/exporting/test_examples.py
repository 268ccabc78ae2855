"""The examples, built and run as docs/exporting.md says. `.ci/examples` installs what they need."""

import base64
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from browser import CHROMIUM, DRIVER, chromium, serving
from PIL import ExifTags, Image
from selenium.webdriver.support.wait import WebDriverWait

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/exporting.md").read_text("utf-8")
NODE_MODULES = ROOT / "examples/web/node_modules"
DROP = """
const [name, bytes] = arguments, dataTransfer = new DataTransfer();
dataTransfer.items.add(new File([Uint8Array.from(atob(bytes), (c) => c.charCodeAt(0))], name));
document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
"""
FETCH = "return fetch(arguments[0], {mode: 'no-cors'}).then(() => 'sent', () => 'refused')"


def test_the_manuals_python(exported, portrait_path, tmp_path):
    shutil.copy(portrait_path, tmp_path / "photo.jpg")
    shutil.copytree(exported, tmp_path / "model")
    (program,) = re.findall(r"(?ms)^```python\n(.*?)^```", MANUAL)
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.startswith("(1, 478, 3)")


@pytest.mark.skipif("ORT" not in os.environ, reason="ORT does not name ONNX Runtime's C++ folder")
def test_the_cpp_program(exported, graphs, pair, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (build,) = re.findall(r"(?m)^c\+\+ .+", MANUAL)
    subprocess.run(f"{build} -Wall -Wextra -Werror", shell=True, cwd=tmp_path, check=True)

    def run(photo):
        return subprocess.run(["./faces", exported, photo], cwd=tmp_path, capture_output=True)

    Image.fromarray(pair).save(tmp_path / "photo.ppm")
    faces = [json.loads(line) for line in run("photo.ppm").stdout.splitlines()]
    points = np.reshape([face["points"] for face in faces], (2, 68, 2))
    np.testing.assert_allclose(points, graphs(pair)["points"], atol=1)
    assert b"is not a binary PPM" in run(ROOT / "docs/face.jpg").stderr


class Page:
    def __init__(self, browser):
        self.browser = browser

    def wait_for(self, pattern):
        status = self.browser.find_element("id", "status")
        waiting = WebDriverWait(self.browser, 60, 0.05)
        waiting.until(lambda _: re.match(pattern, status.text), f"no status of {pattern}")

    def drop(self, name, content):
        self.browser.execute_script(DROP, name, base64.b64encode(content).decode())

    def assert_shows_meshes(self, faces):
        address = self.browser.execute_script("return view.toDataURL()")
        picture = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
        red, green, _ = np.moveaxis(np.array(picture.convert("RGB"), int), 2, 0)
        drawn, matched = np.argwhere((green - red > 60) & (green > 150))[:, ::-1], 0
        for face in faces:
            low, high = face.mesh[:, :2].min(axis=0), face.mesh[:, :2].max(axis=0)
            own = drawn[((drawn > low - 8) & (drawn < high + 8)).all(axis=1)]
            np.testing.assert_allclose([own.min(axis=0), own.max(axis=0)], [low, high], atol=8)
            matched += len(own)
        assert matched > 0.95 * len(drawn)


@pytest.mark.skipif(
    not (CHROMIUM and DRIVER and NODE_MODULES.exists()),
    reason="it needs chromium, chromedriver, and `npm install` in examples/web",
)
def test_the_page(exported, aligner, pair, astronaut, tmp_path):
    site, film = tmp_path / "site", tmp_path / "camera.mjpeg"
    shutil.copytree(NODE_MODULES.parent, site, ignore=shutil.ignore_patterns("node_*", "model"))
    (site / "node_modules").symlink_to(NODE_MODULES)
    (site / "model").symlink_to(exported)
    Image.fromarray(frame := astronaut[:240, 64:384].repeat(2, 0).repeat(2, 1)).save(film, "JPEG")
    # A phone saves its photos sideways.
    photo, exif = io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(pair)).save(photo, "JPEG", exif=exif, quality=95)
    camera = [f"--use-fake-{part}-for-media-stream" for part in ("ui", "device")]

    with (
        serving(site) as (address, requests),
        serving(site) as (other_address, other_requests),
        chromium(*camera, f"--use-file-for-fake-video-capture={film}") as browser,
    ):
        browser.get(address)
        (page := Page(browser)).wait_for("Ready")
        loading = list(requests)

        browser.find_element("id", "camera").click()
        page.wait_for("1 face in")
        page.assert_shows_meshes(aligner(frame))
        browser.save_screenshot(tmp_path / "camera.png")
        page.drop("photo.jpg", photo.getvalue())
        page.wait_for("2 faces in")
        page.assert_shows_meshes(aligner(pair))
        browser.save_screenshot(tmp_path / "photo.png")
        assert browser.find_element("id", "camera").text == "Start the camera"
        page.drop("<b>notes</b>.txt", b"no photo")
        page.wait_for("<b>notes</b>.txt is not an image")

        assert not browser.get_log("browser")
        assert browser.execute_script(FETCH, other_address) == "refused"
        assert requests == loading and not other_requests
