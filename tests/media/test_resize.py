"""Resizing is Pillow's, bit for bit."""

import numpy as np
import pytest
from PIL import Image

from support.images import scene
from support.media_probe import resized

FILTERS = [Image.Resampling[name] for name in ("NEAREST", "BILINEAR", "BICUBIC", "LANCZOS")]


@pytest.mark.parametrize("resample", FILTERS, ids=lambda resample: resample.name)
def test_random_sizes(resample):
    random = np.random.default_rng(resample)
    for trial in range(200):
        width, height, *size = random.integers(1, random.choice([5, 40, 140], 4)).tolist()
        if trial % 10 < 2:
            size[trial % 10] = (width, height)[trial % 10]
        # Black and white noise makes the filters overshoot.
        noise = random.integers(-200, 456, (height, width, 3)).clip(0, 255).astype(np.uint8)
        image = Image.fromarray(noise)
        ours = resized(image, size, resample, threads=1 + trial % 2)
        assert np.array_equal(ours, image.resize(size, resample)), (image.size, size)


@pytest.mark.parametrize("height", [45, 46, 47])
def test_either_side_of_where_the_passes_change_order(height):
    image = scene((60, 60))
    assert np.array_equal(resized(image, (53, height), 1), image.resize((53, height), 1))


@pytest.mark.parametrize("size", [(2048, 1536), (336, 336), (3, 2000)])
def test_sizes_that_models_ask_for(size):
    image = scene((640, 480))
    assert np.array_equal(resized(image, size, 1, threads=2), image.resize(size, 1))


@pytest.mark.parametrize(
    ("size", "message"), [((0, 5), "has no pixels"), ((10**9, 10**9), "past the limit")]
)
def test_a_size_that_cannot_be_is_refused(size, message):
    for resample in FILTERS:
        with pytest.raises(RuntimeError, match=message):
            resized(scene(), size, resample)
