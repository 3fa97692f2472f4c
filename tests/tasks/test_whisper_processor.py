"""Whisper's processor, against transformers' features and GenAI's tensors."""

import numpy as np
import onnxruntime_genai as og
import pytest
import transformers

from support.fixtures import genai_folder, tiny_checkpoint, with_json
from support.genai import on_genai
from support.processing import assert_same_tensors, noise, png, processed, processor_of, wav
from support.speech import speech
from support.whisper import random_whisper

# Both transforms are in fp32, and the logarithm magnifies their errors in the weakest bands.
TOLERANCE = 1e-4
WINDOW = 480_000
# In a list, GenAI's Python module frees a prompt of under 16 bytes before it passes it on.
PROMPT = "A prompt of some length"


def checkpoint(destination, **settings):
    return with_json(random_whisper(), destination, "preprocessor_config.json", settings)


@pytest.fixture(scope="module")
def folder():
    return genai_folder(random_whisper(), "fp32")


def features_of(folder, *clips, rate=16000):
    return processed(folder, "a", sounds=[wav(clip, rate) for clip in clips])["audio_features"]


@pytest.mark.parametrize("settings", [{}, {"feature_size": 128}, {"chunk_length": 2}], ids=str)
def test_features_are_those_of_transformers(settings, tmp_path):
    lengths = [1, 199, 201, 16_039, WINDOW - 100, WINDOW, WINDOW + 500]
    clips = [speech(), speech() / 1000, np.zeros(500, np.float32), *map(noise, lengths)]
    oracle = transformers.WhisperFeatureExtractor(**settings)
    expected = oracle(clips, sampling_rate=16000, return_tensors="np")["input_features"]
    actual = features_of(checkpoint(tmp_path, **settings), *clips)
    assert_same_tensors({"features": actual}, {"features": expected}, TOLERANCE)


def test_a_batch_is_genais(folder):
    """With silence at the ends, where GenAI's frames are not those of transformers."""
    sounds = [wav(speech()), wav(np.pad(noise(5000), 800))]
    request = [PROMPT, f"{PROMPT}, and more"], [], sounds
    expected = on_genai(processed, folder, *request)
    assert_same_tensors(processed(folder, *request), expected, TOLERANCE)


def test_one_prompt_serves_a_batch(folder):
    sounds = [wav(noise(500)), wav(noise(900))]
    assert_same_tensors(
        processed(folder, PROMPT, [], sounds), processed(folder, [PROMPT] * 2, [], sounds)
    )


@pytest.mark.parametrize("rate", [8000, 22050, 96000])
def test_any_rate_is_resampled(folder, rate):
    def chord(rate):
        time = np.arange(rate) / rate
        return np.sin(np.pi * time) ** 2 * np.sin(2 * np.pi * np.outer([440, 2900], time)).mean(0)

    difference = features_of(folder, chord(rate), rate=rate) - features_of(folder, chord(16000))
    assert np.abs(difference).max() < 0.01


@pytest.mark.parametrize(("length", "warnings"), [(WINDOW, 0), (WINDOW + 1, 1)])
def test_the_cut_is_logged(folder, length, warnings):
    lines = []
    og.set_log_callback(lines.append)
    og.set_log_options(enabled=True)
    try:
        features_of(folder, noise(length))
    finally:
        og.set_log_options(enabled=False)
        og.set_log_callback(None)
    assert "".join(lines).count("only the first 30 seconds") == warnings


def test_a_bad_request_is_named(folder):
    sound = wav(noise(500))
    with pytest.raises(RuntimeError, match="needs audio"):
        processed(folder, "a")
    with pytest.raises(RuntimeError, match='"whisper", takes no images'):
        processed(folder, "a", [png(8, 8)], [sound])
    with pytest.raises(RuntimeError, match="2 prompts for a batch of 3"):
        processed(folder, [PROMPT] * 2, [], [sound] * 3)


@pytest.mark.parametrize(
    "settings", [{"n_fft": 512}, {"dither": 0.1}, {"chunk_length": 10**9}, {"feature_size": 0}]
)
def test_a_config_that_is_not_implemented_is_refused(settings, tmp_path):
    ((key, value),) = settings.items()
    with pytest.raises(RuntimeError, match=f"preprocessor_config.json: {key} is {value}, and"):
        processor_of(checkpoint(tmp_path, **settings))


def test_a_text_model_has_no_processor():
    with pytest.raises(RuntimeError, match='"llama" takes only text'):
        processor_of(tiny_checkpoint())
