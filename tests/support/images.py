"""Pictures for tests and benchmarks, drawn with Pillow."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Size = tuple[int, int]  # width and height


def shape(kind: str = "circle", colour: str = "red", size: Size = (512, 512)) -> Image.Image:
    """A circle, a square or a triangle on white, which a small model can name."""
    image = Image.new("RGB", size, "white")
    sides = {"circle": 360, "square": 4, "triangle": 3}[kind]
    bounds = (size[0] / 2, size[1] / 2, min(size) * 0.35)
    ImageDraw.Draw(image).regular_polygon(bounds, sides, fill=colour)
    return image


def sign(text: str, size: Size = (512, 256)) -> Image.Image:
    """A word or two, black on white."""
    image = Image.new("RGB", size, "white")
    font = ImageFont.load_default(min(size[1] / 2, size[0] * 1.2 / len(text)))
    ImageDraw.Draw(image).text((size[0] / 2, size[1] / 2), text, "black", font, anchor="mm")
    return image


def scene(size: Size = (160, 120), seed: int = 0) -> Image.Image:
    """Gradients, hard edges and grain, with no symmetry: a flip, a shift or a swap shows."""
    random = np.random.default_rng(seed)
    corners = Image.fromarray(random.integers(0, 256, (3, 3, 3), np.uint8))
    image = corners.resize(size, Image.Resampling.BILINEAR)
    draw = ImageDraw.Draw(image)
    for _ in range(6):
        points = (random.random((3, 2)) * size).ravel().tolist()
        draw.polygon(points, fill=tuple(random.integers(0, 256, 3).tolist()))
    grain = random.integers(-6, 7, (size[1], size[0], 3), np.int16)
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))


def encoded(image: Image.Image, format: str = "PNG", **options: object) -> bytes:
    """A file's bytes. `options` go to Pillow's `save`."""
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()
