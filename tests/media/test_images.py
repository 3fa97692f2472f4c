"""Image files as people have them, against Pillow and transformers, and bad ones."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

import tokenmill
from support.images import encoded, scene
from support.media_probe import pixels

SCENE = scene((75, 50))
FORMATS = ["JPEG", "PNG", "WEBP"]


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


def expected(file):
    """Upright and over white, as transformers' load_image and convert_to_rgb have it."""
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGBA")
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))[..., :3]


def with_alpha():
    """Each level of alpha over each level of colour."""
    colour, alpha = np.mgrid[:256, :256].astype(np.uint8)
    return Image.fromarray(np.stack([colour, 255 - colour, colour // 2, alpha], -1))


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(size, depth, colour_type, rows, interlaced=False, before=b"", after=b""):
    """For what Pillow cannot write."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *size, depth, colour_type, 0, 0, interlaced))
    data = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + before + data + after + chunk(b"IEND", b"")


def exif(orientation, endian=">"):
    tags = Image.Exif()
    tags.endian = endian
    tags[ExifTags.Base.Make] = "Phone"
    tags[ExifTags.Base.Orientation] = orientation
    return tags.tobytes()


FILES = {
    "JPEG": lambda: encoded(SCENE, "JPEG"),
    "JPEG with full colour": lambda: encoded(SCENE, "JPEG", subsampling=0),
    "JPEG in RGB": lambda: encoded(SCENE, "JPEG", keep_rgb=True),
    "progressive JPEG": lambda: encoded(SCENE, "JPEG", progressive=True),
    "grey JPEG": lambda: encoded(SCENE.convert("L"), "JPEG"),
    "CMYK JPEG": lambda: encoded(
        Image.frombytes("CMYK", (256, 256), with_alpha().tobytes()), "JPEG"
    ),
    "JPEG with a second picture": lambda: encoded(
        SCENE, "MPO", save_all=True, append_images=[scene(seed=1)]
    ),
    "JPEG with a video after it": lambda: encoded(SCENE, "JPEG") + b"\0\0\0\x18ftypmp42" * 9,
    "JPEG with stray bytes": lambda: encoded(SCENE, "JPEG").replace(b"\xff\xdb", b"abc\xff\xdb", 1),
    "PNG": lambda: encoded(SCENE),
    "PNG of one pixel": lambda: encoded(scene((1, 1))),
    "PNG of one bit": lambda: encoded(SCENE.convert("1")),
    "grey PNG": lambda: encoded(SCENE.convert("L")),
    "PNG with a palette": lambda: encoded(SCENE.quantize(13)),
    "PNG with alpha": lambda: encoded(with_alpha()),
    "grey PNG with alpha": lambda: encoded(with_alpha().convert("LA")),
    "PNG with alpha in its palette": lambda: encoded(with_alpha().quantize(200)),
    "PNG with a transparent colour": lambda: encoded(SCENE, transparency=SCENE.getpixel((9, 9))),
    "PNG with a gamma": lambda: png(
        SCENE.size, 8, 2, np.asarray(SCENE), before=chunk(b"gAMA", struct.pack(">I", 100_000))
    ),
    "PNG with a bad profile": lambda: encoded(SCENE, icc_profile=b"none"),
    "animated PNG": lambda: encoded(SCENE, save_all=True, append_images=[SCENE.rotate(90)]),
    "WebP": lambda: encoded(SCENE, "WEBP"),
    "lossless WebP": lambda: encoded(SCENE, "WEBP", lossless=True),
    "WebP with alpha": lambda: encoded(with_alpha(), "WEBP"),
    "animated WebP": lambda: encoded(SCENE, "WEBP", save_all=True, append_images=[SCENE.rotate(9)]),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_has_pillows_pixels(kind):
    file = FILES[kind]()
    assert np.array_equal(pixels(file), expected(file))


def test_transparency_is_treated_as_transformers_does():
    from transformers.image_transforms import convert_to_rgb

    image = with_alpha()
    assert np.array_equal(pixels(encoded(image)), convert_to_rgb(image, return_numpy=True))


@pytest.mark.parametrize(("mode", "colour_type"), [("L", 0), ("RGB", 2), ("RGBA", 6)])
def test_sixteen_bits_give_what_eight_do(mode, colour_type):
    image = with_alpha().convert(mode)
    rows = (np.asarray(image).astype(np.uint16) * 257).astype(">u2")
    assert np.array_equal(pixels(png(image.size, 16, colour_type, rows)), expected(encoded(image)))


def test_an_interlaced_png():
    whole = np.asarray(SCENE)
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2)]
    rows = [row for y, dy, x, dx in [*passes, (1, 2, 0, 1)] for row in whole[y::dy, x::dx]]
    assert np.array_equal(pixels(png(SCENE.size, 8, 2, rows, interlaced=True)), whole)


@pytest.mark.parametrize("orientation", range(10))
def test_each_orientation_is_turned_upright(orientation):
    for format in FORMATS:
        for endian in "<>":
            file = encoded(SCENE, format, exif=exif(orientation, endian))
            image = pixels(file)
            assert image.shape[:2] == ((75, 50) if 5 <= orientation <= 8 else (50, 75))
            assert np.array_equal(image, expected(file)), (format, endian)


def test_a_png_may_have_its_exif_last():
    file = png(SCENE.size, 8, 2, np.asarray(SCENE), after=chunk(b"eXIf", exif(6)[6:]))
    assert np.array_equal(pixels(file), np.rot90(SCENE, -1))


def test_exif_that_is_cut_off_says_nothing():
    plain = pixels(encoded(SCENE, "JPEG"))
    for size in range(6, 36):
        assert np.array_equal(pixels(encoded(SCENE, "JPEG", exif=exif(6)[:size])), plain)


@pytest.mark.parametrize("kind", ["JPEG", "progressive JPEG", "PNG", "WebP", "lossless WebP"])
def test_a_file_that_is_cut_off_anywhere_is_refused(kind):
    file = FILES[kind]()
    for size in range(12, len(file) - 2, 37):
        with pytest.raises(RuntimeError, match=f"the {kind.split()[-1]} file is cut off"):
            pixels(file[:size])


def test_a_jpeg_whose_middle_is_missing_is_refused():
    file = FILES["JPEG"]()
    with pytest.raises(RuntimeError, match=r"JPEG file is damaged \(.*premature end"):
        pixels(file[:-300] + file[-2:])


def test_a_jpeg_of_endless_scans_is_refused():
    file = FILES["progressive JPEG"]()
    first_scan = file[file.index(b"\xff\xda") :].split(b"\xff\xc4")[0]
    with pytest.raises(RuntimeError, match="past the limit of 100 scans"):
        pixels(file.replace(first_scan, first_scan * 101))


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_gives_pixels_or_an_error(kind):
    file, random = FILES[kind](), np.random.default_rng(0)
    for _ in range(10):
        damaged = np.frombuffer(file, np.uint8).copy()
        # Not the first bytes, where a size could ask for hundreds of megabytes.
        damaged[random.integers(min(200, len(file) // 2), len(file), 3)] = random.integers(
            0, 256, 3
        )
        try:
            assert pixels(damaged.tobytes()).shape == expected(file).shape
        except RuntimeError as error:
            assert str(error).startswith("cannot decode the image: the ")


def huge(format):
    """A header that claims 16,000 pixels a side, over the data of a small image."""
    if format == "PNG":
        return png((16000, 16000), 8, 2, np.asarray(SCENE))
    file = encoded(SCENE, format)
    layout, size = (">HH", SCENE.size[::-1]) if format == "JPEG" else ("<HH", SCENE.size)
    return file.replace(struct.pack(layout, *size), struct.pack(layout, 16000, 16000), 1)


@pytest.mark.parametrize("format", FORMATS)
def test_too_many_pixels_are_refused_from_the_header(format):
    with pytest.raises(RuntimeError, match="16000 x 16000 is past the limit of 128000000 pixels"):
        pixels(huge(format))


@pytest.mark.parametrize("format", ["GIF", "BMP", "TIFF", "PDF", "AVIF"])
def test_another_format_is_named(format):
    with pytest.raises(RuntimeError, match=f"format is {format}, and must be JPEG, PNG or WebP"):
        pixels(encoded(SCENE, format))


def test_an_error_names_the_file(tmp_path):
    good, bad = tmp_path / "été 東京.png", tmp_path / "notes é.jpg"
    good.write_bytes(FILES["JPEG"]())
    bad.write_text("Hello")
    with pytest.raises(RuntimeError, match=f"cannot decode {bad}: its format is unknown"):
        tokenmill.Images.open(good, bad)
    with pytest.raises(RuntimeError, match="cannot decode image 2 of 2: it is empty"):
        tokenmill.Images.open_bytes(good.read_bytes(), b"")
    with pytest.raises(RuntimeError, match=r"absent\.png: No such file"):
        tokenmill.Images.open(tmp_path / "absent.png")
    with pytest.raises(RuntimeError, match="it is not a file"):
        tokenmill.Images.open(tmp_path)
    with pytest.raises(RuntimeError, match="no image was given"):
        tokenmill.Images.open()
