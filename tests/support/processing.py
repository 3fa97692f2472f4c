"""Drives a processor through `og`: ours, or GenAI's by `on_genai`."""

import functools
import io

import numpy as np
import onnxruntime_genai as og
import soundfile

from support.images import encoded, scene


def png(width, height):
    return encoded(scene((width, height), seed=width), compress_level=0)


def wav(samples, rate=16000):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, "FLOAT", format="WAV")
    return file.getvalue()


def noise(count):
    """It swells, so that a shift in time shows."""
    samples = np.random.default_rng(count).normal(0, 0.2, count) * np.linspace(0.05, 1, count)
    return samples.astype(np.float32)


@functools.lru_cache(4)
def processor_of(folder):
    return og.Model(str(folder)).create_multimodal_processor()


def processed(folder, prompt, images=(), sounds=()):
    """The tensors, as arrays. Images and sounds are the bytes of files."""
    tensors = processor_of(folder)(
        prompt,
        images=og.Images.open_bytes(*images) if images else None,
        audios=og.Audios.open_bytes(*sounds) if sounds else None,
    )
    names = tensors.keys()
    return {name: tensors[name].as_numpy().copy() for name in names}


def assert_same_tensors(actual, expected, tolerance=0):
    """The tolerance is for floats. Whole numbers are far apart, so they are compared exactly."""

    def forms(tensors):
        return {name: (array.dtype, array.shape) for name, array in tensors.items()}

    assert forms(actual) == forms(expected)
    for name, array in expected.items():
        if not np.array_equal(actual[name], array):
            assert np.abs(actual[name] - array).max() <= tolerance, name
