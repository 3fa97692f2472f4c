"""The library's decoders and resizing, through tests/media/media_probe.cc."""

import ctypes
import os
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_float, c_size_t, c_uint8

import numpy as np
from numpy.typing import ArrayLike, NDArray

from support.paths import BUILD

Pixels = NDArray[np.uint8]
_PROBE = str(BUILD / "tests" / "libmedia_probe.so")


def _call(name, *arguments):
    function = getattr(ctypes.cdll[_PROBE], name)
    function.restype = c_char_p
    if error := function(*(c_size_t(a) if isinstance(a, int) else a for a in arguments)):
        raise RuntimeError(error.decode())


def _image(name, *arguments):
    taken = []

    @CFUNCTYPE(None, POINTER(c_uint8), c_size_t, c_size_t)
    def take(pixels, width, height):
        taken.append(np.ctypeslib.as_array(pixels, (height, width, 3)).copy())

    _call(name, *arguments, take)
    return taken[0]


def pixels(file: bytes) -> Pixels:
    return _image("probe_image", file, len(file))


def resized(image: ArrayLike, size: tuple[int, int], resample: int, threads: int = 1) -> Pixels:
    array = np.ascontiguousarray(image)
    return _image("probe_resize", array.ctypes, *array.shape[1::-1], *size, resample, threads)


def stream(path, rate, take, piece=10_000):
    """Gives each piece of samples to `take`, and returns the length that was announced, or 0."""
    length = c_size_t()
    callback = CFUNCTYPE(None, POINTER(c_float), c_size_t)(
        lambda samples, count: take(np.ctypeslib.as_array(samples, (count,)).copy())
    )
    _call("probe_audio", os.fsencode(path), rate, piece, ctypes.byref(length), callback)
    return length.value


def samples(path, rate=16000, piece=10_000):
    pieces = [np.zeros(0, np.float32)]
    stream(path, rate, pieces.append, piece)
    return np.concatenate(pieces)
