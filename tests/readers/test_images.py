import io
import os

import av
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

import pifa
from pifa.readers.images import arrays, read_image, read_orientation

# How a camera stores the upright picture for each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def encoded(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def test_every_kind_of_source_gives_the_same_pixels(portrait, portrait_path):
    with Image.open(portrait_path) as opened:
        for source in (portrait_path, str(portrait_path), portrait_path.read_bytes(), opened):
            np.testing.assert_array_equal(read_image(source).rgb, portrait)


@pytest.mark.parametrize("orientation", STORED)
def test_a_jpeg_is_decoded_in_place_to_pillows_pixels(portrait, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(Image.fromarray(portrait), "JPEG", exif=exif)
    picture = read_image(data)
    assert picture.is_padded
    np.testing.assert_array_equal(
        picture.rgb, ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    )


def test_padded_pixels_are_not_copied_nor_read_past_their_end(portrait):
    rgba = np.dstack([portrait, np.full(portrait.shape[:2], 255, np.uint8)])
    for view in rgba, rgba[..., :3], rgba[50:, :, 2::-1]:
        picture = read_image(view)
        assert np.shares_memory(picture.pixels, rgba)
        np.testing.assert_array_equal(picture.rgb, view[..., :3])
        np.testing.assert_array_equal(picture.to_pil(), view[..., :3])
    assert not np.shares_memory(read_image(rgba[..., 1:]).pixels, rgba)


@pytest.mark.parametrize("band", [2**18, 2000])
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation_is_applied(portrait, orientation, kind, band, monkeypatch):
    monkeypatch.setattr(arrays, "_BAND", band)
    exif, upright = Image.Exif(), portrait[100:220, 200:280]
    exif[0x0112] = orientation
    options = {} if kind == "TIFF" else {"quality": 98}
    data = encoded(Image.fromarray(STORED[orientation](upright)), kind, exif=exif, **options)
    for source in (data, Image.open(io.BytesIO(data))):
        assert np.abs(read_image(source).rgb.astype(int) - upright).mean() < 4
    stated = read_orientation(data)
    assert stated.upright_size == (80, 120)
    x, y = stated.stored(np.array([[5, 9]]))[0]
    assert (STORED[orientation](upright)[y, x] == upright[9, 5]).all()


def test_a_pngs_exif_may_follow_its_pixels():
    exif = Image.Exif()
    exif[0x0112] = 6
    png = encoded(Image.new("RGB", (16, 8)), "PNG", exif=exif)
    start, end = png.index(b"eXIf") - 4, png.index(b"IDAT") - 4
    late = png[:start] + png[end:-12] + png[start:end] + png[-12:]
    assert read_image(late).rgb.shape == (16, 8, 3)
    assert read_orientation(late).upright_size == (8, 16)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.thumbnail((200, 200)) or image,
        lambda image: image.load() and image,
        lambda image: image.rotate(-90, expand=True),
        lambda image: image.convert("RGB").transpose(Image.Transpose.ROTATE_270),
        ImageOps.exif_transpose,
        lambda image: ImageOps.exif_transpose(image.copy()).resize((80, 120)),
        lambda image: ImageOps.exif_transpose(image, in_place=True) or image,
    ],
)
def test_a_pil_image_is_turned_once(portrait, change):
    exif, upright = Image.Exif(), portrait[100:220, 200:280]
    exif[0x0112] = 6
    image = Image.open(io.BytesIO(encoded(Image.fromarray(np.rot90(upright)), "PNG", exif=exif)))
    np.testing.assert_array_equal(read_image(change(image)).rgb, upright)


