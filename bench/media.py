"""Times decoding and resizing on one thread, beside Pillow."""

import functools
import io
import time
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps

from harness import processor, spread
from support import media_probe
from support.images import encoded, scene

Job = Callable[[], object]


def cpu_milliseconds(job: Job) -> float:
    start = time.thread_time()
    job()
    return (time.thread_time() - start) * 1000


def jobs() -> dict[str, tuple[Job, Job]]:
    """Pillow's and ours. Each ends with an array."""
    photo, on_its_side = scene((4032, 3024)), Image.Exif()
    on_its_side[0x112] = 6
    file = encoded(photo, "JPEG", quality=90, exif=on_its_side)
    found: dict[str, tuple[Job, Job]] = {
        "Decode and turn a JPEG of 4032 x 3024": (
            lambda: np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file)))),
            lambda: media_probe.pixels(file),
        )
    }

    def with_pillow(image: Image.Image, size: tuple[int, int]) -> object:
        return np.asarray(image.resize(size, Image.Resampling.LANCZOS))

    small, large = scene((640, 480)), scene((2048, 1536))
    for image, size in (small, large.size), (photo, large.size), (large, (512, 512)):
        found["Lanczos, {} x {} to {} x {}".format(*image.size, *size)] = (
            functools.partial(with_pillow, image, size),
            functools.partial(media_probe.resized, np.asarray(image), size, 1),
        )
    return found


def measure_media(count: int) -> None:
    print(f"{processor()}\n\n| CPU ms, median (range) of {count} | Pillow | Tokenmill | Ratio |")
    print("|---|---|---|---|")
    for name, pair in jobs().items():
        rounds = [[cpu_milliseconds(job) for job in pair] for _ in range(count)]
        cells = [spread((times[side] for times in rounds), 0) for side in (0, 1)]
        ratios = spread((theirs / ours for theirs, ours in rounds), 1)
        print(f"| {name} | {' | '.join(cells)} | {ratios} |", flush=True)