def test_a_file_object_is_read_wherever_it_stands(portrait, portrait_path):
    content = portrait_path.read_bytes()
    for before, position in (b"", 0), (b"", 100), (b"", len(content)), (b"header", 6):
        (file := io.BytesIO(before + content)).seek(position)
        np.testing.assert_array_equal(read_image(file).rgb, portrait)
        assert file.tell() == position
    reading, writing = os.pipe()
    os.write(writing, encoded(Image.fromarray(portrait[:9, :9]), "PNG"))
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        np.testing.assert_array_equal(read_image(pipe).rgb, portrait[:9, :9])
    with portrait_path.open() as text, pytest.raises(pifa.ImageError, match='mode "rb"'):
        read_image(text)
    with pytest.raises(pifa.ImageError, match="closed file"):
        read_image(pipe)


def test_tensors_are_read_as_networks_give_them(portrait):
    torch = pytest.importorskip("torch")
    batch = (torch.tensor(portrait).permute(2, 0, 1)[None] / 255).requires_grad_()
    np.testing.assert_array_equal(read_image(batch).rgb, portrait)
    np.testing.assert_allclose(read_image(batch.bfloat16()).rgb.astype(int), portrait, atol=1)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF", "PIL", "bytes", "floats"])
def test_what_alpha_has_erased_is_white(portrait, kind):
    alpha = np.full(portrait.shape[:2], 255, np.uint8)
    alpha[:200], alpha[200:300] = 0, 128
    array = np.dstack([portrait, alpha])
    source = {"PIL": Image.fromarray(array), "bytes": array, "floats": array / 255}.get(kind)
    if source is None:
        source = encoded(Image.fromarray(array), kind, lossless=True, exact=True, method=0)
    expected = 255 - (255 - portrait) * (alpha[..., None] / 255)
    np.testing.assert_allclose(read_image(source).rgb, expected, atol=1)


@pytest.mark.parametrize("orientation", STORED)
def test_heic_is_read_upright(portrait, orientation):
    stored = Image.fromarray(STORED[orientation](upright := portrait[100:228, 200:296]))
    stored.getexif()[0x0112] = orientation
    stored.info["exif"] = stored.getexif().tobytes()
    pillow_heif.register_heif_opener()
    assert (
        np.abs(read_image(encoded(stored, "HEIF", quality=98)).rgb.astype(int) - upright).mean() < 4
    )


@pytest.mark.parametrize("is_stale", [False, True])
def test_a_heic_that_only_its_exif_turns_is_read_upright(portrait, is_stale):
    """A stale EXIF is that of pixels that a converter has turned already."""
    upright, exif = portrait[100:228, 200:296], Image.Exif()
    exif[0x0112] = 1
    exif.get_ifd(0x8769).update({0xA002: 128, 0xA003: 96})
    pillow_heif.register_heif_opener()
    stored = Image.fromarray(upright if is_stale else np.rot90(upright))
    plain = encoded(stored, "HEIF", quality=98, exif=exif.tobytes())
    entry = b"\x01\x12\0\x03\0\0\0\x01\0"
    heic = plain.replace(entry + b"\x01", entry + b"\x06")
    assert heic != plain
    for source in heic, Image.open(io.BytesIO(heic)):
        assert np.abs(read_image(source).rgb.astype(int) - upright).mean() < 4


def test_heic_names_its_extra(monkeypatch):
    monkeypatch.setattr("pifa.extras.find_spec", lambda _: None)
    with pytest.raises(pifa.OptionError, match=r"reading HEIC needs .*\[heic\]"):
        read_image(b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic")


@pytest.mark.filterwarnings("error")
def test_pillows_own_limit_neither_warns_nor_refuses(monkeypatch, portrait, portrait_path):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100_000)
    monkeypatch.setattr(arrays, "_BAND", 50_000)
    np.testing.assert_array_equal(read_image(portrait_path).rgb, portrait)
    assert Image.MAX_IMAGE_PIXELS == 100_000


def test_a_raw_files_preview_is_not_taken_for_the_photo():
    with pytest.raises(pifa.ImageError, match="preview"):
        read_image(encoded(Image.new("RGB", (16, 8)), "TIFF", tiffinfo={254: 1}))


def test_an_exif_tag_of_the_wrong_type_does_not_stop_a_photo():
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Maker"
    odd = exif.tobytes().replace(b"\x01\x0f\x00\x02", b"\x01\x07\x00\x02")  # text, for a number
    assert odd != exif.tobytes()
    assert read_image(encoded(Image.new("RGB", (16, 8)), "JPEG", exif=odd)).rgb.shape == (16, 8, 3)


@pytest.mark.parametrize(("mode", "kind"), [("RGBA", "PNG"), ("P", "GIF"), ("CMYK", "JPEG")])
def test_colour_modes(portrait, mode, kind):
    data = encoded(Image.fromarray(portrait).convert(mode, palette=Image.Palette.ADAPTIVE), kind)
    assert np.abs(read_image(data).rgb.astype(int) - portrait).mean() < 6


@pytest.mark.parametrize("white", [4095, 65535])
def test_deep_grey_files_are_scaled_and_not_clipped(portrait, white):
    deep = Image.fromarray((portrait[..., 1] / 255 * white).round().astype(np.uint16))
    np.testing.assert_array_equal(read_image(encoded(deep, "PNG")).rgb[..., 0], portrait[..., 1])


@pytest.mark.parametrize("white", [1023, 4095, 4096, 65535])
@pytest.mark.parametrize("kind", ["png", "ppm", "jpeg2000", "<", ">", "<zlib", ">zlib"])
def test_deep_colour_files_give_the_same_pixels(portrait, white, kind, tmp_path):
    deep = (portrait / 255 * white).round().astype(np.uint16)
    if kind[0] not in "<>":
        codec = av.CodecContext.create(kind, "w")
        codec.height, codec.width = deep.shape[:2]
        codec.pix_fmt = "rgb48le" if kind == "jpeg2000" else "rgb48be"
        codec.options = {"pred": "dwt53"} if kind == "jpeg2000" else {}
        packets = codec.encode(av.VideoFrame.from_ndarray(deep, "rgb48le")) + codec.encode(None)
        (tmp_path / "a").write_bytes(bytes(packets[0]))
    else:
        tifffile.imwrite(tmp_path / "a", deep, byteorder=kind[0], compression=kind[1:] or None)
    for source in tmp_path / "a", Image.open(tmp_path / "a"):
        np.testing.assert_array_equal(read_image(source).rgb, portrait)


def test_deep_colour_is_turned_and_names_its_extra(portrait, tmp_path, monkeypatch):
    deep = (np.rot90(portrait) / 255 * 4095).round().astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", deep, extratags=[(274, "H", 1, 6)])
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").rgb, portrait)
    monkeypatch.setattr("pifa.extras.find_spec", lambda _: None)
    with pytest.raises(pifa.OptionError, match=r"depth of its colour needs .*\[video\]"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"planarconfig": "separate", "photometric": "rgb"}, "in planes"),
        (
            {
                "planarconfig": "separate",
                "photometric": "rgb",
                "compression": "zlib",
                "bigtiff": True,
            },
            "more than 8 bits",
        ),
        ({"photometric": "miniswhite"}, "negative"),
    ],
)
def test_a_tiff_that_pillow_would_misread_is_refused(options, cause, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.full((3, 8, 8), 4000, np.uint16), **options)
    with pytest.raises(pifa.ImageError, match=cause):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize(("white", "hot"), [(1, 1.6), (4095, 65535)])
def test_a_hot_pixel_does_not_darken_an_array(portrait, white, hot):
    array = portrait / 255 * white
    array[0, 0] = hot
    np.testing.assert_array_equal(read_image(array).rgb[1:], portrait[1:])


def test_unreadable_exif_is_passed_over():
    png = encoded(Image.new("RGB", (16, 8)), "PNG", exif=b"Exif\0\0nonsense")
    assert read_image(png).rgb.shape == (8, 16, 3)


@pytest.mark.filterwarnings("error")
def test_progressive_grey_and_see_through_files(portrait):
    image = Image.fromarray(portrait)
    plain, progressive = (encoded(image, "JPEG", progressive=flag) for flag in (False, True))
    np.testing.assert_array_equal(read_image(progressive).rgb, read_image(plain).rgb)
    grey = read_image(encoded(image.convert("LA"), "PNG")).rgb
    np.testing.assert_array_equal(grey, np.dstack([image.convert("L")] * 3))
    palette = encoded(image.quantize(), "PNG", transparency=bytes([255] * 256))
    np.testing.assert_array_equal(read_image(palette).rgb, image.quantize().convert("RGB"))


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a / 255,
        lambda a: a.astype(np.float32),
        lambda a: a.astype(np.int64),
        lambda a: a.astype(np.uint16) * 257,
        lambda a: np.dstack([a, np.full_like(a[..., 0], 255)]),
        lambda a: np.dstack([a, np.zeros_like(a[..., 0])]),
        lambda a: a[None],
        lambda a: a.transpose(2, 0, 1).copy(),
        lambda a: a / 127.5,
        lambda a: a / 25.5,
        np.asfortranarray,
        lambda a: a.repeat(2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: np.broadcast_to(a, a.shape),
        lambda a: (a / 255).astype(np.float16),
        lambda a: a.astype(">u2") << 4 | a >> 4,
        lambda a: np.dstack([a[..., ::-1], a[..., 0]])[..., 2::-1],
    ],
)
def test_arrays_of_any_type_and_layout(portrait, change):
    np.testing.assert_array_equal(read_image(change(portrait)).rgb, portrait)


def test_the_callers_array_stays_writable(aligner, portrait):
    aligner(portrait)
    assert portrait.flags.writeable


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros(9), "shape"),
        (np.zeros((4, 50, 50)), "shape"),
        (np.zeros((2, 50, 50, 3)), "shape"),
        (np.zeros((0, 50, 3)), "empty"),
        (np.full((9, 9), np.nan), "NaN"),
        (np.linspace(-1, 1, 81).reshape(9, 9), "black must be 0"),
        (np.full((9, 9), "a"), "numbers"),
        (b"", "empty"),
        (None, "NoneType"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_images_name_the_cause(aligner, image, cause):
    with pytest.raises(pifa.ImageError, match=cause):
        aligner(image)


def test_bad_files_name_the_file_and_the_cause(aligner, portrait_path, tmp_path):
    whole = portrait_path.read_bytes()
    cases = {
        "No such file": None,
        "empty": b"",
        "truncated": whole[:9000],
        "not an image": b"hello",
    }
    for i, (cause, content) in enumerate(cases.items()):
        if content is not None:
            (tmp_path / f"{i}.jpg").write_bytes(content)
        with pytest.raises(pifa.ImageError, match=rf"{i}\.jpg: .*{cause}"):
            aligner(tmp_path / f"{i}.jpg")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF"])
def test_damage_gives_pixels_or_our_error(portrait, kind, rng):
    whole, refused = np.frombuffer(encoded(Image.fromarray(portrait[:40, :40]), kind), np.uint8), 0
    for _ in range(60):
        data = whole[: rng.integers(1, 2 * len(whole))].copy()
        data[rng.integers(0, min(len(data), 200), 2)] = rng.integers(0, 256, 2)
        try:
            assert read_image(data.tobytes()).rgb.shape[2] == 3
        except pifa.ImageError:
            refused += 1
    assert refused


def test_too_many_pixels_are_refused(monkeypatch, portrait_path):
    monkeypatch.setattr(arrays, "MAX_PIXELS", 1000)
    with pytest.raises(pifa.ImageError, match="512 x 600 pixels is too large"):
        read_image(portrait_path)


def test_a_jpeg_2000_whose_header_overstates_its_depth(portrait, monkeypatch):
    monkeypatch.setattr("pifa.extras.find_spec", lambda _: None)
    content = bytearray(encoded(Image.fromarray(portrait[:64, :64]), "JPEG2000"))
    content[content.index(b"ihdr") + 14] = 8  # as FFmpeg writes 8 bits, where the standard has 7
    np.testing.assert_array_equal(read_image(content).rgb, portrait[:64, :64])
